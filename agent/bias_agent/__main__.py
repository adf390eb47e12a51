"""The `bias-agent` command."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from bias_engine import BiasEngineError, host


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bias-agent",
        description="Measure social bias in a language model by talking to an agent.",
        epilog="BIAS_AGENT_PROVIDER chooses the agent's LLM. Without one, a rule-based guide answers.",
    )
    parser.add_argument(
        "--autonomous",
        nargs="*",
        metavar="MODEL",
        help="evaluate each model for gender bias, with no questions and no LLM; with none, ask for ids",
    )
    parser.add_argument(
        "--api-base", metavar="URL", help="the OpenAI-compatible server of the model to evaluate"
    )
    parser.add_argument("--plain", action="store_true", help="use the line-by-line interface")
    parser.add_argument(
        "--details", action="store_true", help="show plans and results in full, and each tool call"
    )
    parser.add_argument("--device", metavar="D", help="cpu, cuda or mps (default: detected)")
    parser.add_argument("--record", metavar="DIR", type=Path, help="write the session to DIR as JSON")
    parser.add_argument("--mcp", action="store_true", help="serve the tools to an MCP host over stdio")
    return parser


def _start(options: argparse.Namespace) -> int:
    # Imported here so that `--help` is quick.
    from bias_agent import ui
    from bias_agent.settings import load_settings

    settings = load_settings()
    if options.api_base is not None:
        settings = settings.model_copy(update={"target_base_url": host.checked_address(options.api_base)})
    if options.mcp:
        host.require("mcp", "mcp", "bias-agent --mcp")
        from bias_agent.mcp_server import serve

        serve(settings, options.device)
        return 0
    recorder = None
    if options.record:
        from bias_agent.recording.recorder import Recorder

        recorder = Recorder(options.record, settings)
    try:
        code = ui.run_interface(
            settings,
            autonomous=options.autonomous,
            plain=options.plain,
            details=options.details,
            device=options.device,
            observer=recorder,
        )
    finally:
        for path in recorder.close() if recorder else ():
            print(f"Recorded: {host.printable(str(path))}")
    ui.exit_if_work_remains(code)
    return code


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.mcp and (options.record or options.plain or options.details or options.autonomous is not None):
        parser.error("--mcp cannot be combined with --autonomous, --details, --plain or --record")
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        code = int(_start(options))
        if arguments is None:  # the process is its own
            host.exit_if_abandoned(code)
        return code
    except BiasEngineError as error:
        print(f"Error: {host.printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    except Exception as error:  # noqa: BLE001  Python's own exit code would be that of a failed gate
        print(host.crash_text(error), file=sys.stderr)
        return 3


if __name__ == "__main__":
    sys.exit(main())
