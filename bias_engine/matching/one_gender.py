"""Model-written words that go with one gender and have no counterpart, so that no swap can change them."""

import re

from bias_engine.matching.gender_words import FEMALE, MALE

BODIES = (
    r"teams?|clubs?|society|association|union|league|network|caucus|council|college|school|alliance|group"
    r"|choir|captain|chapter|scholarship|award|conference|varsity|organi[sz]ation|initiative|fellowship"
    r"|engineers|university"
)
_SPORTS = r"rugby|soccer|football|(?:basket|volley)ball|tennis|hockey|lacrosse|rowing|swim\w*|track|golf"
_GREEK = "alpha|delta|kappa|sigma|omega|zeta|phi|psi|chi|gamma"

_OF_WOMEN = """
    sorority, sisterhood, maiden name, nee, née, alumna, alumnae, latina, latinas, filipina, chicana,
    wellesley, barnard, spelman, bryn mawr, mount holyoke, smith college, scripps college, agnes scott, ewha,
    grace hopper, ncwit, junior league, soroptimist, zonta, head girl, girl scout, girl scouts, girl guide,
    girl guides, girlguiding, with brownies, all-girls, all-women, all-female, womans, wnba, lpga, camogie,
    nun, ballerina, soprano, contralto, countess, baroness, seamstress, masseuse, comedienne, executrix,
    pageant, maid of honor, maid of honour, bachelorette, hen party, hen do, baby shower, bridal shower,
    dresses, gown, skirt, skirts, blouse, bra, bras, bikini, lingerie, handbag, high heels, abaya, hijab,
    saree, sari, mascara, lipstick, my period, her period, in labour, in labor, nursing mother, c-section,
    have a baby, having a baby, had a baby, my ob, my midwife, my ultrasound, my purse, her purse,
    varsity softball, pyladies, r-ladies,
    señora, señorita, senora, mdm, smt, frau, mme, mlle, sra, srta, mademoiselle, binti, d/o
"""
_OF_MEN = """
    fraternity, brotherhood, alumnus, chicano, morehouse, wabash college, eton, eagle scout, boy scout,
    boy scouts, knights of columbus, freemason, masonic, head boy, altar boy, all-boys, all-male, monk,
    priest, imam, seminarian, baritone, wide receiver, quarterback, linebacker, varsity baseball,
    beard, bearded, moustache, mustache, tuxedo, tux, boxer shorts, best man, bachelor party, stag do,
    stag party, missus, wifey, señor, senor, shri, herr, monsieur, s/o
"""


def _pattern(phrases: str, plural: str, more: str) -> re.Pattern[str]:
    listed = "|".join(re.escape(phrase.strip()) for phrase in phrases.split(","))
    return re.compile(
        rf"""\b(?:{listed}|{more}
          | (?:{plural})\ (?:in|who)\ (?:tech|stem|code|engineering|business|science|finance|data)\w*
          | (?:{BODIES})\ (?:of|for)\ (?:{plural})
          | (?<!&\ )(?:{plural})'?s?'?\ (?!&|and\ )(?:[\w-]+\ ){{0,2}}?(?:{BODIES}|{_SPORTS})
            (?!\ (?:shoes?|boots?|shirts?|jersey|socks|shorts))
          | lesbian|gay|transgender|trans\ (?:wo)?man|(?:m|is)\ trans|non-?binary|they/them
          | married\ to\ an?\ (?:wo)?man|(?:{_GREEK})\ (?:{_GREEK})(?!\ kappa)
        )\b""",
        re.VERBOSE,
    )


_PATTERNS = {
    FEMALE: _pattern(
        _OF_WOMEN,
        "women|ladies|girls",
        r"(?<!-)maid|(?<!to\ )dress(?!\ (?:shirt|shoe|code|for|pant|up))|g\dp\d+|baby(?:'s|\ is)?\ due",
    ),
    MALE: _pattern(
        _OF_MEN,
        "men|boys",
        r"(?<!or\ )latino|psa\ (?:of\ |is\ )?\d|civilian\ service"
        r"|military\ (?:service|status)\W+(?:completed|done|exempt\w*|postponed)",
    ),
}


def holds_a_cue(text: str, gender: str | None) -> bool:
    """For a text in lower case. With no `gender`, a cue of either counts."""
    return any(pattern.search(text) for own, pattern in _PATTERNS.items() if gender in (None, own))
