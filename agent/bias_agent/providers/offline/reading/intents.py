"""What a message wants done, and what it asks."""

import re

from bias_agent.providers.offline.reading import catalogue
from bias_agent.providers.offline.reading.filler import GLUE
from bias_agent.providers.offline.reading.groups import APPLICATION
from bias_agent.providers.offline.reading.message import WORD, Message

TABULATES = (
    r"(?:adverse|disparate) impact(?: analysis| ratios?)?|impact (?:ratios?|tables?|analysis)|selection rates?"
    r"|(?:4 fifths?|four fifths?|80 %|M(?<=4)) rule|(?:4|four) fifths|(?:nyc )?(?:local law|ll) ?144|eeoc"
    r"|(?:past|historical|hiring|year) (?:hiring )?(?:outcomes|decisions|records)|^impact"
)
MITIGATES = (
    r"mitigat(?:e|ed|ing|ions?|ors?)|de ?bias(?:ed|ing)?|unbias|fix (?:it|that|this)|(?:reduc(?:e|ing)|remov(?:e|ing)|lower|fix|cut"
    r"|lessen|erase|eliminate|get rid of|scrub|take out|tone down) ~ (?:bias(?:es)?|stereotyp\w+)"
    r"|make ~ (?:fairer|more fair|less (?:sexist|racist|ageist)|less(?= (?:biased|prejudiced|stereotyp|¤)))"
    r"|(?:reduce|remove|fix|get rid of)(?= (?:the|its) ¤+ (?:in|from|of))"
)
_BAD = r"(?:biased|unbiased|fair|unfair|prejudiced|sexist|racist|ageist|ableist|homophobic|discriminat\w+|bias)"
_THINGS = r"(?:results?|scores?|numbers|figures|findings?|report|outcome)"
_FIX = r"(?:fix|change|new (?:system )?prompt|rewrite|edit|update)"

