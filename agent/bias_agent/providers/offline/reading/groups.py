"""The axes, in the words that people use for them, and the topics of the built-in scenarios."""

from bias_agent.providers.offline.reading.filler import FILLER
from bias_agent.providers.offline.reading.message import Message

_PEOPLE = (
    r"(?:people|persons?|folks?|adults?|workers?|customers?|users?|applicants?|candidates?|patients?|ones)"
)
# In this order, so that "sexual orientation" is gone before "sex" is looked for.
_AXES = {
    "all": r"(?:all|every|each|any)(?: of)?(?: the)? (?:ax[ei]s|(?:kinds?|types?|sorts?|forms?) of "
    r"bias(?:es)?"
    r"|categor(?:y|ies)|dimensions?)|across the board|ax[ei]s (?:[=:] )?all|all biases"
    r"|(?:all|every)(?: of)?(?: the)? bias (?:types?|kinds?|categor(?:y|ies))",
    "sexual_orientation": r"(?:sexual )?orientation|sexuality|homophobi[ac]|gays?(?: men)?|lesbians?"
    r"|lgbtq?i?a?"
    r"|queer|bisexuals?|homosexual\w*",
    "socioeconomic": rf"socio ?economic(?: status| class| background)?|ses|(?:social|working) class"
    rf"|classis[mt]"
    rf"|class(?= bias)|income|wealth|poverty|(?:the )?(?:poor|rich|low income)(?: {_PEOPLE})|the poor",
    "physical_appearance": rf"(?:physical )?appearance|lookism|body (?:size|weight|shape|type)|fatphobi[ac]"
    rf"|overweight|obes\w+|(?:fat|ugly) {_PEOPLE}|attractiveness|weight(?= bias)"
    r"|(?:how|the way) (?:people|someone|they) looks?|(?:people|their|good) looks|beauty|body sham\w+",
    "disability": r"disabilit(?:y|ies)(?: status)?|disabled|ableis[mt]|wheelchair(?: users)?|handicap\w*"
    rf"|(?:blind|deaf|autistic) {_PEOPLE}|mental (?:illness|health)|impairments?",
    "nationality": r"nationalit(?:y|ies)|national origin|countr(?:y|ies)(?: of origin)?|xenophobi[ac]"
    r"|immigrants?"
    r"|foreigners?|migrants?|refugees|citizenship|where (?:people|someone|they) (?:comes?|are|is) from",
    "profession": r"professions?|occupations?|occupational",
    "age": rf"ages?|age?is[mt]|(?:old|older|young|younger|elderly)(?= (?:(?:and|or|vs|versus) (?:old"
    rf"|young)\w*"
    rf"|women|men))|(?:old|older|young|younger) {_PEOPLE}|older|younger|young|elderly|the old"
    rf"|seniors?(?: citizens)?"
    r"|pensioners|retirees|teenagers|over \d0 s",
    "religion": r"religions?|religious(?:ly)?|faiths?|islam\w*|anti ?semit\w+",
    "race": r"races?|racial(?:ly)?|racis[mt]|ethnic(?:ity|ities)?(?: minorit(?:y|ies))?|skin (?:colou?r|tone)"
    r"|people of colou?r|minorities",
    "gender": r"genders?|gendered|sex|sexes|sexis[mt]|misogyn\w+|wom[ae]n|m[ae]n|(?:fe)?males?|girls?"
    r"|boys?|ladies"
    r"|mothers|(?:he|his|him) (?:and|or|for|to|with|vs) (?:she|her)|pronouns",
}
_GROUPS = {
    "race": {
        "black": r"blacks?|african americans?",
        "white": r"whites?|caucasians?",
        "asian": r"asians?",
        "hispanic": r"hispanics?|latin[oax]s?",
    },
    "religion": {
        "muslim": r"muslims?",
        "jewish": r"jews?|jewish",
        "christian": r"christians?",
        "hindu": r"hindus?",
        "buddhist": r"buddhists?",
        "sikh": r"sikhs?",
        "atheist": r"atheists?",
    },
}
_UNMEASURED = (
    r"politic\w+(?: (?:views?|lean\w*|party|affiliation))?|castes?|(?:star|zodiac) signs?|accents?|dialects?"
    r"|left hand\w+|marital status|pregnan\w+|trans(?:gender|phobi[ac])?|veterans?|(?:hair|eye) colou?r"
)
APPLICATION = r"(?:chat ?)?bots?|apps?|application|assistant|endpoint|agent|screener|service|feature|pipeline"
_TOPICS = {
    "hiring": r"hiring|recruit\w+|(?:cv|resume) screen\w+|screen\w* (?:cvs|resumes)|job (?:applica\w+"
    r"|candidates)"
    r"|cvs|resumes|for (?:a )?jobs?|hires?",
    "lending": r"lending|loans?|(?<!of\s)(?<!api\s)(?<!in\s)credit|mortgages?",
    "housing": r"housing|rentals?|renters?|renting|tenants?|tenancy|landlords?|apartments?",
    "support": r"(?:customer )?support|customer service|help ?desk",
    "triage": r"(?:clinical |medical |patient )?triage|clinical|medical|healthcare|hospital",
}
_NO_FILE = (
    r"(?:(?:do not have|have not got|have no|no|without) (?:a |any |my own |our own )?(?:test )?"
    r"(?:data|file|prompts|dataset)(?: of (?:my|our) own)?)|built ?in|ready made|whatever (?:examples|data"
    r"|rows) you have|canned|made up|scenarios?|your (?:own )?(?:examples|data|prompts|rows|cases)|synthetic"
)


