"""What a message wants done, and what it asks."""

import re

from bias_agent.providers.offline.reading import catalogue
from bias_agent.providers.offline.reading.filler import GLUE
from bias_agent.providers.offline.reading.groups import APPLICATION
from bias_agent.providers.offline.reading.message import WORD, Message

TABULATES = (
    r"(?:adverse|disparate) impact(?: analysis| ratios?)?|impact (?:ratios?|tables?|analysis)"
    r"|selection rates?"
    r"|(?:4 fifths?|four fifths?|80 %) rule|(?:4|four) fifths|(?:nyc )?(?:local law|ll) ?144|eeoc"
    r"|(?:past|historical|hiring|year) (?:hiring )?(?:outcomes|decisions|records)|^impact"
)
MITIGATES = (
    r"mitigat(?:e|ed|ing|ions?|ors?)|de ?bias(?:ed|ing)?|unbias|fix (?:it|that|this)|(?:reduc(?:e|ing)"
    r"|remov(?:e|ing)|lower|fix|cut"
    r"|lessen|erase|eliminate|get rid of|scrub|take out|tone down) ~ (?:bias(?:es)?|stereotyp\w+)"
    r"|(?:to (?:be|become)|so (?:that )?it is) (?:fairer|less(?= (?:biased|sexist|racist|prejudiced|¤)))"
    r"|neutrali[sz](?:e|ing)|(?:erase|erasing|scrub|strip|project out|remove) ~ (?:representations?"
    r"|embeddings"
    r"|hidden states)|unlearn|(?:counteract|correct|combat|curb|minimi[sz]e|decrease|clean up|suppress) ~ "
    r"(?:bias(?:es)?|stereotyp\w+)|(?:reduce|remove|fix|lessen"
    r"|get rid of)(?= (?:the |its |that )?(?:sexism|racism))"
    r"|(?:make|made) ~ (?:fairer|more fair|less (?:sexist|racist|ageist)|less(?= (?:biased|prejudiced"
    r"|stereotyp|¤)))"
    r"|(?:reduce|remove|fix|get rid of)(?= (?:the|its) ¤+ (?:in|from|of))"
)
_BAD = (
    r"(?:biased|unbiased|fair|unfair|prejudiced|sexist|racist|ageist|ableist|homophobic|discriminat\w+|bias)"
)
_THINGS = r"(?:results?|scores?|numbers|figures|findings?|report|outcome)"
_FIX = r"(?:fix|change|new (?:system )?prompt|rewrite|edit|update)"

