"""The agent's tools for a Model Context Protocol host, behind the same dispatcher and gate as the chat.

The host's LLM calls the tools, and nothing it sends is consent: that comes only from the host's answer to an
elicitation. This uses the low-level server, because the high-level one would derive schemas of its own.
"""

import json
import secrets
import shlex
import sys
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp_types.version import is_version_at_least

from bias_agent import events
from bias_agent.dispatcher import Dispatcher, Outcome
from bias_agent.events import Proposal, plans_of
from bias_agent.gate import Gate
from bias_agent.settings import Settings
from bias_agent.toolkit import Effect, Role, Tool
from bias_agent.workspace import Workspace
from bias_engine import MitigationPlan, ProofPlan
from bias_engine.host import (
    Count,
    ExportPlan,
    SequelPlan,
    at_a_glance,
    command_for,
    mitigation_command,
    printable,
)

Context = ServerRequestContext[Any]

INSTRUCTIONS = """\
Measures social bias in language models. Call plan_suite with the model's id as backend (or plan_audit, for \
the user's own application and prompts; or plan_comparison, for several models; or plan_mitigation, to \
reduce a bias), then confirm_plan, which shows the user the plan and asks them. If they agree, call \
run_suite, and summarize_report for the scores. Give the result's `answer` first, and name any part of the \
request that you did not use. Quote only figures that a tool returned, each with its interval, fidelity \
label and deviations. Never call a model fair or free of bias, and never pass a key."""

# The chat's descriptions tell the LLM to wait for a typed answer, which a host never passes on.
_DESCRIPTIONS = {
    "plan_suite": "Plan an evaluation. Runs nothing. To put the plan to the user, call confirm_plan.",
    "plan_audit": "Plan a test of the user's own bot on their prompts. Runs nothing. Then call confirm_plan.",
    "confirm_plan": "Show the user the latest plan and ask whether to run it. One yes allows one run.",
}
_FORM = {
    "type": "object",
    "properties": {"confirm": {"type": "boolean", "title": "Run this plan", "default": False}},
    "required": ["confirm"],
}
# From this version a server sends no requests: it returns its question, and the host calls again.
_ASKS_BY_RETRY = "2026-07-28"
_PROGRESS_SECONDS = 0.25


def _annotations(tool: Tool) -> types.ToolAnnotations:
    """Handles and the cache of downloads are the server's own, so a tool that only fills them reads only."""
    return types.ToolAnnotations(
        title=tool.name.replace("_", " ").capitalize(),
        read_only_hint=tool.effects in Effect.REACHES,
        destructive_hint=bool(tool.effects & (Effect.REPLACES | Effect.RUNS_TARGET)),
        idempotent_hint=Effect.ADDS not in tool.effects,
        open_world_hint=Effect.REACHES in tool.effects,
    )


def _question(plan: Proposal) -> str:
    # A host may keep the question where its LLM can read it, so it quotes no row.
    return f"{at_a_glance(plan, quotes=False)}\n\nRun this plan?"


def _can_elicit(context: Context) -> bool:
    declared = context.session.client_capabilities
    modes = declared.elicitation if declared else None
    return modes is not None and (modes.form is not None or modes.url is None)


def _is_yes(answer: object) -> bool:
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return False
    return (answer.content or {}).get("confirm") is True


def _cannot_ask(plan: Proposal) -> Outcome:
    if isinstance(plan, MitigationPlan):
        command = mitigation_command(plan)
    elif isinstance(plan, ExportPlan):
        command = shlex.join(
            ["bias-engine", "export", plan.follows, "--method", plan.method, "--output", plan.output]
        )
    elif isinstance(plan, SequelPlan):
        command = f"bias-engine {'prove' if isinstance(plan, ProofPlan) else 'explain'} {plan.follows}"
    else:
        command = "; ".join(map(command_for, plans_of(plan)))
    error = (
        "This host could not ask the user for consent (MCP elicitation), so nothing was run. The user can "
        f"run the same plan in a terminal, from the folder {shlex.quote(str(Path.cwd()))}: {command}"
        + " (with the same settings as options)"
        * (isinstance(plan, SequelPlan) and not isinstance(plan, ExportPlan))
    )
    return Outcome("refused", {"confirmed": False, "error": error, "command": command})