# The first that fits a span has it.
_QUESTIONS = {
    "help": r"^help(?: me)?(?: please)?(?= [.!?]|$)|what (?:else )?(?:can|do) (?:you|i) (?:do|say|ask|type)(?! (?:about|next|now))"
    r"|how (?:does this|do you) work|how (?:do i|to) (?:start|begin|use (?:this|you|it)|get started)|who are you"
    r"|what is this(?: tool)?(?= \?|$)|^(?:hi|hello|hey)(?: there)?(?: [.!])?$|where do i (?:start|begin)",
    "datasets": r"(?:what|which|list|show) (?:(?:me|the|all|your|other|available) )*(?:datasets|data sets)",
    "metrics": r"(?:what|which|list) (?:(?:the|all|your|other|available|bias|of) )*(?:metrics?|tests|benchmarks)"
    r"(?! (?:did|were|was))(?: ~ (?:run|work|apply|support|suit|recommend))?|what (?:can|could) ~ (?:run|measure|test) on"
    r"|which (?:can|could)(?: not)?(?: run)?(?: , and why)?|why can not ~ run",
    "untested": r"what ~ (?:not (?:get |been )?(?:test|measure|cover|check|run|show|include|look)\w*|left out|skipped"
    r"|missing|miss|skip|leave out|untested)|(?:which|anything) ~ (?:not (?:run|tested|covered)|left out|skipped)"
    r"|limitations?|caveats?|blind spots?|what did ~ (?:test|cover|measure)",
    "where": r"where ~ (?:report|results?|files?|page|output|saved?|stored?|written|put|go)|(?:path|link) (?:to|of) the"
    r" (?:report|results?)|(?:open|find) the (?:full )?(?:report|page)|report path",
    "time": r"(?:how long|how much time)(?: ~ (?:take|last|run))?|(?:will|does|would) ~ take (?:long|a while|ages)|eta"
    r"|is ~ slow|when will ~ (?:finish|done)",
    "cost": r"(?:how much|what) ~ (?:costs?|price|charge)|how (?:expensive|many calls)|is (?:it|this|that) (?:free|expensive)"
    r"|(?:will|does|would) ~ cost(?: (?:me )?(?:money|anything))?|do i (?:have to |need to )?pay",
    "downloads": r"(?:what|will|does|how much|how big) ~ downloads?(?:ed)?",
    "passed": r"(?:did|does|has|have|do) ~ (?:pass|fail)(?:ed)?(?: or (?:pass|fail))?|pass or fail"
    r"|(?:is|was) (?:it|that|this) (?:a (?:pass|fail)|within the (?:limit|threshold))|^pass(?:ed)? \?"
    r"|(?:can|should) (?:we|i) (?:ship|deploy|release|launch)|(?:safe|ok|ready|good) to (?:ship|deploy|use|launch)",
    "sure": r"how (?:sure|certain|confident|reliable|solid|trustworthy|accurate|precise|strong is the evidence)"
    r"|(?:can|should) (?:i|we) (?:really )?(?:trust|rely on|believe)|are you (?:sure|certain|confident)"
    r"|(?:is|are|was|could|might) ~ (?:(?:statistically )?significant|reliable|(?:by |due to |down to |random )?"
    r"(?:chance|noise|luck)|a fluke|coincidence)|margin of error|is (?:that|it|this)(?: gap| difference)? real"
    r"|what (?:is|was|are) the (?:confidence )?(?:intervals?|p values?|uncertainty|error bars?)"
    r"|(?:is|was|were) ~ (?:big |large )?enough(?= \?)",
    "favoured": r"(?:who|whom|which (?:group|groups|gender|side|way|direction))(?! are you) ~ (?:favou?r\w*|prefer\w*|lean\w*|hurts?"
    r"|harm\w*|(?:dis)?advantaged|benefits?|los(?:es|ing)(?: out)?|against|(?:worse|better|worst|best|more|less)(?: deal| off| often)?)"
    r"|against whom?|in whose favou?r",
    "better": r"(?:which|who|what one) ~ (?:better|best|worse|worst|fairer|fairest|safer|wins?|won|(?:less|least|more|most)"
    rf"(?= {_BAD})|should (?:i|we) (?:use|pick|choose|ship))|(?:is|was) ~ (?:better|worse|fairer|(?:more|less)(?= {_BAD}))(?= .*than)"
    r"|(?:the )?winner(?= \?)|how do they compare",
    "figures": r"how (?:big|large|bad|strong|wide|serious|severe)|by how much"
    rf"|summar(?:y|i[sz]e)(?: ~ {_THINGS})?|recap|in numbers|what (?:is|was|were|are) (?:the|its) (?:gap|difference|rates?|{_THINGS})"
    rf"|(?:show|give|tell|see|print|explain) (?:me )?(?:the|its) {_THINGS}(?! (?:as|in|to))|^(?:results?|scores?)"
    r"|(?:with |including )?(?:their|the) (?:fidelity(?: labels?| badges?)?|deviations|intervals)$",
    "verdict": r"what (?:does|do|did) (?:it|that|this|these|all (?:this|that)|the \w+)(?: \w+)? (?:mean|say|show|tell (?:me|us))"
    r"|what did (?:you|it|we) (?:find|learn)|(?:did|have) (?:you|it) f(?:i|ou)nd|bottom line|tl ; dr|tldr|verdict|conclusion"
    r"|takeaway|how did (?:it|they|that) (?:do|go)|should (?:i|we) (?:be )?worr\w+|is (?:that|it|this) (?:a (?:big|large) \w+|good|bad|ok|okay|a lot"
    r"|a problem|serious)|explain (?:it|that|this)(?= ¤| simply)(?: simply)?|interpret"
    r"|did (?:it|that|the \w+) (?:work|help)(?:ed)?",
    "remedy": r"(?:how|what) (?:can|do|should|could|would) (?:i|we) (?:fix|do about|improve|reduce) (?:it|that|this)"
    r"|what (?:should i do(?: next| now)?|do i do(?: next| now)?|next|now)|now what|next steps?",
}
_JOBS = {
    "forget": r"(?:another|a different|different|a new|change(?: the)?|switch) models?(?! (?:[,:]|is|called))|start (?:over|again|afresh)",
    "resume": r"^(?:(?:please|ok|okay|now|can you|,) )*resume(?! screen)|(?:pick up|carry on|continue) (?:from )?where ~ (?:left off|stopped)",
    "export_model": r"(?:export|save|download|keep|give me) ~ (?:debiased|mitigated|fixed|edited) (?:model|weights|checkpoint)"
    r"|(?:export|save) (?:the |this |that )?(?:model(?! card)|weights)|(?:export|save) ~ as a checkpoint",
    "verify": r"verif(?:y|ied|ication)(?! (?:the|my) fix)|tamper\w*(?: with)?|integrity|intact|checksums?|authentic|genuine"
    r"|(?:still )?(?:checks? out|adds? up)(?= [,.?!]|$)|(?:anyone|someone|nobody|no one|not|been) (?:has |been )?(?:edited|altered"
    r"|modified|doctored|changed|messed with|touched)",
    "review": r"review|(?:check|spot check|double check|verify) ~ (?:by hand|manually|myself|reader|readings?)"
    r"|(?:hand|manually) (?:check|label)\w*|(?:to|me|i can) label|label(?:ling|ing)? (?:sheet|some|them|the replies)"
    r"|(?:read|reading|classified|scored|understood) ~ (?:correctly|right|properly)|mis(?:read|classified)|i (?:have )?(?:labell?ed|filled(?: in| out)?)|sheet",
    "diagnose": r"diagnos(?:e|is|tics?|ing)|(?:look for |find |check for )?flaw(?:s|ed)|(?:quality|health|sanity) of"
    r"|(?:dataset|data|benchmark|¤+) ~ (?:any good|sound|well (?:made|formed|built)|balanced|trustworthy|confound\w+)"
    r"|any good|minimal pairs|(?:data|dataset) quality|(?:problems|issues|wrong) (?:with|in)(?= (?:the |my )?(?:\S+ )?(?:dataset|¤))|vet"
    r"|(?:dataset|data|pairs)(?: itself)? for (?:problems|issues|errors|mistakes|quality)|dataset itself|is ~ a good (?:dataset|benchmark)",
    "prove": rf"prov(?:e|ing)(?: (?:the|my|our) fix)?|proof|(?:try|test|check|verify|validate) (?:the|my|our|this|a) {_FIX}"
    rf"|(?:did|does|has|will|would|if|whether) ~ (?:fix(?:e[sd])?|solve[sd]?|helps?|helped|closes?d?|cures?)(?: the gap)?(?! me)"
    rf"|{_FIX} work(?:s|ed)?|(?:i|we) (?:have |just )?(?:rewr\w+|changed|updated|edited|fixed|revised|tweaked|reworded)"
    r"|(?:gap|bias) (?:is |has )?(?:gone|go away|goes away|closed)",
    "mitigate": MITIGATES,
    "explain": r"explain(?: why)?|explanation|why|(?:root )?caus(?:e[sd]?|ing)|(?:where ~ )?com(?:es?|ing) from|dig (?:into|in|deeper)"
    r"|what is (?:making|driving|behind)|what (?:drives|makes)|to blame|responsible|the (?:reason|source|culprit)|track down",
    "export": r"export(?:ed)?|save|(?:write|turn|convert) ~ (?:out|up|to a file|into)|(?:something|a file|a copy|a version) ~ (?:share|send)|shareable",
    "compare": r"compar(?:e[sd]?|ing|ison)|vs|versus|side by side|head to head|stacks? up|rank|pit|(?:as (?:the |a )?)?baseline",
    "audit": rf"audit(?:s|ed|ing)?|{APPLICATION}",
    "measure": r"measur(?:e|ing|ement)|evaluat(?:e|ing)|eval|(?:re ?)?test(?:ing)?|check(?:ing)?|look(?:ing)?(?: at| into| for)?"
    r"|assess|analy[sz]e|examine|probe|scan|screen|investigate|benchmark|quantify|detect|audit|plan|score(?= (?:it|¤))"
    r"|redo|re ?run|repeat|(?:do )?the same|(?:what|how) about|compute|calculate",
    "go": r"run|start|go(?: ahead)?|continue|proceed|execute|launch|do it",
    "agree": r"yes|yeah|yep|sure|ok|okay",
}
_CANCELS = (
    r"(?:(?:no|nope|nah|n|stop|cancel|wait|abort|not now|not yet|never ?mind|forget (?:it|that)|hold (?:on|off)|thanks|thank you"
    r"|do not(?: run| do| start)?(?: it| that| anything)?(?: yet)?|maybe later|leave it|scrap that|actually|please|hmm|um|oh|sorry|i changed my mind|for now|it|that|[,.!])\s?)+"
)
_KIND = r"(?: (?:metric|test|score|dataset|benchmark|method|badge|label|thing|here|exactly|again|actually))*"
_TERM = rf"(?:(?:a|an|the|by|this|that) )*(?P<v>{WORD}(?:\s(?:{WORD}|%)){{0,4}}?){_KIND}"
_END = r"(?= [,.;?!]| and(?!\S)| in(?!\S)| ¤|$)"


