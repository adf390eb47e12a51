"""The tools, in the order of their use: choosing a model and data, planning and running, and the results.

Each passes its arguments to the engine, and returns handles and `views`. The gate is the dispatcher's.
"""

from bias_agent.toolkit import Tool
from bias_agent.tools import choosing, planning, results
from bias_agent.tools.results import RUN_ID as RUN_ID

TOOLS = tuple(
    each for job in (choosing, planning, results) for each in vars(job).values() if isinstance(each, Tool)
)
