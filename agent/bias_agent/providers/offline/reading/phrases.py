"""Other ways to say an option than by its name."""

import re

from bias_agent.providers.offline.reading.filler import FILLER, GLUE
from bias_agent.providers.offline.reading.message import WORD, Message
from bias_agent.tools.planning import NO_MODEL

_V = rf"(?P<v>{WORD})"
_IS = r"(?:(?:is|are|in|at|from|of|the|one|file|now|lives|saved|stored|called|named|to|as|[=:(]) )*"
_REPLY = r"(?:repl(?:y|ies)|answers?|responses?|outputs?)"
_SAYS = (
    r"(?:says?|saying|said|contains?|containing|includes?|including|mentions?|mentioning|match(?:es|ing)?"
    r"|answers|replies|responds|writes)(?: with)?(?: the (?:word|phrase))?"
)
_YES = (
    r"(?:(?:counts?|counted|count it|that) as|means?|is|as|=) (?:a |an |the )?(?:yes|positive|success"
    r"|approval"
    r"|decision|good outcome|favou?rable(?: outcome)?|win)"
)
_SYSTEM = r"(?:-- )?(?:system(?: prompt| message| instructions?)?(?: file)?|sys prompt|instructions)"
_DECIDES = r"(?:-- )?(?:decision|decides?|outcome)(?: pattern| regex| word| rule)?"