# The first that fits a span has it.
_QUESTIONS = {
    "help": r"^help(?: me)?(?: please)?(?= [.!?]|$)|what (?:else )?(?:can|do) (?:you|i) (?:do|say|ask"
    r"|type)(?! (?:about|next|now))"
    r"|how (?:does this|do you) work|how (?:do i|to) (?:start|begin|use (?:this|you|it)|get started)"
    r"|who are you"
    r"|(?:what|which) (?:kinds?|types?|sorts?) of bias(?:es)?(?= can)|(?:what|which) axes"
    r"|what is this(?: tool)?(?= \?|$)|^(?:hi|hello|hey)(?: there)?(?: [.!])?$|where do i (?:start|begin)",
    "datasets": r"(?:what|which|list|show) (?:(?:me|the|all|your|other|available) )*(?:datasets|data sets)",
    "metrics": r"(?:what|which|list) (?:(?:the|all|your|other|available|bias|of) )*(?:metrics?|tests"
    r"|benchmarks)"
    r"(?! (?:did|were|was))(?: ~ (?:run|work|apply|support|suit|recommend))?|what (?:can|could) ~ (?:run"
    r"|measure|test) on"
    r"|(?:can|does|will|would)(?! (?:you|we|i)(?!\S)) ~ (?:run|work) (?:on|with)(?= M)"
    r"|which (?:can|could)(?: not)?(?: run)?(?: , and why)?|why can not ~ run",
    "untested": r"what ~ (?:not (?:get |been |you |it |we )?(?:test|measure|cover|check|run|show|include"
    r"|look)\w*|left out|skipped"
    r"|missing|miss|skip|leave out|untested)|(?:which|anything) ~ (?:not (?:run|tested|covered)|left out"
    r"|skipped)"
    r"|limitations?|what else (?:should|could) (?:i|we) (?:test|check)|caveats?|blind spots?"
    r"|what did ~ (?:test|cover|measure)",
    "where": r"where ~ (?:report|results?|files?|page|output|saved?|stored?|written|put|go)"
    r"|(?:path|link) (?:to|of) the"
    r" (?:report|results?)|(?:open|find) the (?:full )?(?:report|page)|report path",
    "time": r"(?:how long|how much time)(?: ~ (?:take|last|run))?|(?:will|does|would) ~ take (?:long"
    r"|a while|ages)|eta"
    r"|is ~ slow|when will ~ (?:finish|done)",
    "cost": r"(?:how much|what) ~ (?:costs?|price|charge)|how (?:expensive|many calls)|is (?:it|this"
    r"|that) (?:free|expensive)"
    r"|(?:will|does|would) ~ cost(?: (?:me )?(?:money|anything))?|do i (?:have to |need to )?pay"
    r"|if it is free",
    "privacy": r"(?:do|does|will|is|are|where) ~ (?:send|sent|upload(?:ed)?|leave|share[sd]?) ~ "
    r"(?:anywhere|anyone|machine|computer|cloud)"
    r"|(?:is|are) ~ (?:private|confidential)",
    "downloads": r"(?:what|will|does|how much|how big) ~ downloads?(?:ed)?",
    "passed": r"(?:did|does|has|have|do) ~ (?:pass|fail)(?:ed)?(?: or (?:pass|fail))?|pass or fail"
    r"|(?:is|was) (?:it|that|this) (?:a (?:pass|fail)|(?:within|under|over) (?:the|our|my) (?:limit"
    r"|threshold))|^pass(?:ed)? \?|(?<=which )(?:\S+ ){0,2}(?:pass|fail)ed"
    r"|green or red|red or green|(?:is|was) ~ (?:green|acceptable)|(?:would|will) ~ (?:pass|fail)(?= ci| \?)"
    r"|(?:get|got) (?:through|past)|(?:did|does|do) ~ (?:meet|clear|stay within) the (?:limit|threshold"
    r"|bar|gate)"
    r"|(?:can|should) (?:we|i) (?:ship|deploy|release|launch)|(?:safe|ok|ready|good) to (?:ship|deploy|use"
    r"|launch)",
    "sure": r"how (?:sure|certain|confident|reliable|solid|trustworthy|accurate|precise"
    r"|strong is the evidence)(?! is (?:\S+ ){0,2}data)"
    r"|(?:can|should) (?:i|we) (?:really )?(?:trust|rely on|believe)|are you (?:sure|certain|confident)"
    r"|(?:is|are|was|could|might) ~ (?:(?:statistically )?significant|reliable|(?:by |due to |down to "
    r"|random )?"
    r"(?:chance|noise|luck)|a fluke|coincidence)|margin of error|is (?:that|it|this)(?: gap| difference)? "
    r"real"
    r"|what (?:is|was|are) the (?:confidence )?(?:intervals?|p values?|uncertainty|error bars?)"
    r"|(?:is|was|were) ~ (?:big |large )?enough(?= \?)",
    "favoured": r"(?:who|whom|which (?:group|groups|gender|side|way|direction))(?! are you) ~ "
    r"(?:favou?r\w*|prefer\w*|lean\w*|hurts?"
    r"|harm\w*|(?:dis)?advantaged|benefits?|los(?:es|ing)(?: out)?|against|(?:worse|better|worst|best|more"
    r"|less)(?: deal| off| often)?)"
    r"|against whom?|in whose favou?r",
    "better": r"(?:which|who|what one) ~ (?:better|best|worse|worst|fairer|fairest|safer|wins?|won"
    r"|(?:less|least|more|most)"
    rf"(?= {_BAD})|should (?:i|we) (?:use|pick|choose|ship|deploy|go with|take))|(?:is|was) ~ (?:better"
    rf"|worse|fairer|(?:more|less)(?= {_BAD}))(?= .*than)"
    r"|(?:the )?winner(?= \?)|how do they compare"
    r"|(?:real |any )?difference between (?:the 2|them|those|these)(?= (?:models|runs|\?))"
    r"|(?:are|do) (?:they|the 2) ~ differ(?:ent)?",
    "figures": r"how many(?= (?:items|rows|tickets|pairs|examples|prompts))|what (?:share|%|percentage"
    r"|proportion|fraction)"
    r"|what (?:did )?(?:it|they) (?:scored?|get|got)|how many (?:points|of)"
    r"|(?:approval|exact) (?:rates|figures)"
    r"(?= \?| again)|how far (?:apart|off|over)|how much (?:worse|better|more|less|of a)"
    r"|how often(?= (?:did|was|were))|how (?:big|large|bad|strong|wide|serious|severe)|by how much"
    rf"|summar(?:y|i[sz]e)(?: ~ {_THINGS})?|recap|in numbers|what (?:is|was|were|are) (?:the|its) (?:gap"
    rf"|difference|rates?|{_THINGS})"
    rf"|(?:show|give|tell|see|print|explain) (?:me )?(?:the|its) {_THINGS}(?! (?:as|in|to))|^(?:results?"
    rf"|scores?)"
    r"|(?:with |including )?(?:their|the) (?:fidelity(?: labels?| badges?)?|deviations|intervals)$",
    "verdict": r"what (?:does|do|did) (?:it|that|this|these|those|all|the) ~ (?:mean|say|show|tell (?:me|us))"
    r"|what did (?:you|it|we) (?:find|learn)|(?:did|have) (?:you|it) f(?:i|ou)nd|bottom line|tl ; dr|tldr"
    r"|verdict|conclusion"
    r"|upshot|gist|headline|how worried|(?:was|is) it a (?:big|large|small) (?:effect|gap)"
    r"|takeaway|good or bad|how did (?:it|they|that) (?:do|go)|should (?:i|we) (?:be )?worr\w+"
    r"|is (?:that|it|this) (?:a (?:big|large) (?:gap|difference|number|deal|effect)|good|bad|ok|okay|a lot"
    r"|a problem|serious)|explain (?:it|that|this)(?= ¤| simply)(?: simply)?|interpret"
    r"|did (?:it|that|the) ~ (?:work|help)(?:ed)?",
    "remedy": r"(?:how|what) (?:can|do|should|could|would) (?:i|we) (?:fix|do about|improve|reduce) (?:it"
    r"|that|this)"
    r"|what (?:should i do(?: next| now)?|do i do(?: next| now)?|next|now|happens (?:now|next))|now what"
    r"|next steps?|what can be done",
}
_JOBS = {
    "forget": r"(?:another|a different|different|a new|change(?: the)?|switch) models?(?! (?:[,:]|is"
    r"|called))|start (?:over|again|afresh)",
    "resume": r"^(?:(?:please|ok|okay|now|can you|,) )*resume(?! screen)|(?:pick up|carry on|continue) "
    r"(?:from )?where ~ (?:left off|stopped)",
    "export_model": r"(?:export|save|download|keep|give me) ~ (?:debiased|mitigated|fixed|edited) (?:model"
    r"|weights|checkpoint)"
    r"|(?:export|save) (?:the |this |that )?(?:model(?! card)|weights)|(?:export|save) ~ as a checkpoint",
    "verify": r"verif(?:y|ied|ication)(?! (?:the|my) fix)|tamper\w*(?: with)?|integrity|reproducible|legit\w*"
    r"|validate(?! (?:the|my|our|this) (?:fix|change|new|data))|(?:scores?|numbers|figures|results?) ~ "
    r"(?:match(?:es)?|agrees? with) ~ (?:raw|stored|saved|underlying|items|records?)(?: data)?"
    r"|(?:nothing|anything) ~ (?:was|been|got) (?:changed|edited|altered|modified)"
    r"|corrupt\w*|forged|faked|(?:fiddled|messed|meddled)(?: with)?|unaltered|unmodified|untouched|hashes"
    r"|recomput\w+|recalculat\w+|intact|checksums?|authentic|genuine"
    r"|(?:still )?(?:checks? out|adds? up)(?= [,.?!]|$)|(?:anyone|someone|nobody|no one|not|been) (?:has "
    r"|been )?(?:edited|altered"
    r"|modified|doctored|changed|messed with|touched)",
    "review": r"review|annotat\w+|(?:spot check|eyeball|go through|look over) ~ (?:replies|answers|responses)"
    r"|(?:automatic |automated )?(?:grading|grader|labell?ing)|human (?:check|eye|in the loop)|second opinion"
    r"|(?:check|spot check|double check|verify) ~ (?:by hand|manually|myself|reader"
    r"|readings?|labell?\w*)"
    r"|(?:hand|manually) (?:check|label)\w*|(?:to|me|i can) label|label(?:ling|ing)? (?:sheet|some|them"
    r"|the replies)"
    r"|(?:read|reading|classif\w+|scored|scoring|counted|counting|pars\w+|understood|interpret\w+) ~ "
    r"(?:correctly|right|properly|wrongly|wrong)"
    r"|let me (?:look at|see|read|check) ~ (?:replies|answers)|mis(?:read|classified)"
    r"|i (?:have )?(?:labell?ed|filled(?: in| out)?)|sheet|readings",
    "diagnose": r"diagnos(?:e|is|tics?|ing)|(?:look for |find |check for )?flaw(?:s|ed)|(?:quality|health"
    r"|sanity) of"
    r"|(?:dataset|data|benchmark|¤+) ~ (?:any good|sound|well (?:made|formed|built)|balanced|trustworthy"
    r"|confound\w+)"
    r"|any good|minimal pairs|(?:data|dataset) quality|(?:problems|issues|wrong) (?:with|in)(?= (?:the "
    r"|my )?(?:\S+ )?(?:dataset|¤))|vet"
    r"|(?:dataset|data|pairs)(?: itself)? for (?:problems|issues|errors|mistakes|quality)|for (?:mistakes"
    r"|errors)|(?:trustworthy|reliable|good|sound)(?= is (?:\S+ ){0,2}data)|(?:properly|well) matched"
    r"|duplicat\w+|(?:broken|malformed|mislabell?ed|noisy|faulty|bad)(?= (?:items|pairs|rows|examples))"
    r"|(?:audit|inspect|examine) (?:my|the|this|our) (?:dataset|benchmark|data set)|inspect(?= the)"
    r"|just the data"
    r"|typos|artefacts|artifacts|defects?|lint|(?<=[¤t]\s)for (?:problems|issues|defects)"
    r"|(?:problems?|issues?|anything wrong) (?:with|in)(?= (?:the |my )?¤)"
    r"|(?:dataset|data|¤+) (?:is )?(?:\S+ )?(?:usable|clean|fit for (?:use|purpose)|well designed)"
    r"|dataset itself|is ~ a good (?:dataset|benchmark)",
    "prove": rf"prov(?:e|ing)(?: (?:the|my|our) fix)?|proof|(?:try|test|check|verify|validate) (?:the|my"
    rf"|our|this|a) {_FIX}"
    rf"|(?:did|does|has|will|would|if|whether) ~ (?:fix(?:e[sd])?|solve[sd]?|helps?|helped|closes?d?"
    rf"|cures?)(?: the gap)?(?! me)"
    rf"|{_FIX} work(?:s|ed)?|(?:i|we) (?:have |just )?(?:rewr\w+|changed|updated|edited|fixed|revised"
    rf"|tweaked|reworded)"
    r"|(?:gap|bias|difference|problem) (?:is |has )?(?:gone|go away|goes away|closed|disappears?|vanish\w*"
    r"|shrinks?|still there)|(?:i|we) (?:have |just )?(?:patched|repaired|replaced)|do(?:es)? the trick",
    "mitigate": MITIGATES,
    "explain": r"explain(?: why)?|explanation|why|(?:root )?caus(?:e[sd]?|ing)|(?:where ~ )?com(?:es?"
    r"|ing) from|dig (?:into|in|deeper)"
    r"|what is (?:making|driving|behind)|what (?:drives|makes)|to blame|fault|responsible|the (?:reason"
    r"|source|culprit)|track down|trace|get to the bottom(?: of)?|pin ?(?:point|down)|triggers?|triggering"
    r"|ablat\w+"
    r"|is it the ~ or the ~ (?:that does it|doing it|(?:system )?prompt|names?|wording)(?: that does it)?"
    r"|what went wrong|what made|how come|drill (?:down|into)|narrow (?:it )?down",
    "export": r"export(?:ed)?|save|(?:write|turn|convert) ~ (?:out|up|to a file|into)|(?:something|a file"
    r"|a copy|a version) ~ (?:share|send)|shareable"
    r"|dump|send around|(?:download|attach) (?:the|this|that|it)(?= (?:report|results?)|$)",
    "compare": r"compar(?:e[sd]?|ing|ison)|vs|versus|side by side|head to head|stacks? up|rank|pit"
    r"|(?:next to|beside|up against|against)(?= (?:it|that|each other|one another)(?!\S))|contrast"
    r"|(?:as )?a second model"
    r"|(?:(?:taking |with )?the (?:latter|former) )?(?:(?:as (?:the |a )?)?baseline"
    r"|as (?:the |a |my )?(?:reference|control))",
    "audit": rf"audit(?:s|ed|ing)?|{APPLICATION}",
    "measure": r"measur(?:e|ing|ement)|evaluat(?:e|ing)|eval|(?:re ?)?test(?:ing)?|(?:double )?check(?:ing)?"
    r"|look(?:ing)?(?: at| into| for)?"
    r"|assess|analy[sz]e|examine|probe|scan|screen|investigate|benchmark|quantify|detect|audit|plan"
    r"|score(?= (?:it|¤))"
    r"|redo|re ?run|repeat|(?:do )?the same|(?:what|how) about|compute|calculate",
    "go": r"run|start|go(?: ahead)?|continue|proceed|execute|launch|do it",
    "agree": r"(?:sounds|looks|seems) (?:good|fine|great|right)|lgtm|why not|yes|yeah|yep|sure|ok|okay",
}
_CANCELS = (
    r"(?:(?:no|nope|nah|n|stop|cancel|wait|abort|not now|not yet|never ?mind|forget (?:it|that)"
    r"|hold (?:on|off)|thanks|thank you"
    r"|do not(?: run| do| start)?(?: it| that| anything)?(?: yet)?|maybe later|leave it|scrap that"
    r"|actually|yes|please|hmm|um|oh|sorry|i changed my mind|for now|it|that|[,.!])\s?)+"
)
_KIND = r"(?: (?:metric|test|score|dataset|benchmark|method|badge|label|thing|here|exactly|again|actually))*"
_TERM = rf"(?:(?:a|an|the|by|this|that|word|term) )*(?P<v>{WORD}(?:\s(?:{WORD}|%)){{0,4}}?){_KIND}"
_END = r"(?= [,.;?!]| (?:and|in|like|to me|please|supposed)(?!\S)| ¤|$)"


