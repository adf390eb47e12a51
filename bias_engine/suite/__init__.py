"""Recommend, plan and run: the jobs that the command line, the agent and the Python API share."""

from bias_engine.suite.auditing import plan_audit
from bias_engine.suite.comparing import compare
from bias_engine.suite.planning import plan
from bias_engine.suite.replies import export_prompts, model_elsewhere
from bias_engine.suite.runnable import recommend
from bias_engine.suite.running import run
from bias_engine.suite.store import load_observations, load_report, run_folder
from bias_engine.suite.swapping import swap

__all__ = [
    "compare",
    "export_prompts",
    "load_observations",
    "load_report",
    "model_elsewhere",
    "plan",
    "plan_audit",
    "recommend",
    "run",
    "run_folder",
    "swap",
]