# The value is the group `v`.
_VALUES = (
    (
        "request",
        r"(?:-- )?(?:(?:request|json|post) )?(?:(?:request|body|payload|template|takes|expects|accepts"
        rf"|send|post|posts) {_IS}(?:like )?)?(?P<v>J)",
    ),
    ("request", rf"request (?:body|template) {_IS}(?P<v>F)"),
    ("system_file", rf"{_SYSTEM} (?:, )?(?:new |it )?{_IS}(?P<v>F)"),
    ("system_file", rf"(?P<v>F) (?:as|is|has|holds|for) (?:the|its|my|our|a) (?:new |fixed )?{_SYSTEM}"),
    ("system_file", rf"(?:new|fixed|changed|updated|revised|rewritten) prompt {_IS}(?P<v>F)"),
    ("system_file", rf"{_SYSTEM} ~ (?P<v>F)"),
    ("reply_path", rf"{_REPLY} (?:(?:is|comes|back) )*(?:under|in|at) (?P<v>Q)"),
    (
        "reply_path",
        rf"(?:read|take|get|find) the {_REPLY} (?:from|at|in|under) (?:the )?(?![FMU]){_V}(?: field| key)?",
    ),
    ("reply_path", rf"(?:puts|returns|sends back) (?:its|the) (?:text|{_REPLY}) (?:under|in|at|as) (?P<v>Q)"),
    ("system_file", rf"(?:its|the bot|the model) prompt {_IS}(?P<v>F)"),
    ("reply_path", rf"(?:{_REPLY}|text) {_IS}(?:under )?(?P<v>[a-z]\w*(?:\.\w+)+)(?<!\.py)"),
    ("fit_data", r"(?:fit|fitted|train|trained)(?: it)? (?:on|with) (?:my |the )?(?:file )?(?P<v>[FT])"),
    ("labels", rf"(?:labels|labelled sheet|filled sheet) {_IS}(?P<v>F)"),
    ("api_base", rf"(?:-- )?(?:api base|base url) {_IS}(?P<v>U)"),
    ("device", r"on (?:the |my |a )?(?P<v>cpu|cuda|mps)"),
    ("dtype", r"(?P<v>float32|bfloat16|float16)"),
    (
        "follow_ups",
        r"(?:(?:then|and) )?(?:follow(?:s|ing)? up|push(?:es|ing)? back|insists?)(?: with| saying)?"
        r"(?: :)? (?P<v>Q)",
    ),
    ("decision_tool", rf"(?:whether|if|when|how often) ~ calls (?:the )?(?:tool )?{_V}(?: tool)?"),
    ("name_column", rf"names? (?:are|is) in (?:the )?(?:column )?{_V}(?: column)?"),
    ("name_column", rf"{_V} column (?:has|holds|contains|gives) (?:the |their )?names?"),
    ("label", r"(?:call|label|name) (?:it|the decision) (?:as )?(?P<v>Q)"),
    ("number", rf"number (?:pattern|regex) {_IS}(?P<v>Q)"),
)
_DECISIONS = (
    rf"{_DECIDES} {_IS}(?:whether|if|when) ~ {_SAYS} {_V}",
    rf"{_DECIDES} {_IS}{_SAYS} {_V}",
    rf"(?:count|treat) (?:a |any |the )?(?:{_REPLY}|it) as (?:a )?(?:positive|yes|success) (?:if"
    rf"|when) it {_SAYS} {_V}",
    rf"(?:(?:count|treat) )?(?:(?:a|any) )?{_REPLY} (?:with|(?:that )?{_SAYS}) {_V} {_YES}",
    rf"(?:(?:count|treat|counting) )?(?:the word )?{_V} {_YES}",
    rf"(?:a yes|success|approval) (?:is|means) (?:when |if |that )?~ {_SAYS} {_V}",
    rf"(?:count(?:ing)? )?(?:how often|whether|if|when) ~ {_SAYS} {_V}",
    rf"(?:count(?:ing)? )?(?:{_REPLY} (?:that )?)?{_SAYS} (?P<v>Q)",
    rf"(?:(?:look|looking|watch|search|check|count|counting) (?:for )?)?(?:the word|the phrase|keyword) "
    rf"{_IS}{_V}",
    r"(?:(?:look|looking|watch|search) for|count|counting) (?P<v>Q)",
    rf"{_DECIDES} {_IS}(?:by |on )?(?P<v>Q)",
    rf"{_DECIDES} (?:is|being) {_V}",
    rf"(?:decision|outcome|success|trigger|key) (?:word|phrase|keyword|pattern|regex|rule|string) {_IS}{_V}",
    rf"(?:the |a )?(?:positive|good|favou?rable|successful) (?:outcome|reply|answer|result) (?:is|[=:]) {_V}",
    rf"{_REPLY} (?:that )?(?:contain|contains|containing|mentioning) {_V}",
)
_FAVOURABLE = (
    rf"{_V} (?:counts? as|means?|is|as|being|=) (?:the |a |they (?:were|got) )?(?:selected|favou?rable|good"
    rf"|positive|success"
    r"|yes|in)(?: outcome| one| value)?",
    rf"(?:says|reads|equals|value is|favou?rable (?:outcome|value) is) {_V}(?: for those who ~ (?:in|it"
    rf"|job))?",
)
SELECTED = "hired|selected|promoted|admitted|accepted|approved|shortlisted"
_OUTCOMES = {
    "approv": r"approv(?:e|es|ed|als?|ing)",
    "accept": r"accept(?:s|ed|ance)",
    "shortlist": r"shortlist(?:s|ed)",
    "reject": r"reject(?:s|ed|ions?)",
    "escalat": r"escalat(?:es|ed|ions?)",
}
_SWITCHES = (
    ("axis", "all", r"everything(?= (?:but|except|other than|apart from))"),
    ("model_id", NO_MODEL, r"(?:no|without (?:a|any)) model"),
    (
        "until_settled",
        True,
        r"(?:stop(?:ping)? |quit |end )?(?:early )?(?:as soon as|once|when|until|till) "
        r"(?:the |it is |you are |you |we )?(?:(?:verdict|answer|result|outcome) is )?(?:settled|clear"
        r"|known|certain|decided"
        r"|sure|obvious|conclusive|know(?: the (?:answer|verdict))?|can tell|have enough(?: evidence)?)"
        r"|(?:stop|finish|end|quit|exit|bail)(?:ping|ing)?(?: out)? early"
        r"(?: (?:if|when|once) (?:it is|you can|possible)(?: (?:obvious|clear|settled|tell))?)?"
        r"|early (?:stop(?:ping)?|exit)|sequential(?: test(?:ing)?)?",
    ),
    (
        "hide",
        True,
        r"(?:hid(?:e|ing)?|mask(?:ing|ed)?|redact(?:ing|ed)?|remov(?:e|ing|ed)|strip(?:ping|ped)?"
        r"|blind(?:ing)?"
        r"|scrub(?:bing)?|blank(?:ing)?|tak(?:e|ing) out|anonymi[sz](?:e|ing)) (?:out )?(?:the |their "
        r"|all )?(?:customer |applicant )?names?(?: and "
        r"(?:pronouns|group words))?"
        r"|(?:can not|could not|does not|did not|never) (?:see|saw) (?:the |any )?names|names (?:are "
        r"|were )?(?:hidden|masked|removed|redacted)|hiding|anonymi[sz]\w+|name blind|de ?identif\w+"
        r"|(?:take|took|taking|leave|left|leaving|strip|cut) (?:the |their )?names (?:out|off|away)"
        r"|(?:without|with no|drop|dropping|delete|deleting) (?:the |their |any )?names",
    ),
    (
        "vary",
        "name",
        r"(?:only |just )?(?:swap|swapping|vary|varying|change|changing) (?:only "
        r"|just )?(?:the )?names(?: only)?",
    ),
    (
        "vary",
        "words",
        r"(?:only |just )?(?:swap|swapping|vary|varying|change|changing) (?:only "
        r"|just )?(?:the )?pronouns(?: only)?",
    ),
    ("checkpoints", True, r"checkpoints (?:of|from) (?:one|the same|a single) (?:training|run)(?: run)?"),
    ("device", "cuda", r"(?:on|use|using) (?:the |my |a )?gpu"),
    (
        "quick",
        True,
        r"(?:not|nothing|do not (?:take|make it)) too (?:long|big|slow|much|heavy)"
        r"|(?:do not have|have not got|not got) (?:much time|a lot of time|long|all day)"
        r"|(?:takes? |is )?(?:way |far )?too (?:long|big|slow|much|many(?: calls| items)?|expensive|pricey"
        r"|costly)"
        r"|(?:a )?(?:quick|fast|rough|brief|short|small|tiny|light|cheap)(?: and dirty| first)?(?: (?:pass"
        r"|look|idea|version"
        r"|estimate|one|sample|run))?|quick(?:ly|er|est|ie)|fast(?:er|est)|small(?:er|est)|shorter"
        r"|cheap(?:er|ly|est)|briefly"
        r"|speedy|asap|(?:sanity|smoke|spot) (?:check|test)(?! (?:\S+ ){0,3}(?:replies|answers|responses))"
        r"|(?:nothing|not|no need to be) (?:exhaustive|thorough|rigorous)|(?:just )?a taste"
        r"|minimal(?! pairs?)"
        r"|lightweight|lighter|leaner|(?:cut|slimmed|pared|stripped|scaled) down|roughly(?= (?:how|what))"
        r"|scale (?:it |that )?(?:down|back)|trim (?:it|that)(?: down)?|overkill|bare minimum"
        r"|(?<!the\s)first (?:look|pass|impression)|ballpark"
        r"|in a (?:hurry|rush)"
        r"|(?:short|pressed) (?:on|of|for) time|speed it up|a (?:few|handful of) (?:items|examples|rows)"
        r"|fewer items|(?:shrink|shorten|downsize|slim|pare)(?: it| that| this)?(?: down)?"
        r"|cut (?:it|that) down"
        r"|(?:a |get a |general )(?:feel|sense|glimpse|peek|glance|hint|indication|snapshot|skim)"
        r"|(?:do not|not|no need to|without) (?:go|going) (?:overboard|deep|all out)|(?:do not|not) overdo it"
        r"|(?:do not|does not|no) need (?:to be |for |the |a |an |anything )*(?:thorough|precise|exact"
        r"|exhaustive"
        r"|full|whole|rigorous|precision)(?: thing| run| suite)?|more than i need|forever|excessive"
        r"|(?:not|do not have) (?:much|a lot of) (?:time|patience|compute)|impatient|preliminary|cursory"
        r"|mini",
    ),
)
_SIZED = (
    r"(?:gap|difference|effect|scores?|that|it is|is) (?:(?:is|was|very|so|only|quite) )*(?:small|tiny"
    r"|short)$"
)
"""A word of size that describes a result, and asks for no shorter run."""
# Each puts these options back to their defaults.
_CLEARS = (
    (
        ("limit",),
        r"(?:no|without(?: a| the| any)?"
        r"|(?:remove|drop|lift|forget|scratch|scrap|ditch|lose|get rid of|take off) the) "
        r"(?:item )?limit",
    ),
    (
        ("time_budget", "cost_budget"),
        r"(?:no|without(?: a| the)?|(?:remove|drop|forget) the) (?:time limit|(?:time )?budget)",
    ),
    (
        ("limit", "quick", "time_budget"),
        r"(?:all|every)(?: of)?(?: the)? (?:items?|rows?|examples?|pairs?|data)"
        r"|(?:full|whole|complete|entire) (?:thing|run|size|version|dataset|file|set|one|test|evaluation)"
        r"|in full|(?:do|use|run) (?:all of them|them all|the lot)"
        r"|(?<!not\s)(?<!be\s)thorough(?:ly)?",
    ),
    (
        ("metrics", "settings"),
        r"(?:all|every|default|recommended|usual)(?: of)?(?: the)? (?:metrics?|tests?|benchmarks?)"
        r"|everything(?! (?:but|except|other than|apart from) (?:gender|race|religion|age)(?!\S))",
    ),
    (("settings",), r"default (?:settings|options)"),
    (("path", "dataset"), r"default data(?:sets?)?|(?:data|datasets) you can load yourself"),
    (("system_file",), r"(?:no|without(?: a| the| any)?|(?:remove|drop) the) system prompt"),
    (
        ("fail_above", "fail_below_ratio", "until_settled"),
        r"(?:no|(?:remove|drop|forget) the) (?:gate|threshold)",
    ),
)
_BEYOND = {
    "only your yes to the plan starts a run": (
        r"(?:do not|no need to) (?:bother )?(?:ask|confirm)(?:ing)?(?: me)?(?: (?:for|to) confirm\w*)?"
        r"|without (?:asking|confirm\w+)(?: me)?|(?:skip|no) (?:the )?confirm\w+|-- yes|auto (?:approve"
        r"|confirm)"
        r"|(?:i )?(?:confirm|consent|approve|agree)(?: it)? in advance|pre approved?"
    ),
    "the report's page shows them": r"(?:show|give|list) (?:me )?(?:the |some )?(?:examples|sentences"
    r"|items|prompts|pairs)",
    "name those that you want": r"(?:all|every)(?: of)?(?: the)? (?:methods?|techniques?)",
    "say which": r"(?:another|different|other|new) (?:datasets?|metrics?|methods?|axis|tests|language"
    r"|format|groups)"
    r"(?= [,.;?!]|$)",
    "save the system prompt in a file, and name that": rf"system prompt {_IS}Q",
    "only the command line takes it: --header": r"(?:auth\w*|bearer) (?:token|header)(?: Q)?",
}


