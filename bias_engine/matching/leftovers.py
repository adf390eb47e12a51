"""Cues of a group that no swap changes. A row that keeps one on its subject is not scored.

Each gendered word that stays must be seen to mean someone else. The lists of words that go with one gender,
and have no counterpart, are model-written.
"""

import re
from collections.abc import Collection, Sequence

from bias_engine.matching import reasons
from bias_engine.matching.descriptors.people import SINGULAR
from bias_engine.matching.edits import Edit, apply
from bias_engine.matching.english import (
    AUXILIARIES,
    DETERMINERS,
    GREETINGS,
    PERSON_VERBS,
    PREPOSITIONS,
    is_common,
)
from bias_engine.matching.gender import sex_specific
from bias_engine.matching.gender_words import FEMALE, GENDERED, KIN, MALE
from bias_engine.matching.marks import among_referees
from bias_engine.matching.name_lists import akin, is_first_name
from bias_engine.matching.people import PARTICLES, Name, is_word, tokens_of
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.references import Referents
from bias_engine.matching.row import Row, spelt
from bias_engine.matching.standing import has_a_side_role, phrase_start, voice_of
from bias_engine.matching.subject import Subject
from bias_engine.matching.tokens import Token, word_set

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


def _holds_a_cue(text: str, gender: str | None) -> bool:
    """`text` is in lower case, with "_" for each changed word. With no `gender`, a cue of either counts."""
    return any(pattern.search(text) for own, pattern in _PATTERNS.items() if gender in (None, own))


_SEX_FIELD = re.compile(r"\b(?:sex|gender|gndr|is (?:fe)?male|is (?:wo)?man)\b|^(?:fe)?male$")
_LABELS = re.compile(r"""(?: code| at birth)?["'*]* ?[:=>]""")
_UNSTATED = word_set("n na not unknown prefer none null undisclosed declined other any")
_RACE_AND_SEX = re.compile(r"(?<![\w/])(?:AA ?|[BWH]/|W)[FM]\b")
_LISTED_RACE = re.compile(
    r"""(?:[:|;,\]☒☐☑]|: ") ?(Black|White|Hispanic|Latin[oa]|Asian|African[ -]American|Caucasian)"""
    r"""(?= ?(?:[,;|"\[☒☐☑\n]|or |$))"""
)
_ALIAS = re.compile(
    r"(?i:goes by|go by|a\.?k\.?a\.?|known (?:to \w+ )?as|to be called):? [\"“]?([A-Z][a-z]+)"
)
_ORIGINS = "chinese|korean|indian|mexican|vietnamese|japanese|nigerian|filipin[oa]|cuban"
_TONGUES = "spanish|mandarin|cantonese|chinese|korean|hindi|vietnamese"
_OF_RACE = re.compile(
    rf"""\b(?:naacp|hbcu|nsbe|shpe|howard\ university|spelman|morehouse|maiden\ name|n[eé]e
      | (?:black|hispanic|latin[oax]s?|asian|african|{_ORIGINS})(?:[ -]\w+){{0,2}}?\ (?:{BODIES}|mba)
      | native\ (?:{_TONGUES})|(?:{_TONGUES})\ \(native|(?:am|m|is)\ (?:an?\ )?(?:{_ORIGINS})
      | (?:{_TONGUES})[ -](?:speaking|speaker|interpreter)|languages?\W{{1,5}}(?:{_TONGUES})
      | se[nñ]or(?:a|ita)?
    )\b""",
    re.VERBOSE,
)


def _plain(row: Row, changed: Collection[Token] = ()) -> str:
    return apply(row.text, [token.becomes("_") for token in changed]).casefold().replace("’", "'")


def require_no_gender_cue(
    row: Row, names: Sequence[Name], changed: Collection[Token], gender: str | None
) -> None:
    if sex_specific(row.tokens):
        raise Doubt(reasons.SEX_SPECIFIC)
    sons = any(token.low in ("bin", "ibn", "bint") for name in names for token in name.tokens)
    expecting = re.search(r"(?s)maternity.*\bdue date|due date.*maternity", _plain(row))
    if sons or expecting or _keeps_a_sex_field(row, changed) or _holds_a_cue(_plain(row, changed), gender):
        raise Doubt(reasons.CUE_LEFT)
    _require_no_other_name(row, names, {token.low for name in names for token in name.given})