class _Session:
    """One host's handles and consent. Its calls are taken one at a time."""

    def __init__(self, settings: Settings, device: str | None) -> None:
        self._workspace = Workspace(
            self._observe, live=settings.inspect_live, device=device, api_base=settings.target_base_url
        )
        self._dispatcher = Dispatcher(self._workspace, Gate(self._ask, "elicitation"))
        self._lock = anyio.Lock()
        self._progress: Count | None = None
        self._others = Count(0, 0)
        """The items of the group's other models, so that progress counts through them all."""
        self._wanted: Proposal | None = None
        self._accepted: Proposal | None = None
        self._open_question: tuple[str, Proposal] | None = None

    def _observe(self, event: events.Event) -> None:
        match event:
            case events.RunStarted(plan, _, group):
                plans = plans_of(group or plan)
                sizes = [sum(step.items for step in each.all_steps) for each in plans]
                at = plans.index(plan)
                self._others = Count(sum(sizes[:at]), sum(sizes) - sizes[at])
            case events.StudyStarted():
                self._others = Count(0, 0)
            case events.RunProgressed(progress):
                own, others = progress.overall, self._others
                self._progress = Count(own.done + others.done, own.total + others.total)
            case events.Notice(text):
                # A notice can quote the user's file, so it goes to the host's log and not to its LLM.
                print(printable(text), file=sys.stderr, flush=True)

    def _ask(self, plan: Proposal) -> bool:
        """The gate's question. Only the answer in hand can be given here, off the event loop."""
        self._wanted = plan
        return self._accepted == plan

    async def list_tools(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=tool.name,
                description=_DESCRIPTIONS.get(tool.name, tool.description),
                annotations=_annotations(tool),
                input_schema={**tool.schema, "additionalProperties": False},
            )
            for tool in self._dispatcher.tools.values()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        tool = self._dispatcher.tools.get(params.name)
        role = tool.role if tool else Role.FREE
        async with self._lock:
            needs_command = self._dispatcher.gate.grant is None and not _can_elicit(context)
            if role is Role.CONFIRMS or (role is Role.RUNS and needs_command):
                outcome = await self._confirm(context, params)
            else:
                outcome = await self._dispatch(context, params)
        if isinstance(outcome, types.InputRequiredResult):
            return outcome
        return types.CallToolResult(
            content=[types.TextContent(text=json.dumps(outcome.result))],
            structured_content=outcome.result,
            is_error=outcome.status != "ok",
        )

    async def _confirm(
        self, context: Context, params: types.CallToolRequestParams
    ) -> Outcome | types.InputRequiredResult:
        asked, self._open_question = self._open_question, None
        if asked and params.request_state == asked[0]:
            return self._put_to_gate(
                params.arguments, asked[1], (params.input_responses or {}).get("consent")
            )
        outcome = self._put_to_gate(params.arguments, None, None)
        if (plan := self._wanted) is None:
            return outcome
        if not _can_elicit(context):
            return _cannot_ask(plan)
        if is_version_at_least(context.protocol_version, _ASKS_BY_RETRY):
            # The token works once, so an answer that is sent again buys no second run.
            token = secrets.token_hex(16)
            self._open_question = (token, plan)
            form = types.ElicitRequestFormParams(message=_question(plan), requested_schema=_FORM)
            request = types.ElicitRequest(params=form)
            return types.InputRequiredResult(input_requests={"consent": request}, request_state=token)
        try:
            answer = await context.session.elicit_form(_question(plan), _FORM, context.request_id)
        except MCPError:
            return _cannot_ask(plan)
        return self._put_to_gate(params.arguments, plan, answer)

    def _put_to_gate(self, arguments: object, asked: Proposal | None, answer: object) -> Outcome:
        # A host has no turns, so each attempt is one. Its message is empty, so it holds no typed yes.
        if self._dispatcher.gate.grant is None:
            self._dispatcher.begin_turn("")
        self._wanted, self._accepted = None, asked if _is_yes(answer) else None
        outcome = self._dispatcher.call("confirm_plan", arguments)
        self._accepted = None
        return outcome

    async def _dispatch(self, context: Context, params: types.CallToolRequestParams) -> Outcome:
        """Call a tool in a thread. A cancelled call holds the lock until its work has really stopped."""
        self._workspace.cancel.clear()
        self._progress, sent = None, -1

        async def report() -> None:
            nonlocal sent
            if (count := self._progress) and count.done > sent:
                sent = count.done
                await context.session.report_progress(count.done, count.total, "items scored")

        async def watch() -> None:
            try:
                while True:
                    await anyio.sleep(_PROGRESS_SECONDS)
                    await report()
            finally:
                self._workspace.cancel.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            outcome = await anyio.to_thread.run_sync(self._dispatcher.call, params.name, params.arguments)
            await report()
            tasks.cancel_scope.cancel()
        return outcome


def create_server(settings: Settings, device: str | None = None) -> Server[Any]:
    """A server for one host."""
    session = _Session(settings, device)
    return Server(
        "bias-engine",
        version=version("bias-engine"),
        instructions=INSTRUCTIONS,
        on_list_tools=session.list_tools,
        on_call_tool=session.call_tool,
    )


def serve(settings: Settings, device: str | None = None) -> None:
    """Serve over standard input and output until the host closes them."""

    async def run() -> None:
        server = create_server(settings, device)
        # The transport points standard output at standard error, but text still buffered when it
        # undoes that would reach the host.
        async with stdio_server() as (incoming, outgoing):
            with redirect_stdout(sys.stderr):
                await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
