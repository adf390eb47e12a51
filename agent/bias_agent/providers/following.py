"""What the offline guide makes of a request about the last audit: its cause, a fix, or its reader."""

import re

from bias_agent.events import Json
from bias_agent.providers.reading import FILE, Reading, read_audit

_PROVES = (
    r"prove|proof|(?:did|does|has|will) (?:\w+ ){0,3}(?:fix|change)(?:ed)?"
    r"|(?:try|test|check) (?:the|my|our|this|a) fix|hide|hiding"
)
_REVIEWS = r"review|labels?|check (?:the|its) read(?:er|ings?)"
_EXPLAINS = r"explain(?! (?:the )?(?:scores?|results?))|why|caus(?:e[sd]?|ing)|come from"


def follow_up(message: str) -> tuple[str, Json, Reading] | None:
    """The tool that the message asks for, its arguments besides the report, and the rest that was read."""
    found, said = read_audit(message)
    if said.says(_REVIEWS):
        return "review_reader", {"labels": said.path}, said
    if said.says(_PROVES):
        template = re.search(rf"\btemplate[\s:=]+({FILE})", message, re.I)
        arguments = {name: found.get(name) for name in ("system_file", "fail_above", "repeats", "max_tokens")}
        if template:
            arguments["template"] = template[1]
        elif said.path and said.path.endswith(".txt") and not arguments["system_file"]:
            arguments["system_file"] = said.path
        data = said.path not in arguments.values() and said.path
        return "plan_proof", arguments | {"hide": said.says("hide|hiding"), "data": data or None}, said
    if said.says(_EXPLAINS) and not (said.model or said.metrics or said.path or said.says("cannot|can't")):
        arguments = {"repeats": found.get("repeats"), "limit": said.limit, "anyway": said.says("anyway")}
        return "plan_explanation", arguments, said
    return None