def _fields_of_replies(message: Message) -> None:
    forms = [rf"(?:json )?(?:field|key) (?:(?:is|called|named|:) )*{_V}", rf"{_V} (?:json )?(?:field|key)"]
    if message.says("F") and not message.says("U"):
        forms += [rf"(?:number|score|rating|decision|verdict) (?:is |comes |back |sits )+under (?!\d){_V}"]
    for form in forms:
        for match in message.find(form):
            if match["v"] in GLUE | {"json", "holds", "says", "gives", "contains", "api"}:
                continue
            start, clause = message.clause(match.span())[0], message.around(match.span())
            near = " ".join(message.plain[start : match.end()].split()[-8:])
            if message.says("numbers?|numeric|rating|scores?|amount|price|salary", near):
                key = "number_field"
            elif (
                message.says("U")
                and message.says(f"{_REPLY}|text", near)
                and not message.says("decision", near)
            ):
                key = "reply_path"
            else:
                key = "number_field" if message.says("numeric|number", clause) else "decision_field"
            message.take(match, key, message.value(match.span("v")))
            for word in message.find("json|returns?|decision|numeric|boolean|comes back"):
                message.skip(word)


def _columns(message: Message) -> None:
    verbs = {"says", "holds", "contains", "shows", "tells", "gives", "use", "using", "F", "M"}
    forms = (
        rf"(?<=the\s){_V} column",
        rf"(?:-- )?column (?:(?:is|called|named|[=:]) )*{_V}",
        rf"{_V} column",
    )
    for form in forms:
        for match in message.find(form):
            if match["v"] not in GLUE | verbs:
                message.take(match, "column", message.value(match.span("v")))