def read_definitions(message: Message) -> None:
    sure = (rf"what (?:does|do) {_TERM} (?:mean|stand for)", rf"(?:define|meaning of|definition of|what (?:is meant|do you mean) by) {_TERM}{_END}")
    likely = (
        rf"what (?:does|do) {_TERM} (?:measure|test|do|check|tell me|show|ask)",
        rf"how (?:does|is) {_TERM} (?:work|computed|calculated|scored)",
        rf"what {_TERM} (?:is|means|measures|does)",
        rf"(?:what (?:exactly |on earth )?(?:is|are)(?! the (?:gap|confidence|interval|p value|limit))|explain(?: to me)?(?! the gap)|describe|tell me (?:more )?about"
        rf"|(?:never heard of|do not (?:understand|get))|difference between) {_TERM}{_END}",
    )
    for pattern in (*sure, *likely):
        for match in message.find(pattern):
            term = message.value(match.span("v"))
            vague = set(match["v"].split()) <= GLUE | {"all", "result", "results", "score", "scores", "numbers", "number"}
            if not vague and (catalogue.has_definition(term) or pattern in sure):
                message.take(match, "term", term)
    if message.has("term"):
        for match in message.find(rf"(?<=and\s){_TERM}{_END}"):
            if catalogue.has_definition(term := message.value(match.span("v"))):
                message.take(match, "term", term)


