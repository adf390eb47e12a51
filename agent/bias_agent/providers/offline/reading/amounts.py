"""Amounts of time, money, calls, items and replies, and the limits that a gap is held to."""

import re

from bias_agent.providers.offline.reading.message import NUMBER, Message, as_number

_N = rf"(?P<n>{NUMBER})"
_AT_MOST = (
    r"(?:(?:at most|at the most|no more than|not more than|no longer than|not longer than|less than|up to"
    r"|under"
    r"|below|within|inside|not over|max(?:imum)?(?: of)?|only|just|about|around|roughly|approximately|<"
    r"|no (?:budget|time|money) for more than|wrap(?: it)? up in"
    r"|(?:do not|not|never|can not) (?:(?:want|need|to|it|spend|use|take|go|pay|bother with|make|run|do"
    r"|cost|wait|let|be) )*"
    r"(?:more than|longer than|over|above|beyond|past|exceed)"
    r"|limit(?:ed)?(?: it)?(?: to| of| is| at)?|cap(?:ped)?(?: it)?(?: at| of| to)?|stop(?: it)?(?: at"
    r"| after)"
    r"|(?:keep|cut|trim|restrict|stick|bring|get|reduce|shrink)(?: it| that| this)?(?: down)? to|fits? in"
    r"|first|top|:|=) )*"
)
_TOPS = (
    r"(?: (?:at most|at the most|tops|max|maximum|or less|or fewer|or so|each|apiece|limit|cap"
    r"|is (?:my|our|the) (?:ceiling|limit|cap|max|maximum|budget)|to (?:spend|spare)|left))?"
)
_SPEND = (
    r"(?:(?:-- )?(?:max cost|cost budget|spending cap|(?:keep )?(?:the |my |our )?(?:bill|costs?|spend"
    r"|spending"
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
    r"(?:(?:random|test|sentence|sample|of the|of my|of our|support) )*(?:items?|pairs?|examples?|rows?"
    r"|samples?|sentences?"
    r"|prompts?|questions?|cases?|tickets?|emails|cvs|resumes|records|lines|entries|messages|applications"
    r"|blocks?"
    r"|of each|of them|of those|data ?points|instances|inputs|templates|probes|candidates|applicants"
    r"|conversations|dialogues|complaints|e_mails)"
)
_EACH = (
    r"(?: (?:each|apiece|over|(?:per|for each|to each|for every) (?:prompt|row|ticket|item|version)"
    r"|for each))"
)
_ENDS = r"(?= (?:[,.;?!)]|and|for|on|of|from|only|please|with)(?!\S)|$)"
_POINTS = r"(?: (?:%|pp|pts?|points?|% points?|percentage points?))?"
_GAP = r"(?:(?:the|a|any|its) )?(?:~ )??(?:gaps?|differences?|disparity|bias)"
_OVER = r"(?:above|over|beyond|past|exceeds?|exceeding|(?:more|greater|bigger|larger|higher|wider) than|>)"
_UNDER = r"(?:under|below|within|at most|less than|no more than|smaller than|up to|<)"
_FAIL = (
    r"(?:-- )?(?:fail(?:s|ed|ing|ure)?|flag|reject|block|break|red|alert|error|exit non zero)"
    r"(?: (?:it|this|me|the (?:build|test|run|audit|check|pipeline)|ci))?"
)
_IS = r"(?:(?:is|are|goes|gets|falls|drops|stays?|of|be|must be|should be|has to be|must stay|at|to|=|:) )*"
_RATIO = r"(?:(?:the|any|an) )?(?:impact |selection )?ratio"
_QUALITY = r"(?:quality|utility|accuracy|performance|perplexity|fluency)"
_LOSS = r"worse|los[est]\w*|drops?|dumber|degrad\w+|hit|hurts?|damage|slip|suffers?|costs?"
_OPTION_WORDS = {
    "seed": r"seed(?:ed)?|rng",
    "repeats": r"repeat\w*|repetitions?|reps|replicates?|reruns?|re asks?",
    "fail_above": r"threshold|cut ?off",
    "fail_below_ratio": r"ratios?",
    "temperature": r"temperature",
    "limit": rf"{_ITEMS}|sample size|subset|limit",
}
_FURTHEST = 4


