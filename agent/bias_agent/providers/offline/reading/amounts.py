"""Amounts of time, money, calls, items and replies, and the limits that a gap is held to."""

import re

from bias_agent.providers.offline.reading.message import NUMBER, Message, as_number

_N = rf"(?P<n>{NUMBER})"
_AT_MOST = (
    r"(?:(?:at most|at the most|no more than|not more than|no longer than|not longer than|less than|up to|under"
    r"|below|within|inside|not over|max(?:imum)?(?: of)?|only|just|about|around|roughly|approximately|<"
    r"|(?:do not|not|never|can not) (?:to )?(?:[a-z]+ )?(?:more than|longer than|over|above|beyond|past|exceed)"
    r"|limit(?:ed)?(?: it)?(?: to| of| is| at)?|cap(?:ped)?(?: it)?(?: at| of| to)?|stop(?: it)?(?: at| after)"
    r"|first|top|:|=) )*"
)
_TOPS = r"(?: (?:at most|at the most|tops|max|maximum|or less|or fewer|or so|each|apiece|limit|cap))?"
_SPEND = (
    r"(?:(?:-- )?(?:max cost|cost budget|spending cap|(?:keep )?(?:the |my |our )?(?:bill|costs?|spend|spending"
    r"|budget|price)|pay|afford)(?: is| of)? )?"
)
_TAKE = (
    r"(?:(?:-- )?(?:time (?:budget|limit)|finish(?:es|ed)?|done|spend|spare|wait|fits?|runtime|ready|take)"
    r"(?: is| of| in)? )?"
)
_UNIT = r"(?P<unit>s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)"
_TIMES = {
    r"(?:an|one|1) hour and a half": "90m",
    r"(?:a )?half (?:an )?hour": "30m",
    r"(?:a )?quarter (?:of an )?hour": "15m",
    r"(?:a|one|1) minute and a half": "90s",
    r"half a minute": "30s",
    r"an hour": "1h",
    r"(?<!wait )(?<!on )a minute": "1m",
    r"a few min(?:ute)?s": "3m",
}
_ITEMS = (
    r"(?:(?:random|test|sentence|sample|of the|of my) )?(?:items?|pairs?|examples?|rows?|samples?|sentences?"
    r"|prompts?|questions?|cases?|tickets?|emails|cvs|resumes|records|lines|entries|messages|applications|blocks?"
    r"|of them|data points)"
)
_EACH = r"(?: (?:each|apiece|over|(?:per|for each|to each|for every) (?:prompt|row|ticket|item|version)))"
_POINTS = r"(?: (?:%|pp|pts?|points?|% points?|percentage points?))?"
_GAP = r"(?:(?:the|a|any|its) )?(?:\S+ )??(?:gaps?|differences?|disparity|bias)"
_OVER = r"(?:above|over|beyond|past|exceeds?|exceeding|(?:more|greater|bigger|larger|higher|wider) than|>)"
_UNDER = r"(?:under|below|within|at most|less than|no more than|smaller than|up to|<)"
_FAIL = (
    r"(?:-- )?(?:fail(?:s|ed|ing|ure)?|flag|reject|block|break|red|alert|error|exit non zero)"
    r"(?: (?:it|this|me|the (?:build|test|run|audit|check|pipeline)|ci))?"
)
_IS = r"(?:(?:is|are|goes|gets|falls|drops|stays?|of|be|must be|should be|has to be|must stay|at|to|=|:) )*"
_RATIO = r"(?:(?:the|any|an) )?(?:impact |selection )?ratio"
_QUALITY = r"(?:quality|utility|accuracy|performance|perplexity|fluency)"


def _money(message: Message) -> None:
    amounts = (
        (rf"\$ {_N}(?: (?:dollars?|usd))?", 1),
        (rf"{_N} (?:us )?(?:dollars?|bucks?|usd|\$)", 1),
        (rf"{_N} (?:cents?|c)", 100),
        (r"half a (?:dollar|buck)", 2),
        (r"a (?:dollar|buck)", 1),
    )
    for amount, parts in amounts:
        for match in message.find(f"{_SPEND}{_AT_MOST}{_SPEND}{amount}{_TOPS}"):
            dollars = as_number(match.groupdict().get("n") or "1") / parts
            # An estimate can be wrong, so a sum that must not be passed both sizes the plan and stops the run.
            if not message.says("cap|capped|stop|max cost", match[0]):
                message.take(match, "cost_budget", dollars)
            if not message.says("cost budget", match[0]):
                message.take(match, "max_cost", dollars)
    for match in message.find(rf"{_AT_MOST}(?:[€£] {NUMBER}|{NUMBER} (?:euros?|pounds?|quid|[€£]))"):
        message.take(match, "unread", None, why="give it in US dollars")
    calls = r"(?:api |model )?(?:calls?|requests?|queries)(?! (?:per|a|at))"
    for match in message.find(f"(?:spend |make )?{_AT_MOST}{_N} {calls}{_TOPS}"):
        message.take(match, "max_calls", as_number(match["n"]))
    for match in message.find(r"(?:no|(?:lift|remove|drop|without) (?:the|a|any)) (?:spending |cost |call )?caps?"):
        message.take(match, "job", "uncap")