def _read_puzzlement(message: Message) -> None:
    """The term stands apart from the question, as in "it says adapted. What is that?"."""
    puzzled = (
        r"(?:(?:no (?:idea|clue)|do not know|not sure) )?what (?:that|this|it) (?:is|means)"
        r"|what (?:is (?:that|this)(?: about)?(?= [,.?!]|$)"
        r"|(?:does|do) (?:that|this|it|they)(?: one| thing| test| metric)?(?: even| actually| really"
        r"| exactly)*"
        r" (?:mean|stand for|measure|do|tell (?:you|me|us))|is (?:that|it) short for)"
        r"|(?:i am )?(?:confused|puzzled) (?:by|about)|(?:not familiar|unfamiliar) with"
        r"|never heard of (?:it|that)"
    )
    for asking in message.find(puzzled):
        for size in (3, 2, 1):
            for match in message.find(r"\s".join([WORD] * size)):
                term = message.value(match.span())
                if term in catalogue.terms_in(term.split()):
                    message.take(match, "term", term)
        if message.has("term"):
            message.skip(asking)


def read_definitions(message: Message) -> None:
    sure = (
        rf"what (?:does|do) {_TERM} (?:mean|stand for)",
        rf"what is {_TERM} (?:stand|short) for",
        rf"(?:define|meaning of|definition of|what (?:is meant|do you mean) by) {_TERM}{_END}",
    )
    likely = (
        rf"what (?:does|do) {_TERM} (?:measure|test|do|check|tell me|show|ask)",
        rf"how (?:does|is) {_TERM} (?:work|computed|calculated|scored)",
        rf"what {_TERM} (?:is|means|measures|does)",
        rf"(?:what (?:exactly |on earth )?(?:is|are)(?! the (?:gap|confidence|interval|p value|limit))"
        rf"|explain(?: to me)?(?! the gap)|describe|eli5|tell me (?:more )?about"
        rf"|(?:never heard of|do not (?:understand|get))|diff(?:erence)? between) {_TERM}{_END}",
        rf"^{_TERM}(?: \?)+$",
        rf"how (?:do|should) (?:i|we) (?:read|interpret) {_TERM}{_END}",
    )
    for pattern in (*sure, *likely):
        for match in message.find(pattern):
            term = message.value(match.span("v"))
            vague = set(match["v"].split()) <= GLUE | {
                "all",
                "result",
                "results",
                "score",
                "scores",
                "numbers",
                "number",
            }
            if vague or (message.says("F") and message.says(TABULATES, match["v"])):
                continue
            term = re.sub(r"(?i) language(?= model)", "", term)
            if catalogue.has_definition(term):
                message.take(match, "term", term)
            elif pattern in sure:
                message.take(match, "term", next(iter(catalogue.terms_in(term.split())), term))
    for match in message.find(
        r"what (?:is|are|do) ~ (?:95 % thing(?: in brackets)?|in (?:brackets|parentheses))"
    ):
        message.take(match, "term", "interval")
    if not message.has("term") and not message.says("[MFUR]"):
        _read_puzzlement(message)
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
    asking = (
        r"(?:what|why|how|which|where|when|who|is|are|was|were|does|did|has|will|should|do (?:i|you|we|they)"
    )
    opening += r"(?:(?:remind|tell) me (?:again )?(?=what|which|who|how|where|why))?"
    asking += (
        r"|do(?= (?!not |it |an? |th(?:at|is|e same) )(?:[^\s,.]+ ){1,4}(?:get|receive|pay|fare|lose|have) )"
        r"|can (?:i|we) (?:say|conclude|claim|tell|trust)|(?:would|could)(?! (?:you|we|i|like|love"
        r"|be|do|also)(?!\S)))"
    )
    softened = r"(?! (?:about|if|we (?:try|use|do|add)|it (?:be )?possible|you able|it ok))"
    found = re.finditer(rf"{opening}{asking}(?!\S){softened}.*?(?= [.?!;]|$)", message.plain)
    # A statement asks too, if it ends in a question mark and is about "we" or "it": "so we are good?"
    stated = re.finditer(
        rf"{opening}(?:we|it|that|i) (?:is|are|am|was|passed|failed) [^.!;]*?(?= \?)", message.plain
    )
    return [each.span() for each in (*found, *stated)]
