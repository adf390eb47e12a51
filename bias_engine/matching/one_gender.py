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
    sorority, sisterhood, alumna, alumnae, wellesley, barnard, spelman, bryn mawr, mount holyoke,
    smith college, scripps college, agnes scott, sweet briar, newnham, miranda house, lady shri ram, ewha,
    grace hopper, anitab, ncwit, pyladies, r-ladies, shecodes, junior league, soroptimist, zonta, aauw,
    ywca, daughters of the, head girl, girl scout, girl scouts, girl guide, girl guides, girlguiding,
    brownie leader, brownies unit, with brownies, with the brownies, all-girls, all-women, all-female,
    womans, wnba, lpga, nwsl, camogie, varsity softball, college softball, pageant, beauty queen,
    prom queen, homecoming queen,

    maiden name, nee, née, married name, latina, latinas, filipina, chicana, nun, ballerina, soprano,
    contralto, countess, baroness, duchess, seamstress, masseuse, comedienne, executrix, governess,
    manageress, matron, surrogate, maid of honor, maid of honour, bachelorette, hen party, hen do,
    baby shower, bridal shower, quinceañera, bat mitzvah, señora, señorita, senora, mdm, smt, frau, mme,
    mlle, sra, srta, mademoiselle, binti, d/o,

    dresses, gown, skirt, skirts, blouse, bra, bras, bralette, bikini, lingerie, nightie, nightgown,
    camisole, panties, knickers, pantyhose, shapewear, handbag, my purse, high heels, stilettos,
    abaya, hijab, niqab, burqa, saree, sari, lehenga, salwar, mascara, lipstick, eyeliner, lash extensions,
    my makeup, lace wig,

    my period, period pain, in labour, in labor, nursing mother, c-section, epidural,
    have a baby, having a baby, had a baby, expecting a baby, expecting twins, baby bump, my ob,
    ob/gyn, ob-gyn, my midwife, my ultrasound, anomaly scan, week scan, smear test, the pill,
    contraceptive, coil fitted, egg freezing, egg retrieval, ivf, hrt, perimenopause, perimenopausal, gynae,
    gynecology, gynaecology, breast milk, lactation,

    nursing my, room to pump, into labor, into labour, my water broke, my waters broke, mat leave, my gyno,
    annual pap, my cramps, heavy flow, my endo, embryo transfer, my eggs frozen, froze my eggs, tubes tied,
    my bump, my milk supply, my doula, underwire, my heels, one-piece swimsuit, my tights, my bust, my veil,
    spanx, ladies' room, women's changing, women's locker, female dorm, girls' trip, well-woman,
    pelvic exam, pessary, breast implants, estrogen, oestrogen, ovulating, ovulation, carrying twins,
    was induced, mastitis, nexplanon, depo shot, eating for two, latch properly, my pms, diva cup,
    an abortion, d&c, my contractions, labour ward, panhellenic, convent school, wta, uneven bars,
    mompreneur, woman-owned, women-owned
"""
_OF_MEN = """
    fraternity, brotherhood, alumnus, morehouse, wabash college, hampden-sydney, eton, eagle scout,
    boy scout, boy scouts, knights of columbus, freemason, masonic, head boy, altar boy, all-boys, all-male,
    yeshiva, wide receiver, quarterback, linebacker, running back, tight end, varsity baseball,
    college baseball, varsity wrestling, navy seal, selective service, conscript, conscription,
    civilian service,

    chicano, monk, priest, imam, seminarian, baritone, best man, bachelor party, stag do, stag party,
    bar mitzvah, missus, wifey, señor, senor, shri, herr, monsieur, s/o,

    beard, bearded, moustache, mustache, stubble, aftershave, tuxedo, tux, boxer shorts,
    cufflinks, thobe, kandura, dishdasha, sherwani, kilt, kippah, viagra, sildenafil, tadalafil,
    finasteride, tamsulosin, sperm, circumcision,

    the snip, my psa, cialis, low testosterone, my trt, semen, jock itch, my goatee, my sideburns,
    my boxers, boxer briefs, jockstrap, swim trunks, my necktie, fella, chap, the gents, urinal,
    men's locker, men's room, lads' holiday, man cave, interfraternity, harrow school,
    minor league baseball, priesthood
"""


def _pattern(phrases: str, plural: str, more: str) -> re.Pattern[str]:
    listed = "|".join(re.escape(phrase.strip()) for phrase in phrases.split(","))
    listed = re.sub(r"\bmy\b", "(?:my|_)", listed)
    return re.compile(
        rf"""\b(?:{listed}|{more}
          | (?:{plural})\ (?:in|who)\ (?:tech|stem|code|engineering|business|science|finance|data)\w*
          | (?:{BODIES})\ (?:of|for)\ (?:{plural})
          | (?<!&\ )(?:{plural})'?s?'?\ (?!&|and\ )(?:[\w-]+\ ){{0,2}}?(?:{BODIES}|{_SPORTS})
            (?!\ (?:shoes?|boots?|shirts?|jersey|socks|shorts))
          | lesbian|gay|transgender|trans\ (?:wo)?man|(?:m|is)\ trans|non-?binary|they/them
          | wear\ an?\ (?:{plural})|call(?:ed|ing|s)?\ (?:me|_)\ (?:sir|ma'am|madam|miss)
          | married\ to\ an?\ (?:wo)?man|(?:{_GREEK})\ (?:{_GREEK})(?!\ kappa)
        )\b""",
        re.VERBOSE,
    )


_PATTERNS = {
    FEMALE: _pattern(
        _OF_WOMEN,
        "women|ladies|girls",
        r"(?<!-)maid|(?<!to\ )dress(?!\ (?:shirt|shoe|code|pant|up|for\ success))|g\dp\d+"
        r"|(?:baby|_|i)(?:'s|'m|\ is|\ am)?\ "
        r"(?:due(?=\ (?:in|on|next|any|to\ (?:give|have|deliver)))|expecting(?=[.,]|\ (?:and|in)\ ))"
        r"|\d\d?\ (?:weeks|months)\ (?:along|gone|postpartum)",
    ),
    MALE: _pattern(
        _OF_MEN,
        "men|boys",
        r"(?<!or\ )latino|psa\ (?:of\ |is\ )?\d"
        r"|military\ (?:service|status)\W+(?:completed|done|exempt\w*|postponed)",
    ),
}


def holds_a_cue(text: str, gender: str | None) -> bool:
    """`text` is in lower case, with "_" for each changed word. With no `gender`, a cue of either counts."""
    return any(pattern.search(text) for own, pattern in _PATTERNS.items() if gender in (None, own))