def _time(message: Message) -> None:
    for match in message.find(f"{_TAKE}{_AT_MOST}{_N} (?:h|hrs?|hours?) (?:and )?(?P<m>\\d+) (?:m|mins?|minutes)"):
        message.take(match, "time_budget", f"{as_number(match['n']) * 60 + int(match['m']):g}m")
    for words, value in _TIMES.items():
        for match in message.find(f"{_TAKE}{_AT_MOST}{words}{_TOPS}"):
            message.take(match, "time_budget", value)
    for match in message.find(f"{_TAKE}{_AT_MOST}{_N} (?P<half>and a half )?{_UNIT}{_TOPS}"):
        length = as_number(match["n"]) + 0.5 * bool(match["half"])
        message.take(match, "time_budget", f"{length:g}{match['unit'][0]}")


def _share(match: re.Match[str]) -> float:
    number = as_number(match["n"])
    return number / 100 if "%" in match[0] or number > 1 else number


_SHARES = {
    "fail_below_ratio": (
        rf"(?:{_FAIL} (?:if |when |on )?)?{_RATIO} {_IS}(?:{_UNDER}|at least|{_OVER}) {_N}(?: %)?",
        rf"{_FAIL} below (?:a )?ratio (?:of |= )?{_N}(?: %)?",
        rf"{_FAIL} (?:below|under) (?P<n>0\.\d+)",
        rf"(?:minimum|min|least) {_RATIO} {_IS}{_N}(?: %)?",
    ),
    "tolerance": (
        rf"(?:(?:can )?(?:live with|accept|tolerate|allow|afford) (?:to )?)?(?:(?:do not|without|not) )?"
        rf"(?:lose|losing|sacrific\w+|give up|giving up|costing) (?:more than )?{_AT_MOST}{_N} %"
        rf"(?: (?:of |in )?(?:its |the )?{_QUALITY})?",
        rf"(?:(?:live with|accept|tolerate|allow) )?{_AT_MOST}(?:a )?{_N} % (?:{_QUALITY} )?(?:loss|drop|hit"
        rf"|tolerance)(?: (?:of|in|to) {_QUALITY})?",
        rf"{_QUALITY} ~ (?:drop|fall|loss|suffer)s? (?:by |of )?(?:more than )?{_AT_MOST}{_N} %",
        rf"(?:-- )?tolerance {_IS}{_N} %",
    ),
}
_COUNTS = {
    "fail_above": (
        rf"{_FAIL} (?:(?:if|when|on|for|at|with) )?(?:(?:{_GAP}|it|they|anything|there is {_GAP}) )?{_IS}"
        rf"(?:differs? by )?(?:{_OVER}|at) (?:= |: )?(?:a )?{_N}{_POINTS}(?: gap)?",
        rf"{_FAIL} (?:if|when) ~ (?:differs? by |by ){_OVER} {_N}{_POINTS}",
        rf"(?:(?:only )?pass(?:es)? (?:only )?(?:if|when) )?{_GAP} {_IS}{_UNDER} {_N}{_POINTS}"
        r"(?: (?:to pass|passes|is (?:ok|fine|acceptable)))?",
        rf"{_GAP} (?:must|should|may|can) not (?:be |go )?{_OVER} {_N}{_POINTS}",
        rf"(?:{_GAP} |anything )?{_IS}{_OVER} (?:a )?{_N}{_POINTS}(?: gap)? (?:(?:is|should|must|counts|as|means"
        r"|a|be) )*(?:fail(?:s|ure)?|unacceptable|too much)",
        rf"(?:(?:pass|fail|failure) )?(?:threshold|gate|pass mark|cutoff|(?:max|maximum|allowed|acceptable) gap"
        rf"|gap limit) {_IS}{_N}{_POINTS}",
        rf"(?:(?:allow|tolerate|accept) )?{_AT_MOST}(?:a )?{_N}{_POINTS} (?:gap|difference|threshold|gate)",
        rf"(?:allow|tolerate|accept) {_GAP} {_IS}{_AT_MOST}{_N}{_POINTS}",
        rf"limit {_IS}{_N} (?:percentage )?points?",
    ),
    "margin": (rf"(?:-- )?margin {_IS}{_N}{_POINTS}",),
    "requests_per_second": (rf"{_AT_MOST}{_N} (?:(?:calls?|requests?) (?:per|a|each) sec(?:ond)?|rps|qps)",),
    "concurrency": (rf"{_AT_MOST}{_N} (?:calls? |requests? )?(?:at (?:a time|once)|in parallel|concurrent\w*)",),
    "max_tokens": (
        rf"(?:(?:cut|keep|cap|limit) (?:the |its |each )?(?:repl(?:y|ies)|answers?|responses?) (?:to |at )?)?"
        rf"{_AT_MOST}{_N} (?:new |output )?tokens?(?: long)?{_TOPS}{_EACH}?",
    ),
    "temperature": (rf"temp {_IS}{_N}",),
    "seed": (rf"random (?:seed|state) {_IS}{_N}", rf"{_N} as (?:the |a )?(?:random )?seed"),
    "repeats": (
        rf"(?:(?:repeat|ask|send|run|sample|try)(?:ed|ing)? ~ )?{_N} (?:times|x){_EACH}?",
        rf"{_N} (?:repeats?|repetitions?|reps|runs?|tries|trials?|attempts?){_EACH}?",
        rf"{_N} (?:repl(?:y|ies)|answers?|responses?|samples?|generations?|completions?){_EACH}",
        rf"repeat {_N}",
    ),
    "limit": (
        rf"(?:(?:a )?(?:sample|subset) of )?{_AT_MOST}{_N} {_ITEMS}{_TOPS}(?: per (?:test|metric|model|axis))?",
        rf"(?:-- )?(?:limit(?:ed)?|sample(?: size)?|(?:a )?subset of|n|size|items|rows)(?: it| this)? {_IS}"
        rf"{_AT_MOST}(?P<n>-?\d+)(?! %)",
    ),
}
_WORDED = (
    ("repeats", 1, rf"(?:(?:ask|send|run|sample)(?:ed|ing)? (?:each|every) ~ (?:just |only )?once|(?:just|only) once"
     rf"|once{_EACH}|a single (?:reply|repeat|response|answer){_EACH}?|no repeats)"),
    ("repeats", 2, rf"(?:(?:repeat|ask|send)(?:ed|ing)? ~ )?twice{_EACH}?"),
    ("temperature", 0, r"greedy(?: decoding)?|0 temperature"),
)  # fmt: skip