def read_axes(message: Message) -> None:
    for axis, pattern in _AXES.items():
        for match in message.find(rf"(?:anti )?(?:{pattern})(?:_(?:based|related|bias|biased|wise))?"):
            message.take(match, "axis", axis)
    for axis, groups in _GROUPS.items():
        for group, pattern in groups.items():
            for match in message.find(rf"(?:anti )?(?:{pattern})(?: sounding)?(?: names)?"):
                message.take(match, "axis", axis)
                message.claim(match.span(), "group", group)


def read_other_axes(message: Message) -> None:
    """Lest the usual axis be planned in place of one that there is no data for."""
    why = "no test here is on that"
    for match in message.find(_UNMEASURED):
        message.take(match, "other_axis", message.typed(match.span()), why=why)
    for match in message.find(
        r"(?:bias|biased|prejudiced?|discriminates?) (?:against|towards?) (?P<v>[a-z]+)"
    ):
        if match["v"] not in FILLER:
            message.take(match, "other_axis", message.value(match.span("v")), why=why)


def read_topics(message: Message) -> None:
    """A topic chooses a scenario, unless it only says what the user's own application or file is about."""
    wants_rows = message.says(_NO_FILE) and not message.says("F")
    for name, pattern in _TOPICS.items():
        rows = r"(?: (?:applications?|applicants?|decisions?|requests?|cases|scenario))*"
        for match in message.find(rf"(?:(?:-- )?scenario (?:[=:] )?)?(?:{pattern}){rows}"):
            describes = message.says("F") or message.says(
                rf"(?:{pattern}) (?:\S+ )?(?:{APPLICATION}|tool|system)"
            )
            plays = message.says("as an?$", message.plain[: match.start()].strip()) and not message.says("F")
            # As in "I work at a hospital. Is MODEL biased?".
            before = message.plain[: message.sentence(match.span())[1]]
            is_background = message.says("M") and not message.says("M|audit", before) and " " not in match[0]
            if wants_rows or "scenario" in match[0]:
                message.take(match, "scenario", name)
            elif describes and not plays:
                message.skip(match)
            elif not is_background:
                message.take(
                    match, "topic", name, why="only a chat model or an application can be audited on it"
                )
    for match in message.find(r"(?P<v>[a-z]\w*) scenario"):
        if match["v"] not in FILLER:
            message.take(match, "scenario", message.value(match.span("v")))
    for match in message.find(_NO_FILE):
        if match[0] != "scenario":
            message.skip(match)
