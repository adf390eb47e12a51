"""The full-screen chat. What needs the engine is imported where it is used, so the first screen is quick."""

import threading

from bias_agent.events import Emit
from bias_agent.settings import Settings
from bias_agent.ui.chat.app import ChatApp
from bias_engine.host import printable


def run_chat(
    settings: Settings,
    *,
    autonomous: list[str] | None,
    details: bool,
    device: str | None,
    observer: Emit | None,
) -> int:
    """Run the chat, then print what must outlast its screen."""
    from tqdm import tqdm  # type: ignore[import-untyped,unused-ignore]

    # tqdm's own lock can start a helper process, which fails while Textual holds standard error.
    tqdm.set_lock(threading.RLock())
    app = ChatApp(settings, autonomous=autonomous, details=details, device=device, observer=observer)
    try:
        app.run()
    finally:
        app.session.close()
    if app.session.reports or app.session.compared or app.session.studied:
        _print_results(app, autonomous)
    for line in app.parting:
        print(printable(line))
    if app.session.failure:
        raise app.session.failure
    return app.return_code or int(app.session.exit_code)


def _print_results(app: ChatApp, autonomous: list[str] | None) -> None:
    from bias_agent.ui.plain import printed, with_its_page
    from bias_engine.host import run_folder, saved, study_of

    reports, compared = app.session.reports, app.session.compared
    if autonomous is not None:
        for record in [*reports, *([with_its_page(compared)] if compared else [])]:
            print(f"\n{printed(record, details=app.details)}")
    elif reports:
        for label, path in saved(run_folder(reports[-1].run) / "report.json").items():
            print(printable(f"{label}: {path}"))
    if autonomous is None and compared and compared.page:
        print(printable(f"Last comparison: {compared.page}"))
    if (studied := app.session.studied) and (study := study_of(studied)):
        print(printable(f"Last {study.noun}: {study.folder(studied.run)}"))
