"""Styled text. All that the chat shows passes through `plain`, so nothing is read as markup."""

from rich.text import Text

from bias_engine.host import printable

ACCENT = "#7aa2f7"
BRIGHT = "#ffffff"
MUTED = "#9099b2"
WARNING = "#e0af68"
ERROR = "#f7768e"
FIDELITY = {"faithful": "#9ece6a", "adapted": WARNING, "original": "#bb9af7"}


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")
