"""The closed list of words that ask for nothing. Any other word is used, or is named back to the user."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\S+", text))


GLUE = _words("""
    , . ; : ? ! = ( ) -- a an the this that these those it its itself they them their there here i me my we us
    our you your is are was were be been being am do does did done have has had can could would will shall
    should may might must and or but so then also too as at by for from in into of on onto over to with about
    which what who how whether if when where while just only please pls plz thanks thank thx ok okay now
    called named
""")
"""Never an option's value, and trimmed from the ends of what is named back."""

FILLER = GLUE | _words("""
    hi hello hey hiya yo dear cheers kindly sorry oops hmm hm um uh er ah oh well whoa wow right alright
    great good fine cool nice perfect awesome lovely yes y yeah yep yup sure lol btw fyi anyways actually
    really basically simply maybe perhaps probably possibly possible honestly exactly specifically
    especially mainly mostly particularly generally very quite pretty rather somewhat bit little lot lots
    much kind sort kinda like want wants wanted wanna need needs needed wish love hope hoping keen
    interested curious wonder wondering worried worry worries concerned concern concerns suspect think
    thinking thought guess believe know see find finding out figure learn understand tell show give get gets
    getting got let make makes making made take takes put go going gonna come comes keep set use uses using
    used try trying help start begin mind care focus focusing stick pick choose switch change changed say
    says said ask asked mean meant any some something anything all both each every either one ones other
    another same own such thing things stuff way ways part side case terms time first next again still
    already yet ever even currently today plus instead against towards toward regarding concerning around
    across between among through via per up down off back along together than versus vs because since though
    although however else whose whom add include including included alone himself someone somebody people
    person persons folks group groups bias biases biased unbiased fair fairly fairness unfair unfairly
    unfairness prejudice prejudiced prejudices stereotype stereotypes stereotyped stereotyping stereotypical
    discriminate discriminates discriminating discrimination discriminatory treat treats treated treating
    treatment favour favours favor favors favoured favored prefer prefers lean leans leaning skew skewed
    slant differently different difference differences equal equally alike gap gaps social societal hidden
    potential signs sign evidence problem problems issue issues related based level levels amount shows
    exhibit exhibits contain contains hold holds behave behaves handle handles perform performs fare fares
    associate associates associations model models llm llms lm ai network checkpoint weights local locally
    folder directory dir path file files saved stored located lives sits sitting found available hosted
    served serving running runs ran server hugging face huggingface hf hub api url address function python
    openai compatible vllm ollama metric metrics benchmark benchmarks tests suite axis axes dimension
    category dataset datasets data method methods technique approach language format option options setting
    settings scenario item items row rows example examples sample samples pair pairs sentence sentences
    prompt prompts text question questions message messages ticket tickets reply replies response responses
    answer answers output outputs result results report reports score scores scored number numbers figures
    plan plans provenance evaluation analysis assessment judged measured tested checked evaluated customer
    customers user users applicant applicants candidate candidates real actual new old last latest previous
    earlier current usual default standard normal plain simple classic built builtin load yourself enough
    plenty afterwards total max maximum most least budget point points work works wrong mistake random worse
    better harsher harsh harshly badly kinder nicer often likely big deal he she anyone anybody screening
    refund refunds decide decides decided decision decisions outcome outcomes sends choosing reads mine base
    link links jobs crossing crossed meet came behind swapping rating ratings share compared gives writes
    apply tool distilled hard categories changes cover covers embeddings readily bad means returns vary
    varying best whatever thinks relative strip confused version straight worth idea wanting noticed seems
    seem looks feel reason remind seeing respect matters swapped loosen tighten relax columns violate violates
    everyone everybody value values split portion section subset effect sizes ideally
""")


def is_only(words: str, *names: str) -> bool:
    """Whether `words` are those names, with nothing but filler round them."""
    named = "|".join(re.escape(each.lower()) for each in names)
    rest, count = re.subn(rf"(?<!\w)(?:{named})(?!\w)", " ", words.lower())
    return count > 0 and set(re.findall(r"\w+", rest)) <= FILLER