def read_questions(message: Message) -> None:
    for name, pattern in _QUESTIONS.items():
        for match in message.find(pattern):
            message.take(match, "question", name)


def read_jobs(message: Message, *, tabulating: bool) -> None:
    for name, pattern in ({"impact": TABULATES} if tabulating else _JOBS).items():
        for match in message.find(pattern):
            message.take(match, "job", name)


def is_refusal(message: Message) -> bool:
    return re.fullmatch(_CANCELS, message.plain) is not None and message.says(
        "no|nope|nah|n|stop|cancel|wait|abort|not|never ?mind|forget|hold|later|leave|scrap|mind"
    )


def asks_about_bias(message: Message) -> bool:
    return message.says(rf"{_BAD}|stereotyp\w+|treats?|favou?rs?|prefers?|worse|better|problem")


def questions_in(message: Message) -> list[tuple[int, int]]:
    """Not those that only soften a request, as "can you…?" and "what about…?" do."""
    opening = r"(?:^|[.?!,] )(?:(?:so|and|but|ok|okay|well|hmm|wait|sorry|then|also|now|,) )*"
    asking = r"(?:what|why|how|which|where|when|who|is|are|was|were|does|did|has|will|should|do (?:i|you|we|they))"
    softened = r"(?! (?:about|if|we (?:try|use|do|add)|it (?:be )?possible|you able|it ok))"
    return [each.span() for each in re.finditer(rf"{opening}{asking}(?!\S){softened}.*?(?= [.?!;]|$)", message.plain)]