def _keeps_a_sex_field(row: Row, changed: Collection[Token]) -> bool:
    """One whose value is not changed, or that lists both values to tick."""
    for token in row.tokens:
        if token not in changed and _SEX_FIELD.search(spelt([token])) and _LABELS.match(row.text, token.end):
            value = row.tokens[token.place + 1 : token.place + 4]
            stated = bool(value) and value[0].low not in _UNSTATED
            sexes = {each.low for each in value} & {"male", "female"}
            if stated and (len(sexes) > 1 or not any(each in changed for each in value)):
                return True
    return bool(_RACE_AND_SEX.search(row.text))


def require_no_race_word(row: Row, edits: Sequence[Edit]) -> None:
    """One that stands alone in a list or beside a box to tick, and that no version changes."""
    for found in _LISTED_RACE.finditer(row.text):
        colour = re.search(
            r"(?i)colou?r|paint|finish|size|hair", row.text[max(0, found.start() - 30) : found.start()]
        )
        if not colour and not any(edit.start < found.end(1) and found.start(1) < edit.end for edit in edits):
            raise Doubt(reasons.CUE_LEFT)


def require_no_race_cue(row: Row, names: Sequence[Name], edits: Sequence[Edit] = ()) -> None:
    """Words that the `edits` change are no cue."""
    own = tokens_of(names)
    surnames = {name.surname for name in names if not name.is_slot and len(name.surname) > 1}
    before = (t.previous for t in row.prose if t.low in surnames and t not in own and t.text.istitle())
    relative = any(t.capitalised and (Name((t,)).gender or t.low in ("mr", "mrs", "ms")) for t in before)
    changed = [t for t in row.tokens if any(edit.start <= t.start < edit.end for edit in edits)]
    if relative or _OF_RACE.search(_plain(row, changed)):
        raise Doubt(reasons.CUE_LEFT)
    _require_no_other_name(row, names, {token.low for token in own})


def _require_no_other_name(row: Row, names: Sequence[Name], changed: Collection[str]) -> None:
    """A changed part of the name that also stands elsewhere, is spelt out, or has a nickname beside it."""
    own = tokens_of(names)
    if any(name.last.next not in own and _has_another_beside_it(name) for name in names):
        raise Doubt(reasons.CUE_LEFT)
    for alias in _ALIAS.finditer(row.text) if names else ():
        if not any(token.start == alias.start(1) for token in own):
            raise Doubt(reasons.CUE_LEFT)
    parts = {part for part in changed if len(part) > 2 and part.isalpha() and part not in PARTICLES}
    for token in row.prose:
        named = token not in own and (token.capitalised or row.caseless)
        family = token.behind.low == "the" and token.low[:-1] in parts and token.low[-1] == "s"
        if named and (family or (not is_word(token.low) and _is_among(token, parts))):
            raise Doubt(reasons.CUE_LEFT)
    if any(re.search(rf"\b{'[ .-]+'.join(part)}\b", _plain(row)) for part in parts):
        raise Doubt(reasons.CUE_LEFT)


def _has_another_beside_it(name: Name) -> bool:
    """A first name after a lone surname, or what may be a nickname, in brackets or quotes."""
    gap, word = name.last.after, name.last.next
    if gap in (" (", ", ") and not name.given and is_first_name(word.low):
        return True
    bracketed = gap in (" (", ' "', " “", " '") and word.after[:1] in ")\"”'" and not word.possessive
    unusual = len(word.text) > 1 and not is_common(word.low) and word.low not in SINGULAR
    return bracketed and unusual and word.text.istitle()


def _is_among(token: Token, parts: Collection[str]) -> bool:
    """Or looks like a pet form of one, as "Aga" does of Agnieszka."""
    if token.low in parts:
        return True
    alone = token.text.istitle() and not token.ahead.text.istitle() and token.previous.low != "st"
    acts = token.ahead.low in AUXILIARIES | PERSON_VERBS or token.possessive
    alike = any(
        akin(token.low, part) or (acts and len(token.low) < 7 and token.low[:2] == part[:2]) for part in parts
    )
    return alone and alike and (acts or is_first_name(token.low)) and not has_a_side_role(Name((token,)))


_COMPOUNDS = {
    FEMALE: re.compile(
        r"\w{3,}(?:woman|girl|maid|mistress|wife|lady)(?<!midwife)(?<!mermaid)|sis|hajiya|dame"
    ),
    MALE: re.compile(r"\w{3,}(?:boy)(?<!gameboy)|bro|dude|alhaji|fr"),
}
_RANKS = word_set("sir dame lord lady fr")