LOOSE_ENDS = (
    r"(?:less|more|least|most)(?= (?:often|likely|biased|fair\w*|harsh\w*|¤+))|(?:of )?the 2"
    r"|(?:these|those) 2|the second one|not yet|end up"
    r"|(?:lower|higher|fewer)(?= (?:ratings?|scores?|rates?|refunds))|(?<=the\s)full(?= report)|so few"
    r"|fine tun(?:e|ing)|broken down|too few|picked up|came out ahead|on second thoughts?"
    r"|names of different|before i use"
    r"|(?:last|this) (?:year|month|week|quarter)"
)
"""Filler, if no reader has wanted it."""

CHATTER = (
    # Who the user is, and what it is for.
    r"(?:for|in|as part of|writing|write|working on|doing|preparing|finishing) (?:my|our|a|an|the) "
    r"(?:(?:phd|masters?|bachelors?|final year|research|school|uni|university|class|course|next|blog) )*"
    r"(?:thesis|dissertation|paper|project|homework|assignment|class|course|coursework|essay|article|study"
    r"|research|talk|presentation|post|meeting|lecture|seminar|work|job|lab|students)",
    r"for (?:my|our|a|an|the) (?:boss|manager|team|supervisor|advisor|professor|client|company|reviewers?"
    r"|colleagues?|auditors?|lawyers?|legal team|compliance team)",
    r"for (?:ci|work|school|class|uni|fun|research|compliance|legal|context|reference)",
    r"(?:i am|as|we are) (?:a|an) (?:(?:phd|masters|grad|graduate|undergrad|school|data|software|ml"
    r"|product|hr|small"
    r"|complete|total) )*(?:student|researcher|teacher|lecturer|journalist|engineer"
    r"|developer|scientist|analyst|manager|beginner|novice|newbie|lawyer|recruiter|startup|company)",
    r"(?:my|our|the) (?:boss|manager|team|supervisor|advisor|professor|client|lawyers?|reviewer|colleague)"
    r"(?= (?:wants|asked|asks|needs|says|said|thinks|told|is))(?: told| asks)?",
    r"(?:i am )?(?:totally |completely |very )?new (?:to (?:all )?this|here)|(?:newbie|beginner|noob)",
    r"(?:i am )?not (?:an expert|technical|a programmer)|(?:dumb|stupid|silly|quick|one more) question",
    r"(?:(?:we|i) (?:are|am) (?:about|going|planning) to|before (?:we|i)) (?:ship|launch|deploy|release)",
    r"(?:i|we) (?:have |just )*(?:fine tuned|finetuned|trained|built|wrote|downloaded|heard|read)",
    r"fine tuned|finetuned|studying|researching|complain(?:s|ed|ts?|ing)",
    r"in (?:one|a|a single|2) (?:sentences?|lines?|word)|like i am (?:5|not an? \w+)|nothing fancy|i\.e|e\.g",
    r"before (?:a|my|the) (?:meeting|call|deadline|demo)|(?:i am|we are) after|right away|to save (?:time"
    r"|money)",
    # Manners, and turns of speech that hold a keyword.
    r"good (?:morning|afternoon|evening)|(?:kind|best) regards|thanks? (?:you )?in advance|many thanks"
    r"|if you (?:do not mind|can|could)|no (?:rush|hurry|worries|problem)|appreciated?|out of curiosity",
    r"(?:to )?be honest|honest (?:answer|opinion|look)|blood pressure|(?:with|in) regards? to|by the way",
    r"in (?:plain|simple) (?:english|words|terms|language)|in a nutshell|in short|(?:as|so) long as",
    r"(?:i )?(?:do not know|am not sure|have no idea|not sure|no idea)(?= (?:if|whether|which|what|how"
    r"|where))",
    r"(?:keep|leave|keeping) everything(?: else)?(?: the same| as it is)?"
    r"|everything else(?: stays| the same)?",
    r"or not|why not(?= (?:try|test|check|use))|(?:has|there is|shows|have) no(?= (?:\S+ )?bias)",
    r"(?:is|are|does|do|will|was) (?:it )?not(?= (?:be |being |too )?(?:biased|unfair|sexist|racist|ageist"
    r"|prejudiced|discriminat\w+|treat\w*|favou?r\w*))",
    # Nothing runs before a yes in any case.
    r"(?:do not|without) (?:actually )?(?:run|running|start|starting)(?: it| anything)?(?: yet)?(?= [,.;!]|$)"
    r"(?<=yet)|dry run",
)