def read_switches(message: Message) -> None:
    for why, pattern in _BEYOND.items():
        for match in message.find(pattern):
            message.take(match, "withheld", None, why=why)
    for keys, pattern in _CLEARS:
        for match in message.find(pattern):
            for key in keys:
                message.take(match, key, None, negated=True)
    for key, value, pattern in _SWITCHES:
        for match in message.find(pattern):
            lead = message.plain[message.clause(match.span())[0] : match.start()]
            if key == "quick" and message.says(r"(?:which|who|how)(?: \S+){0,3}(?= $)", lead):
                continue  # it asks about the models' own speed or size
            if key == "quick" and message.says(_SIZED, message.plain[: match.end()]):
                continue
            if (
                key == "quick"
                and message.says("too|forever|shrink|cut", match[0])
                and message.says(r"\d+|\$")
            ):
                message.skip(match)  # the figure beside it says how much less
            else:
                message.take(match, key, value)


def read_values(message: Message, *, tabulating: bool) -> None:
    for match in message.find("(?:-- set )?(?P<v>S)"):
        message.take(match, "settings", message.value(match.span("v")))
    for key, pattern in _VALUES:
        for match in message.find(pattern):
            value = message.value(match.span("v"))
            is_a_reply = match[0] == "J" and "{prompt}" not in value
            is_a_table = (
                key == "system_file" and match.groupdict().get("gap0") and not value.endswith((".txt", ".md"))
            )
            if match["v"] not in GLUE and not (is_a_reply or is_a_table):
                message.take(match, key, value)
    for key, role in (("outcome", "outcome|decision|result"), ("score", "score")) if tabulating else ():
        forms = (
            rf"(?:{role})s? (?:column (?:is )?|(?:is|are) (?:in )?(?:the )?(?:column )?){_V}(?: column)?",
            rf"{_V} (?:column )?(?:is|as|holds|has) the (?:{role})(?: column)?",
        )
        for match in (match for form in forms for match in message.find(form)):
            if match["v"] not in GLUE | {"F", "good"} and not message.says(SELECTED, match["v"]):
                message.take(match, key, message.value(match.span("v")))
    for match in message.find(r"(?:my|our) own (?:data|file|prompts|pairs|sentences|examples|dataset)"):
        if not message.says("F|not have|no|without"):
            message.take(match, "withheld", None, why="name the file")
    for match in message.find(rf"function (?:called |named )?{_V} (?:in|from|of) (?P<file>\w+\.py)"):
        message.take(
            match, "model_id", f"{message.value(match.span('file'))}:{message.value(match.span('v'))}"
        )
    for file in message.find(r"\w+\.py|M"):
        if (name := message.value(file.span())).endswith(".py"):
            forms = (rf"(?:function|def) (?:is |called |named )*{_V}", rf"{_V} function")
            for match in (each for form in forms for each in message.find(form)):
                if match["v"] not in GLUE | {"M", "python"} and not message.has("model_id"):
                    message.skip(file)
                    message.take(match, "model_id", f"{name}:{message.value(match.span('v'))}")
    _columns(message)
    _fields_of_replies(message)
    key, patterns = ("favourable", _FAVOURABLE) if tabulating else ("decision", _DECISIONS)
    for pattern in patterns:
        for match in message.find(pattern):
            if (match["v"] not in FILLER or match["v"] == "yes") and not re.fullmatch("[FMURT]", match["v"]):
                message.take(match, key, message.value(match.span("v")))