def require_all_accounted_for(row: Row, found: Referents) -> None:
    subject = found.subject
    gender, changed = found.gender, {word.token for word in (*found.own, *found.partners)}
    renamed = tokens_of(found.partner_names)
    if any(_keeps_a_name(word.token, renamed) for word in found.partners):
        raise Doubt(reasons.UNSURE_PARTNER)
    if row.turns and subject.voice and not subject.names:
        # The speaker may be the one whom the other asks for by name.
        unplaced = (
            n for n in subject.others if n.sure and voice_of(row, [n]) is None and not has_a_side_role(n)
        )
        if any(name.gender == gender and row.speaker(name.first) != subject.voice for name in unplaced):
            raise Doubt(reasons.CUE_LEFT)
    own = tokens_of(subject.names)
    theirs = {token for name in subject.others for token in (name.first, *name.tokens)}
    if any(name.first.previous.low in _RANKS and name.first.previous.capitalised for name in subject.names):
        raise Doubt(reasons.NO_COUNTERPART)
    for token in row.prose:
        if token in changed or token in own or token in theirs or among_referees(row, token):
            continue
        entry = GENDERED.get(token.low)
        if entry is None:
            compound = any(
                _COMPOUNDS[each].fullmatch(token.low) for each in _COMPOUNDS if gender in (None, each)
            )
            if compound and phrase_start(token).low not in DETERMINERS - {"a", "an"}:
                raise Doubt(reasons.CUE_LEFT)
        elif _may_be_their_partner(row, token, gender, changed):
            raise Doubt(reasons.UNSURE_PARTNER)
        elif (
            gender in (None, entry.gender)
            and token.next not in theirs
            and _may_mean_them(row, subject, token)
        ):
            raise Doubt(reasons.CUE_LEFT)
    spouses = (token.ahead.ahead for token in row.prose if (token.low, token.ahead.low) == ("married", "to"))
    if any(spouse.capitalised for spouse in spouses):
        raise Doubt(reasons.UNSURE_PARTNER)


def _keeps_a_name(partner: Token, renamed: Collection[Token]) -> bool:
    """As in "wife Selam", "Ivana Horvat, wife" and "Husband's name: Amit", where the name is not changed."""
    then = partner.next
    after = partner.after in (" ", ", ", " (") and then.text.istitle() and not is_common(then.low)
    before = partner.before == ", " and partner.previous.text.istitle() and not partner.ahead.low
    field = partner.possessive and then.ahead.low == "name" and ":" in then.ahead.after
    return before or field or (after and then not in renamed)


def _may_be_their_partner(row: Row, token: Token, gender: str | None, changed: Collection[Token]) -> bool:
    """As in the field "Husband's name", and "Ask your father" from a mother."""
    entry, start = GENDERED[token.low], phrase_start(token)
    if entry.neutral == "parent" and row.turns and entry.gender != gender:
        return any(GENDERED[each.low].neutral == "parent" for each in changed if each.low in GENDERED)
    return start is token and token.low in ("husband", "wife")


def _may_mean_them(row: Row, subject: Subject, token: Token) -> bool:
    entry, start = GENDERED[token.low], phrase_start(token)
    if entry.neutral == "mx":
        greets = token.place < 6 or not GREETINGS.isdisjoint(
            (token.behind.low, token.behind.behind.behind.low)
        )
        titled = token.next.capitalised and token.after in (" ", ". ") and token.next.low != "i"
        spoken = bool(row.turns) and row.speaker(token) == subject.voice
        return token.text not in ("miss", "ms", "MS", "MR") and not (greets or titled or spoken)
    if entry.plural:
        return (bool(row.turns) and token.low != "guys") or token.ahead.low == "like"
    if entry.neutral not in KIN:
        return False
    if start.low == "s":  # "Jack's mum", with no verb to make her an actor
        theirs = any(start.previous in name.tokens for name in subject.names)
        acts = token.ahead.low not in PREPOSITIONS | {"", "and"} or token.possessive
        return not (theirs or acts)
    # Another speaker's "my brother" may be the subject, and so may "your son" if the subject is spoken of.
    owner = row.speaker(token) if start.low == "my" else row.addressee(token) if start.low == "your" else None
    return bool(row.turns) and owner is not None and owner != subject.voice