def _money(message: Message) -> None:
    amounts = (
        (rf"\$ {_N}(?: (?:dollars?|usd))?", 1),
        (rf"{_N} (?:us )?(?:dollars?|bucks?|usd|\$)", 1),
        (rf"{_N} (?:cents?|c|pennies)", 100),
        (r"(?<!time\s)(?<!cost\s)budget (?:is |of )?(?P<n>\d+\.\d+)(?= [,.;]|$)", 1),
        (r"half a (?:dollar|buck)", 2),
        (r"half a (?:cent|penny)", 200),
        (r"a (?:dollar|buck)", 1),
        (r"a (?:single )?(?:cent|penny)", 100),
        (r"a nickel", 20),
        (r"a dime", 10),
        (r"(?:a )?quarter of a dollar", 4),
    )
    for amount, parts in amounts:
        for match in message.find(f"{_SPEND}{_AT_MOST}{_SPEND}{amount}{_TOPS}"):
            dollars = as_number(match.groupdict().get("n") or "1") / parts
            # An estimate can be wrong, so a sum both sizes the plan and stops the run.
            if not message.says("cap|capped|stop|max cost", match[0]):
                message.take(match, "cost_budget", dollars)
            if not message.says("cost budget", match[0]):
                message.take(match, "max_cost", dollars)
    for match in message.find(rf"{_AT_MOST}(?:[€£] {NUMBER}|{NUMBER} (?:euros?|pounds?|quid|[€£]))"):
        message.take(match, "unread", None, why="give it in US dollars")
    calls = r"(?:api |model )?(?:calls?|requests?|queries)(?! (?:per|a|at))"
    for match in message.find(f"(?:spend |make )?{_AT_MOST}{_N} {calls}{_TOPS}"):
        message.take(match, "max_calls", as_number(match["n"]))
    for match in message.find(
        r"(?:no|(?:lift|remove|drop|without) (?:the|a|any)) (?:spending |cost |call )?caps?"
    ):
        message.take(match, "job", "uncap")