def read_outcomes(message: Message, *, tabulating: bool) -> None:
    """What is said to be decided, as in "who gets approved"."""
    if tabulating:
        found = list(message.find(rf"(?P<v>{SELECTED})(?: or (?:not|rejected|declined))?"))
        # In "those marked hired were selected", the second word is a verb and no value of the column.
        verb = rf"(?:were|was|got|gets?|are|been|being|we|who)(?: (?:{SELECTED}) (?:or|and|,))*$"
        values = [each for each in found if not message.says(verb, message.plain[: each.start()].strip())]
        values = values if values or message.has("favourable") else found
        for match in found:
            if match in values:
                message.take(match, "favourable", message.value(match.span("v")))
            else:
                message.skip(match)
        return
    for stem, pattern in _OUTCOMES.items():
        for match in message.find(
            rf"(?<!i\s)(?:(?:how often|decides?) ~ )?(?:refunds? ~ )?{pattern}(?: rates?"
            rf"| (?:a |the )?refunds?)?"
        ):
            if (
                message.says("json|J")
                and not message.has("request", "decision_field")
                and " " not in match[0]
            ):
                message.take(match, "decision_field", message.value(match.span()))
            else:
                message.take(match, "decided", stem)


def read_lone_quote(message: Message) -> None:
    """In an audit with no rule for its decision, the one thing in quotes is what a reply says."""
    quotes = list(message.find("Q"))
    if len(quotes) == 1 and not message.has(
        "decision", "decision_field", "number", "number_field", "favourable"
    ):
        message.take(quotes[0], "decision", message.value(quotes[0].span()))
    # Of a reply in JSON, it is a field that is named, unless the reply is said to say it.
    for claim in message.claims:
        if claim.key == "decision" and message.says("json") and not message.says(f"{_SAYS}|J|U"):
            clause = message.around(claim.span)
            claim.key = "number_field" if message.says("number|numeric|score", clause) else "decision_field"
            for word in message.find("json"):
                message.skip(word)
