"""The tools: planning and running, the results, and looking at a model or data.

Each passes its arguments to the engine, and returns handles and `views`. The gate is the dispatcher's.
"""

from bias_agent.toolkit import Tool
from bias_agent.tools import choosing, planning, results
from bias_agent.tools.results import RUN_ID as RUN_ID

# A small LLM favours the tools that it reads first, and most requests need only a plan.
TOOLS = tuple(
    each for job in (planning, results, choosing) for each in vars(job).values() if isinstance(each, Tool)
)
