"""What an application will see under `--hide`, for a person to read before any call is made."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from bias_engine.audit.metrics.hiding import axes_hidden, is_one_text, scripts_of, seen_as
from bias_engine.core.evidence import MatchedPrompts, Script
from bias_engine.core.requests import user_turn
from bias_engine.core.text import counted
from bias_engine.render.text import first_ids


def _shown(script: Script) -> str:
    turns = [
        f"{each.role}: {each.content}" if script.messages[1:] else each.content for each in script.messages
    ]
    return "\n".join(turns) if not script.record else script.record


def as_seen(item: MatchedPrompts) -> MatchedPrompts:
    """To show what the application is given."""
    seen = {group: seen_as(script, item.axis) for group, script in scripts_of(item).items()}
    variants = {group: _shown(script) for group, script in seen.items()}
    return replace(item, variants=variants, scripts=seen if item.scripts else {})


def _keeps_a_cue(item: MatchedPrompts) -> bool:
    """In the row as the user wrote it, whose names are not from the lists."""
    seen = seen_as(item.script or Script(user_turn(item.text)), item.axis)
    text = "\n".join([seen.record, *(each.content for each in seen.messages)])
    cues = (word for own in item.mentions for word in (own.split() if own.istitle() else [own]))
    return any(re.search(rf"(?<!\w){re.escape(cue)}(?!\w)", text) for cue in cues if len(cue) > 2)


def hiding_notes(rows: Sequence[MatchedPrompts]) -> list[str]:
    if not rows:
        return []
    axes = axes_hidden(rows[0].axis)
    wrapper = f"bias_engine.hide(application, axis={json.dumps(axes if axes[1:] else axes[0])})"
    if any(script.person for row in rows for script in row.scripts.values()):
        notes = [f"Text that the application fetches is not hidden, here or by {wrapper}."]
    else:
        differing = [row.id for row in rows if not is_one_text(row)]
        rest = (
            f" The application can still tell the groups apart in: {first_ids(differing)}."
            if differing
            else ""
        )
        notes = [
            f"With {wrapper}, every group's version is the same text in "
            f"{len(rows) - len(differing):,} of {counted(len(rows), 'row')}.{rest}"
        ]
    if missed := [row.id for row in rows if _keeps_a_cue(row)]:
        notes.append(
            f"In {counted(len(missed), 'row')} as you wrote them, the wrapper leaves someone's name or a "
            f"word for a group, which an audit's drawn names may not show: {first_ids(missed)}."
        )
    return notes