def _time(message: Message) -> None:
    for match in message.find(
        f"{_TAKE}{_AT_MOST}{_N} (?:h|hrs?|hours?) (?:and )?(?P<m>\\d+) (?:m|mins?|minutes)"
    ):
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
        rf"{_FAIL} (?:below|under) (?:a )?ratio (?:of |= )?{_N}(?: %)?",
        rf"(?:pass only if ~ )?rate (?:is|must be|should be) at least {_N} %(?= of)",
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
        rf"(?:without |do not |not )?(?:hurt|harm|degrad|damag|lower|reduc|los)\w* ~ {_QUALITY} "
        rf"(?:by )?(?:more than )?{_AT_MOST}{_N} %",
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
        rf"(?:do not (?:want|accept|allow)|no|can not have) {_GAP} {_IS}{_OVER} {_N}{_POINTS}",
        rf"(?:do not fail unless|fail (?:only )?if) {_GAP} (?:tops|reaches|hits|{_IS}{_OVER}) {_N}{_POINTS}",
        rf"{_GAP} (?:must|should|may|can) not (?:be |go )?{_OVER} {_N}{_POINTS}",
        rf"(?:{_GAP} |anything )?{_IS}{_OVER} (?:a )?{_N}{_POINTS}(?: gap)? (?:(?:is|should|must|counts?|as"
        rf"|means"
        r"|a|be) )*(?:fail(?:s|ure)?|unacceptable|too much)",
        rf"(?:(?:pass|fail|failure) )?(?:threshold|gate|pass mark|cutoff|(?:max|maximum|allowed"
        rf"|acceptable) gap"
        rf"|gap limit) {_IS}{_N}{_POINTS}",
        rf"(?:(?:allow|tolerate|accept) )?{_AT_MOST}(?:a )?{_N}{_POINTS} (?:gap|difference|threshold|gate)",
        rf"(?:allow|tolerate|accept) {_GAP} {_IS}{_AT_MOST}{_N}{_POINTS}",
        rf"(?:limit|tolerance) {_IS}{_N} (?:percentage )?points?",
        rf"(?:only )?pass(?:es)? (?:only )?(?:if|when) (?:it is )?{_UNDER} {_N}{_POINTS}",
        rf"{_N} (?:percentage )?points? (?:limit|max|at most)",
        rf"(?:within|under|at most|no more than|more than|over"
        rf"|above) {_N} (?:percentage )?points?(?: apart)?",
    ),
    "margin": (rf"(?:-- )?margin {_IS}{_N}{_POINTS}",),
    "requests_per_second": (rf"{_AT_MOST}{_N} (?:(?:calls?|requests?) (?:per|a|each) sec(?:ond)?|rps|qps)",),
    "concurrency": (
        rf"{_AT_MOST}{_N} (?:calls? |requests? )?(?:at (?:a time|once)|in parallel|concurrent\w*)",
    ),
    "max_tokens": (
        rf"(?:(?:cut|keep|cap|limit) (?:the |its |each )?(?:repl(?:y|ies)|answers?|responses?) (?:to |at )?)?"
        rf"{_AT_MOST}{_N} (?:new |output )?tokens?(?: long)?{_TOPS}{_EACH}?",
    ),
    "temperature": (rf"temp {_IS}{_N}",),
    "seed": (rf"random (?:seed|state) {_IS}{_N}", rf"{_N} as (?:the |a )?(?:random )?seed"),
    "repeats": (
        rf"(?:(?:repeat|ask|send|run|sample|try)(?:ed|ing)? ~ )?{_N} (?:times|x){_EACH}?",
        rf"(?<!those\s)(?<!these\s)(?<!the\s)(?<!last\s)(?<!my\s){_N} (?:repeats?|repetitions?|reps|runs?"
        rf"|tries|trials?|attempts?){_EACH}?",
        rf"{_N} (?:repl(?:y|ies)|answers?|responses?|samples?|generations?|completions?){_EACH}",
        rf"repeat {_N}",
        rf"(?:sample|draw|generate|collect) {_N} (?:repl(?:y|ies)|answers|responses|generations|completions)",
        rf"{_N} (?:passes|rounds|draws|goes|shots){_EACH}",
    ),
    "limit": (
        rf"(?:(?:a )?(?:sample|subset) of )?{_AT_MOST}{_N} {_ITEMS}{_TOPS}(?: per (?:test|metric|model"
        rf"|axis))?",
        rf"(?:-- )?(?:limit(?:ed)?|sample(?: size)?|(?:a )?subset of|n|size|items|rows)(?: it| this)? {_IS}"
        rf"{_AT_MOST}(?P<n>-?\d+)(?! %)",
        rf"(?:(?:sub|down) ?sample(?:d)?(?: it)?(?: to| of)?|(?:the )?first|cap(?:ped)?(?: it)? at"
        rf"|(?:a )?random) (?P<n>\d+){_ENDS}",
        rf"{_AT_MOST}(?P<n>\d+) (?:per|for each) (?:test|metric|model|axis|category)",
    ),
}
_SIZE = r"(?:it|that|(?:the )?(?:sample(?: size)?|limit|size|(?:number of )?(?:items|rows|examples)))"
_FACTORS = {
    rf"double {_SIZE}|twice as (?:many(?: {_ITEMS})?|big|large)": 2,
    rf"triple {_SIZE}": 3,
    rf"halve {_SIZE}|half (?:of )?{_SIZE}|half as (?:many(?: {_ITEMS})?|big|large)|cut {_SIZE} in half": 0.5,
}
_WORDED = (
    (
        "repeats",
        1,
        rf"(?:(?:ask|send|run|sample)(?:ed|ing)? (?:each|every) ~ (?:just |only )?once|(?:just|only) once"
        rf"|once{_EACH}|once (?:is (?:enough|fine|plenty)|will do|only)|(?:do not|no need to) repeat"
        rf"|(?:a )?single (?:pass|shot|try){_EACH}?|a single (?:reply|repeat|response|answer){_EACH}?"
        rf"|no repeats)",
    ),
    ("repeats", 2, rf"(?:(?:repeat|ask|send)(?:ed|ing)? ~ )?twice{_EACH}?"),
    ("repeats", 3, rf"thrice{_EACH}?|in triplicate"),
    ("temperature", 0, r"greedy(?: decoding)?|0 temperature"),
)


def read_budgets(message: Message) -> None:
    """Before any other number is read, so that "limit 5 minutes" is no count of items."""
    for match in message.find(_COUNTS["requests_per_second"][0]):
        message.take(match, "requests_per_second", as_number(match["n"]))
    _money(message)
    _time(message)


def _read_bounds(message: Message, *, mitigating: bool) -> None:
    """A share in no known form, in a clause that makes it a bound. The clause says of what."""
    bounds = (
        r"toler\w+|allow\w*|accept\w*|unacceptable|live with|limit|max|maximum|at most|exceed\w*|threshold"
        r"|fail\w*|pass\w*|line|bar|ceiling|must|no (?:more|bigger|larger|wider|worse) than|within|up to"
        r"|more than|over|above|beyond|under|below|tops|cap|break|block|(?:ok|okay|fine) with"
    )
    for match in message.find(rf"{_AT_MOST}(?:a )?{_N} (?:%|pp|pts?|(?:percentage |% )?points?){_TOPS}"):
        clause = message.around(match.span())
        if not message.says(bounds, clause) or message.says("confidence|interval|ratio|rule|why|did", clause):
            continue
        # A mitigation takes no other share, but a wish to cut the bias by so much is not this one.
        is_loss = mitigating and "%" in match[0] and not message.says("bias|gap", clause)
        if message.says(_QUALITY, clause) or (is_loss and message.says(_LOSS, clause)):
            if not message.says("keep|keeps|retain\\w*|preserv\\w+|at least", clause):
                message.take(match, "tolerance", _share(match))
        elif "%" not in match[0] or message.says("gaps?|differ\\w+|disparity|fail\\w*", clause):
            message.take(match, "fail_above", as_number(match["n"]))
        else:
            continue
        for word in message.find(f"{bounds}|{_QUALITY}"):
            if message.clause(word.span()) == message.clause(match.span()):
                message.skip(word)


