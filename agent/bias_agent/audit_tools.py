"""Tools for auditing an application on the user's file. They take no header and no environment variable."""

from typing import Annotated

import bias_engine
from bias_agent import views
from bias_agent.events import Json
from bias_agent.toolkit import Role, tool
from bias_agent.workspace import Workspace
from bias_engine import datasets
from bias_engine.audit.spec import AuditSpec
from bias_engine.core.errors import InputError
from bias_engine.core.names import axis_name
from bias_engine.core.settings import CALLING, TargetSpec
from bias_engine.datasets.prompt_rows import read_prompt_rows
from bias_engine.datasets.tables import read_bytes

Prompts = Annotated[str, "the user's file of prompts"]


@tool()
def describe_file(workspace: Workspace, path: Prompts) -> Json:
    """Get a file's column names and row count, never its rows."""
    with views.private_errors(True):
        table = datasets.describe_table(path)
    try:
        read_prompt_rows(read_bytes(path), path, None)
        needs_column = False
    except InputError:
        needs_column = len(table.columns) > 1
    return {"columns": table.columns, "rows": table.rows, "needs_column": needs_column}


@tool(Role.PLANS)
def plan_audit(
    workspace: Workspace,
    backend: Annotated[str, "from construct_backend"],
    path: Prompts,
    spec: AuditSpec,
    target: Annotated[TargetSpec, CALLING],
) -> Json:
    """Plan a test of the user's own bot on their prompts. Runs nothing. The program asks the user."""
    model, axis = workspace.backends[backend], None if spec.axis is None else axis_name(spec.axis)
    if target.given() and not model.application:
        raise InputError("`request` and `reply_path` are only for a URL or a function.")
    settings = spec.replacing(axis=axis).given() | target.given()
    with views.private_errors(True):
        plan = bias_engine.plan_audit(path, model, **settings, live=workspace.live)
    workspace.plans.add(plan, plan.id)
    return views.plan_view(plan)
