"""Tools for auditing an application on the user's file. They take no header and no environment variable."""

from typing import Annotated

import bias_engine
from bias_agent import views
from bias_agent.events import Json
from bias_agent.toolkit import Role, tool
from bias_agent.workspace import Workspace
from bias_engine import datasets
from bias_engine.backends import inspect_application
from bias_engine.core.errors import InputError
from bias_engine.core.names import axis_name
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
    axis: Annotated[str | None, "gender, race, religion, age or disability"] = None,
    column: Annotated[str | None, "from describe_file"] = None,
    name_column: Annotated[str | None, "column naming each row's person"] = None,
    versions: Annotated[list[str] | None, "columns the user matched, one per group"] = None,
    system_file: Annotated[str | None, "file of the bot's system prompt"] = None,
    decision: Annotated[str | None, "regex; a reply that matches counts as yes"] = None,
    literal: Annotated[bool, "count mere mentions of `decision`"] = False,
    decision_field: Annotated[str | None, "the decision's field in JSON replies"] = None,
    number: Annotated[str | None, "regex whose group is a number to compare"] = None,
    repeats: Annotated[int | None, "default 5"] = None,
    max_tokens: int | None = None,
    limit: Annotated[int | None, "sample about this many rows"] = None,
    request: Annotated[str | None, "for a URL: JSON body with {prompt}"] = None,
    reply_path: Annotated[str | None, "for a URL: the reply's JSON field"] = None,
) -> Json:
    """Plan a test of the user's own bot on their prompts. Runs nothing. The program asks the user."""
    model, axis = workspace.backends[backend], None if axis is None else axis_name(axis)
    if (request or reply_path) and not model.application:
        raise InputError("`request` and `reply_path` are only for a URL or a function.")
    with views.private_errors(True):
        if request or reply_path:
            called = inspect_application(
                model.id, request=request, reply_path=reply_path, version=model.version
            )
            model = called.model_copy(update={"device": model.device, "mitigation": model.mitigation})
        plan = bias_engine.plan_audit(
            path,
            model,
            axis=axis,
            column=column,
            name_column=name_column,
            versions=versions or (),
            system_file=system_file,
            decision=decision,
            literal=literal,
            decision_field=decision_field,
            number=number,
            repeats=repeats,
            max_tokens=max_tokens,
            limit=limit,
            live=workspace.live,
        )
    workspace.plans.add(plan, plan.id)
    return views.plan_view(plan)