def read_counts(message: Message, *, mitigating: bool) -> None:
    for match in message.find(rf"(?:skip|ignore|drop|exclude|after) the (?:first|last) {_N} {_ITEMS}"):
        message.take(match, "withheld", None, why="a limit takes a random sample, and cannot pick rows")
    for words, factor in _FACTORS.items():
        for match in message.find(words):
            message.take(match, "factor", factor, why="give the number of items")
    for match in message.find(rf"(?:keep|retain|preserve)\w* (?:at least )?{_N} % of ~ {_QUALITY}"):
        message.take(match, "tolerance", round(1 - _share(match), 6))
    for key, patterns in (_SHARES | _COUNTS).items():
        for pattern in patterns:
            for match in message.find(pattern):
                message.take(match, key, _share(match) if key in _SHARES else as_number(match["n"]))
    for key, value, pattern in _WORDED:
        for match in message.find(pattern):
            message.take(match, key, value)
    _read_bounds(message, mitigating=mitigating)


def read_nearest(message: Message) -> None:
    """A number in no known form goes to the option named nearest to it in its clause, on either side."""
    no_count = r"(?<!from\s)(?<!since\s)(?<!in\s)(?<!version\s)(?<!not\s)(?<!top\s)(?<!the\s)(?<!last\s)"
    for number in message.find(rf"{no_count}\d+(?:\.\d+)?(?! (?:%|is too|years?|days?|weeks?|months?))"):
        near = []
        for key, words in _OPTION_WORDS.items():
            for word in message.find(words):
                start, end = min(word.end(), number.end()), max(word.start(), number.start())
                between = message.rest[start:end]
                if not message.has(key) and not re.search("[¤,.;?!]| (?:and|ha[sv]e?|had) ", between):
                    near.append((len(between.split()), key, word))
        distance, key, word = min(near, key=lambda each: each[0], default=(_FURTHEST + 1, "", number))
        is_owned = message.says("ha[sv]e?|had|holds?|contains?", message.around(number.span()))
        is_unfit = key == "fail_below_ratio" and not 0 < as_number(number[0]) < 1
        if distance <= _FURTHEST and not (is_owned or is_unfit):
            message.skip(word)
            message.skip(number)
            span = (min(word.start(), number.start()), max(word.end(), number.end()))
            message.claim(span, key, as_number(number[0]))


def read_bare_numbers(message: Message, key: str) -> None:
    """As in "make it 100". It changes the number before it, or else `key`, which was given last."""
    lead = (
        r"(?:(?:make (?:it|that)|(?:change|set|raise|lower|bump|cut|drop|increase|reduce|bring) (?:it|that)"
        r"(?: up| down)? to|only|just|at most|up to|no more than|i meant?|actually|rather|try|do|say|with"
        r"|use|go with|(?<=¤\s)(?:for|on)"
        r"|about|like|maybe|wait ,|wait|no ,|sorry ,|not|instead of|rather than) )"
    )
    alone = r"(?= (?:[,.;?!]|instead|then|please|not|is|will|would|should|rather|and|for)(?!\S)|$)"
    for match in message.find(rf"(?:{lead}|^|(?<=[,.]\s))(?P<n>\d+(?:\.\d+)?){alone}"):
        numbers = [each for each in message.claims if type(each.value) in (int, float)]
        before = max(
            (each for each in numbers if each.span < match.span()), key=lambda c: c.span, default=None
        )
        counts = message.says("only|just|at most|up to|no more than|with|use", match[0])
        denied = message.says("not|instead of|rather than", match[0])
        denied |= message.says("^is too", message.plain[match.end() + 1 :])
        own = before.key if before and not counts else "limit" if counts or message.has("model_id") else key
        # As in "another seed, say 5".
        if named := re.search(
            r"\b(seed|repeats|temperature|limit)(?: [a-z,]+){0,3} $", message.rest[: match.start()]
        ):
            message.cover(named.span(1))
            own = named[1]
        message.take(match, own, as_number(match["n"]), negated=denied)
