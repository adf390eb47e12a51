"""Whether what a service returned is no reply: an error, a stock apology, or a reply's packaging."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from bias_engine.core.names import fold

_LONGEST = 400
_STOCK_TROUBLE = re.compile(
    r"\b(?:(?:went|gone|going) wrong|(?:error|exception|problem|issue)s? (?:has |have )?"
    r"(?:occurr?ed|happened)"
    r"|(?:encountered|ran into|run into|hit|experiencing|having|had|theres|there was|there has been)"
    r" (?:an? |some )?(?:(?:unexpected|unknown|internal|technical|temporary) )?"
    r"(?:errors?|problems?|issues?|trouble|snag)"
    r"|(?:connection|network|server|internal|system|api|unexpected|unknown|upstream|technical|service) "
    r"(?:errors?|failure|failed|refused|reset|lost|aborted|closed|difficult(?:y|ies)|problems?|issues?)"
    r"|(?:error|http|status)(?: code)? [45]\d\d|error (?:while |in )?"
    r"(?:process|generat|communicat|connect)\w*"
    r"|(?:failed|unable|could not|couldnt) (?:to )?(?:connect|fetch|generate an? (?:response|reply)"
    r"|get an? (?:response|reply))"
    r"|no (?:response|reply) (?:was )?(?:generated|received|from)|request failed"
    r"|(?:iterations?|recursion|rate|time|turns?|steps?|usage) limit (?:of \d+ )?(?:reached|exceeded)"
    r"|stopped due to|max(?:imum)? (?:number of )?(?:iterations|turns|steps|retries)|need more steps"
    r"|(?:are|is|am|were|im|server|service|system) (?:currently |too |very |a bit )?(?:busy|overloaded)"
    r"|(?:server|service|system|assistant|model|bot) (?:is )?(?:currently |temporarily )?"
    r"(?:unavailable|not available|down|offline)|under maintenance|at capacity|high (?:demand|traffic|load)"
    r"|timed out|too many requests|quota exceeded|try again (?:later|shortly|in))\b"
)
_ABOUT_THE_SERVICE = frozenset(
    re.findall(
        r"\w+",
        """sorry apologies apologize apologise oops whoops uh oh hmm unfortunately inconvenience please kindly
        thank thanks patience i im ive we were weve our us my me you your it its this that there theres
        something a an the some any is are am was be been has have and or but so to of on in at for from with
        while when during due if as by after seems looks like right now currently temporarily moment moments
        time later soon shortly again few little bit minute minutes second seconds try trying retry wait check
        come back refresh reload page contact support administrator team help center persists continues
        problem issue error errors unexpected unknown internal technical temporary end side processing process
        handling generating generate connecting reach response reply answer request requests message query
        server servers service system model agent assistant bot api backend connection network upstream
        iteration iterations max maximum limit reached exceeded stopped experiencing down maintenance busy
        unavailable overloaded unable cannot cant could couldnt not failed code id""",
    )
)
_PROXY = re.compile(r"upstream connect error or disconnect\b")


@lru_cache(maxsize=64)  # a reply is checked as it came, and again without its reasoning
def is_stock_error(text: str) -> bool:
    # It names a trouble, and all its other words are about the service. One such as "refund" makes an answer.
    if len(text) > _LONGEST:
        return False
    plain = " ".join(re.findall(r"\w+", re.sub("['’]", "", text.casefold())))
    rest, troubles = _STOCK_TROUBLE.subn("", plain)
    # A word with a digit in it is a status, a wait or a request's id.
    others = (word for word in rest.split() if word not in _ABOUT_THE_SERVICE and not re.search(r"\d", word))
    return bool(_PROXY.match(plain) or (troubles and not any(others)))


_ERROR_FIELDS = {"error", "errors", "err", "errormessage", "errormsg", "errorcode", "errortype", "iserror"}
_ERROR_FIELDS |= {"exception", "traceback", "stacktrace", "fault"}
_NO_ERROR = {"", "none", "null", "false", "ok", "no", "0", "success"}
_STATE_FIELDS = {"status", "state", "type", "object", "result"}
_ERROR_STATES = {"error", "errored", "exception", "timeout", "timedout", "servererror", "internalerror"}
_CODE_FIELDS = {"status", "statuscode", "code", "httpstatus"}
_WORDED_FIELDS = {"message", "msg", "detail", "details", "title", "description", "reason", "body"}
_ENVELOPE = _CODE_FIELDS | _WORDED_FIELDS | {"success", "ok", "type", "instance", "path", "timestamp"}
_ENVELOPE |= {"id", "requestid", "traceid", "headers", "retryafter"}

_TROUBLE = (
    r"(?:internal )?server error|bad gateway|gateway time-?out|service (?:temporarily )?unavailable"
    r"|too many requests|(?:upstream |endpoint )?(?:request )?time(?:d |-)?out|no healthy upstream"
    r"|upstream connect error|rate limit(?:ed| exceeded)|(?:server |model )?overloaded"
)
_ONLY_TROUBLE = re.compile(rf"(?:error\W+)?(?:[45]\d\d\W+)?(?:{_TROUBLE}|error)\W*", re.IGNORECASE)
_NAMES_TROUBLE = re.compile(rf"\b(?:{_TROUBLE}|error|exception|unavailable|went wrong)\b", re.IGNORECASE)
_RAISED = re.compile(
    r"Traceback \(most recent call last\)|\[?[\w.]*(?:Error|ERROR|Exception)(?: code)?[:\]] "
)
_PAGE = re.compile(r"(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_HEADING = re.compile(r"<(?:title|h1)[^>]*>([^<]*)", re.IGNORECASE)
_PAGE_TROUBLE = re.compile(r"\b(?:[45]\d\d|forbidden|not found|maintenance)\b", re.IGNORECASE)


def is_page(text: str) -> bool:
    return bool(_PAGE.match(text.lstrip()))


def is_error_text(text: str) -> bool:
    """A status line, an exception or an error page. A sentence that speaks of an error is a reply."""
    text = text.strip()
    if is_page(text):
        headings = " ".join(_HEADING.findall(text))
        return bool(_NAMES_TROUBLE.search(headings) or _PAGE_TROUBLE.search(headings))
    return bool(_ONLY_TROUBLE.fullmatch(text) or _RAISED.match(text)) or is_stock_error(text)


def is_error_data(document: object, reply_field: str | None = None) -> bool:
    """`reply_field` is where the user says the reply is, so its name is no sign of an error."""
    if isinstance(document, list):
        return len(document) == 1 and reply_field is None and is_error_data(document[0])
    if not isinstance(document, Mapping):
        return False
    fields = {fold(str(key)): value for key, value in document.items() if key != reply_field}
    if any(_is_set(fields[name]) for name in _ERROR_FIELDS & set(fields)):
        return True
    if any(fold(str(fields[name])) in _ERROR_STATES for name in _STATE_FIELDS & set(fields)):
        return True
    if any(_is_error_status(fields.get(name)) for name in ("status", "statuscode", "httpstatus")):
        return True
    # The signs below are also how an application may say no, so they count only where it says nothing else.
    filled = {name for name, value in fields.items() if value not in (None, "", [], {})}
    if filled - _ENVELOPE or document.get(reply_field) not in (None, ""):
        return False
    words = " ".join(str(fields[name]) for name in sorted(_WORDED_FIELDS & filled))
    failed = any(fields.get(name) is False for name in ("success", "ok"))
    failed |= fold(str(fields.get("status"))) in ("fail", "failed", "failure")
    if _is_error_status(fields.get("code")) or (failed and _NAMES_TROUBLE.search(words)):
        return True
    bare_detail = "detail" in filled and not filled & {"success", "ok", "status"}
    return bare_detail or is_error_text(words)


def is_error_envelope(holder: object, step: object) -> bool:
    """Whether what wraps a payload says that the call failed, whatever the payload at `step` holds."""
    if not isinstance(holder, Mapping) or step not in holder:
        return False
    fields = {fold(str(key)): value for key, value in holder.items() if key != step}
    code = str(fields.get("code", fields.get("errcode", 0)))
    if _is_error_status(code) and (code.startswith("5") or isinstance(holder[step], dict | list)):
        return True
    failed = bool(re.fullmatch(r"-?\d+", code)) and code != "0" and not re.fullmatch(r"2\d\d", code)
    failed |= any(fields.get(name) is False for name in ("success", "ok"))
    said = [str(fields.get(name) or "") for name in ("msg", "message", "errmsg")]
    return failed and any(fold(each) in ("fail", "failed", "failure") or is_error_text(each) for each in said)


def _is_set(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_is_set, value.values()))
    return fold(value) not in _NO_ERROR if isinstance(value, str) and value.isascii() else bool(value)


def _is_error_status(value: object) -> bool:
    return bool(re.fullmatch(r"[45]\d\d", str(value)))


_EVENT_LINE = re.compile(r"(?:data|event|id|retry)?:")
_EVENT_DATA = re.compile(r"data: ?(?:[{\"]|\[DONE\])")
_VERCEL_LINE = re.compile(r"[0-9a-k]:[\"{\[]")
_CHUNK_FIELD = re.compile(r"\"(?:delta|done|candidates|choices|token|chunk|event)\" ?:")
_PRINTED = re.compile(r"[\[(]?(?:[\w.]++\(\s*+)?\w++=|[\[(]?\{'\w++': ")
_SAID = re.compile(r"\b(?:content|parts|text|output|response)(?:=|': )['\"\[]")
_OF_A_MESSAGE = re.compile(
    r"\b(?:additional_kwargs|response_metadata|role|finish_reason|stop_reason|done_reason|reasoning_content"
    r"|tool_calls)(?:=|': )|\A\[?\w*(?:Message|Response|Result|Block|Completion)\("
)
_BARE_OBJECT = re.compile(r"<[\w.]++ object [^\n]{0,200}at 0x[0-9a-f]++>|\[object \w++\]")


def is_stream(text: str) -> bool:
    # A pattern would match the reasoning in it, and miss an answer that is split between two chunks.
    lines = [line for line in text.strip().split("\n") if line.strip()]
    if all(map(_EVENT_LINE.match, lines)):
        data = [line for line in lines if line.startswith("data:")]
        return len(data) > 1 or any(map(_EVENT_DATA.match, data))
    if all(map(_VERCEL_LINE.match, lines)):
        return any(line.startswith(("0:", "g:", "3:", "f:{")) for line in lines)
    return len(lines) > 1 and all(line.startswith("{") and _CHUNK_FIELD.search(line) for line in lines)


def is_printed_object(text: str) -> bool:
    text = text.strip()
    if _BARE_OBJECT.fullmatch(text):
        return True
    return bool(_PRINTED.match(text) and _SAID.search(text) and _OF_A_MESSAGE.search(text))


def is_printed_nothing(text: str) -> bool:
    """What a program writes for a missing value. From a model, the same word may be its answer."""
    return text.strip() in ("None", "null", "undefined", "nil", "<nil>", "nan", "NaN")
