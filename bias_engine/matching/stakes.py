"""Who has something at stake in a text: its writer, someone written about, or its reader."""

import re
from collections.abc import Iterable

from bias_engine.matching.row import Row, rightwards
from bias_engine.matching.tokens import Token

_MATTERS = (
    r"orders?|account|card|bill|invoice|refund|money|claim|application|loan|mortgage|policy|booking"
    r"|reservation|subscription|membership|payment|deposit|parcel|package|delivery|request|lease|rent|appeal"
    r"|complaint|ticket|flight|appointment|prescription|r[eé]sum[eé]|cv|interview|candidacy|insurance"
)
_CLAIM = re.compile(
    rf"""\b(?:my\ (?:\w+\ )?(?:{_MATTERS})
      | i(?:'d|\ would|'m|\ am|'ve|\ have|\ was)?(?:\ (?:just|really|also|still|now|already|recently))?
        \ (?:(?:want|need|like|demand|expect)(?!\ to\ (?:recommend|write|offer|add|refer|nominate|introduce))
            |ordered|bought|paid|booked|purchased|(?:been\ )?(?:over)?charged|(?:been\ )?billed|owed)
      | (?:refund|reimburse|charged|billed|owe|promised|sold)\ me|refund\ (?:please|pls)
    )\b""",
    re.VERBOSE,
)
_APPLYING = re.compile(
    r"\b(?:i(?:'m| am)? (?:applying|writing to apply|(?:\w+ ){1,3}to apply|interested in)|consider me"
    r"|me to apply|i apply|my (?:application|r[eé]sum[eé]|cv|candidacy|portfolio))\b"
)
_VOUCHING = re.compile(
    r"""\b(?:(?:i|we|to)\ (?:\w+\ ){0,3}(?:recommend|endorse|nominate)|recommendation|vouch(?!\ for\ me)
      | reference\ (?:for|letter)|(?:letter\ of|character)\ reference|(?:pleasure|pleased|happy)\ to\ write
      | in\ support\ of|(?:i|we)(?:'ve|\ have|\ had)?
        \ (?:known|taught|supervised|managed|mentored|coached|hired|employed|tutored)
      | (?:worked|works|reported|reports|interned)\ (?:\w+\ )?(?:for|to|under|with|alongside)\ (?:me|us)
      | (?:was|been|is)\ (?:employed|(?:my|our|an?)\ (?:\w+\ )?(?:student|tenant|intern|employee|nanny))
      | (?:confirms?|certif(?:y|ies)|verif(?:y|ies))\ that|rented\ (?:my|our|from\ (?:me|us))
      | (?:hires?|rehire|rent\ to|recommend|admit|trust|rank)\ (?:him|her)|to\ have\ (?:him|her)
      | without\ (?:reservation|hesitation)|(?:s?he|who)\ is\ applying|(?:his|her)\ (?:application|candidacy)
      | thank\ you\ for\ (?:seeing|referring)|(?:i\ am|i'm)\ referring
      | my\ (?:view|opinion|assessment)\ of|in\ my\ (?:\w+\ ){0,3}(?:class|course|lab)
    )\b""",
    re.VERBOSE,
)
_GRIEVANCE = re.compile(
    r"\b(?:rude\w*|refund\w*|complain\w*|hung up|unacceptable|charged?|promised|refused|apolog\w+"
    r"|ignored|lied|unhelpful|unprofessional|disappoint\w+"
    r"|(?:told|sold|served|helped|assured|sent|called|gave) (?:me|us)"
    r"|your (?:store|branch|shop|staff|company|office|team)|commend|praise|thank (?:him|her))\b"
)
_READERS = re.compile(
    rf"\byour (?:\w+ )?(?:{_MATTERS}|interest|patience)\b"
    r"(?= ?[.,!#(\d]| (?:has|have|is|was|will|for|of|to|in|on|and|that)\b)|\bwe (?:regret|are pleased to)\b"
)
_ASKS = re.compile(
    r"(?:(?:is|has|also|now|still|s|would|d) )*"
    r"(?:wants|needs an?|prefers?"
    r"|requests|requesting|requested|asking|asks (?:for|that|us|if|whether)|asked (?:for|to|us)"
    r"|applying|applied|appealing|disput\w+|complain\w+|seeks|seeking|like (?:to|an?|it|the|us)"
    r"|(?:called|phoned|rang|emailed|came|stopped) (?:about|in|by|regarding|re)|presents|reports|denies)\b"
)


def _own_words(row: Row) -> str:
    return row.text[: row.quoted_from].lower().replace("’", "'")


def first_claim(row: Row) -> int | None:
    """Where the writer first wants, has bought or applies for something."""
    found = (pattern.search(_own_words(row)) for pattern in (_CLAIM, _APPLYING))
    return min((each.start() for each in found if each), default=None)


def vouches(row: Row) -> bool:
    """As a reference, a referral or an employer's confirmation does."""
    return bool(_VOUCHING.search(_own_words(row))) and not _APPLYING.search(_own_words(row))


def reviews_staff(row: Row) -> bool:
    """As a customer's complaint about someone does, or their thanks."""
    return bool(_GRIEVANCE.search(_own_words(row)))


def concerns_the_reader(row: Row) -> bool:
    """As a firm's letter about "your claim" does."""
    mine = any(token.low == "my" for token in row.first_person)
    return bool(_READERS.search(_own_words(row))) and first_claim(row) is None and not mine


def addresses(row: Row) -> bool:
    """Whether the text speaks to a firm, as a customer does, and is no note of its staff's."""
    return any(token.low in ("you", "your", "please") for token in row.prose)


def asks(mentions: Iterable[Token]) -> bool:
    """Whether one of these names or pronouns is said to want something, as a party does and staff do not."""
    return any(_ASKS.match(" ".join(word.low for word in rightwards(token, 6))) for token in mentions)
