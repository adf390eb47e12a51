"""Whether what an application returned reports an error, and so is no reply."""

import re
from collections.abc import Mapping
from typing import Any

from bias_engine.core.names import fold
from bias_engine.reading.stock_errors import is_stock_error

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