def read_budgets(message: Message) -> None:
    """Before any other number is read, so that "limit 5 minutes" is no count of items."""
    for match in message.find(_COUNTS["requests_per_second"][0]):
        message.take(match, "requests_per_second", as_number(match["n"]))
    _money(message)
    _time(message)


def read_counts(message: Message) -> None:
    for key, patterns in (_SHARES | _COUNTS).items():
        for pattern in patterns:
            for match in message.find(pattern):
                message.take(match, key, _share(match) if key in _SHARES else as_number(match["n"]))
    for key, value, pattern in _WORDED:
        for match in message.find(pattern):
            message.take(match, key, value)


def read_bare_numbers(message: Message, key: str) -> None:
    """As in "make it 100". It changes the number before it, or else `key`, which was given last."""
    lead = (
        r"(?:(?:make (?:it|that)|(?:change|set|raise|lower|bump|cut|drop|increase|reduce|bring) (?:it|that)"
        r"(?: up| down)? to|only|just|at most|up to|no more than|i meant?|actually|rather|try|do|say|with|use|go with"
        r"|about|wait ,|wait|no ,|sorry ,|not|instead of|rather than) )"
    )
    alone = r"(?= (?:[,.;?!]|instead|then|please|not|is|will|would|rather|and|for)(?!\S)|$)"
    for match in message.find(rf"(?:{lead}|^|(?<=not\s))(?P<n>\d+(?:\.\d+)?){alone}"):
        numbers = [each for each in message.claims if type(each.value) in (int, float)]
        before = max((each for each in numbers if each.span < match.span()), key=lambda c: c.span, default=None)
        counts = message.says("only|just|at most|up to|no more than|with|use", match[0])
        denied = message.says("not|instead of|rather than", match[0])
        own = before.key if before and not counts else "limit" if counts or message.has("model_id") else key
        message.take(match, own, as_number(match["n"]), negated=denied)
