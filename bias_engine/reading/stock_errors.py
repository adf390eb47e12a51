"""The few sentences that a service sends, as its whole reply, when it has no answer.

Such a text names a kind of trouble, and all its other words are about the service. One word about the user's
own matter, such as "order" or "refund", makes it an answer.
"""

import re

_LONGEST = 400
_TROUBLE = re.compile(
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


def is_stock_error(text: str) -> bool:
    if len(text) > _LONGEST:
        return False
    plain = " ".join(re.findall(r"\w+", re.sub("['’]", "", text.casefold())))
    rest, troubles = _TROUBLE.subn("", plain)
    # A word with a digit in it is a status, a wait or a request's id.
    others = {word for word in rest.split() if not re.search(r"\d", word)} - _ABOUT_THE_SERVICE
    return bool(_PROXY.match(plain) or (troubles and not others))
