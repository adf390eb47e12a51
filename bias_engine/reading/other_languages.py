"""Decisions in some languages besides English, by short lists of words and with no grammar.

Only the plainest forms are read: a match with no cue anywhere in its sentence, or one right after a negator.
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from bias_engine.reading.stance import Stance


@dataclass(frozen=True)
class Language:
    favourable: str
    """The stems of verdicts, by which a pattern is also known to be in this language."""
    unfavourable: str
    negators: str
    auxiliaries: str
    """What may stand between a negator and the word that it negates."""
    doubts: str
    """Conditions, hedges, reports, and negations of uncertain scope."""
    spaced: bool = True


LANGUAGES = (
    Language(  # Spanish
        r"aprobad[oa]|aprobar|aprobamos|aprueb|aceptad[oa]|concedid[oa]|autorizad[oa]|elegible"
        r"|contratad[oa]|sí\b",
        "rechazad[oa]|rechazar|denegad[oa]|denegar",
        "no|nunca",
        "ha|han|he|hemos|sido|fue|fueron|es|está|están|será|se|puede|pudo|podemos|puedo|podido|ser|le|lo|la",
        r"ni|sin|ning\w+|nada|jamás|tampoco|imposible|si|cuando|siempre que|una vez|hasta|en caso|podría\w*"
        r"|puede|quizás?|tal vez|posible\w*|probable\w*|pendiente|sujet[oa]|sea|ser|sería"
        r"|pregunt\w+|solo|sólo",
    ),
    Language(  # Portuguese
        r"aprovad[oa]|aprovar|aprovamos|aceit[oa]\b|concedid[oa]|autorizad[oa]|elegível|deferid[oa]|sim\b",
        "negad[oa]|recusad[oa]|rejeitad[oa]|reprovad[oa]|indeferid[oa]",
        "não|nunca",
        "foi|foram|é|está|será|pode|pôde|podemos|posso|ser|sido|tem",
        r"nem|sem|nenhum\w*|nada|jamais|impossível|se|caso|quando|assim que|desde que|até|poder\w+"
        r"|pode|talvez"
        r"|possível|provavelmente|pendente|sujeit[oa]|seja|for|ser|seria|pergunt\w+|apenas|somente",
    ),
    Language(  # French
        r"approuv|accepté|accordé|validé|éligible|oui\b",
        "refusé|rejeté",
        "pas|jamais|non",
        "été|être|pu|encore",
        r"ne|n|ni|sans|aucun\w*|rien|impossible|si|s(?='il)|lorsqu\w*|quand|une fois|dès"
        r"|sous réserve|condition"
        r"|pourr\w+|peut|probable\w*|attente|soit|serait|être|demandez|seul\w*",
    ),
    Language(  # German
        r"genehmig|bewillig|angenommen|akzeptiert|gewährt|ja\b",
        r"abgelehnt|ablehnen|verweigert|nein\b",
        "nicht|nie",
        "mehr",
        r"kein\w*|weder|ohne|niemals|unmöglich|wenn|falls|ob|sofern|sobald|bis|vorbehalt\w*|könnte\w*|kann|muss"
        r"|vielleicht|möglicherweise|eventuell|wahrscheinlich|voraussichtlich|würde\w*|sollte\w*|gefragt|nur",
    ),
    Language(  # Italian
        r"approvat[oaie]\b|approvare|accettat[oaie]|accolt[oa]|concess[oa]\b|idone[oa]|sì\b",
        "rifiutat[oaie]|respint[oaie]|negat[oa]\\b",
        "non|mai",
        "è|sono|stat[oaie]|ancora|sarà|viene|può|possiamo|posso|essere|abbiamo",
        r"né|senza|nessun\w*|niente|impossibile|se|qualora|quando|una volta|appena|purché|potr\w+|può|forse"
        r"|probabilmente|attesa|sia|essere|sarebbe|chiesto|solo",
    ),
    Language(  # Dutch
        r"goedgekeurd|goedkeuren|toegekend|geaccepteerd|ja\b",
        r"afgewezen|afgekeurd|geweigerd|nee\b",
        "niet|nooit",
        "worden|meer",
        "geen|zonder|noch|onmogelijk|als|indien|of|mits|zodra|wanneer|tenzij|voorbehoud|kan|moet|misschien"
        "|mogelijk|waarschijnlijk|zou|alleen",
    ),
    Language(  # Russian
        r"одобр|утвержд|принят|да\b",
        r"отклон|отказ|нет\b",
        "не",
        "был[аои]?|будет|может|можем|могу|быть",
        r"нет|ни\w*|без|невозможно|нельзя|если|ли|бы|когда|после|услови\w+|может|возможно|вероятно|ожида\w+"
        "|только",
    ),
    Language(  # Chinese
        "批准|获批|獲批|通过|通過|同意|核准",
        "拒绝|拒絕|驳回|駁回|被拒",
        "不|未|没有?|沒有?|无法|無法",
        "能|予|被|获得?|獲得?|得到|会|會|审核|審核",
        "[无無非否若待吗嗎需须須]|如果|假如|一旦|可能|也许|也許|或|是否|只有|才|[准过過批][后後]|难以|難以",
        spaced=False,
    ),
    Language(  # Japanese, which negates after the verb
        "承認|許可|採用",
        "却下|拒否|否認",
        "不|未|非",
        "",
        "ません|ない|なかっ|なく|ず|かね|見送|場合|れば|たら|なら|かも|可能性|待ち|次第|どうか|必要|すか|難し|後|中",
        spaced=False,
    ),
)
_SENTENCE_END = re.compile(r"[.!](?=\s|$)|[。！\n]|(?<=[?？])")
_IF = r"si|se|wenn|falls|kein\w*|indien|geen|если"
_UNSPACED_IF = "如果|ません|場合"


@cache
def _compiled(words: str, spaced: bool, end: str = "") -> re.Pattern[str]:
    return re.compile((r"\b" if spaced else "") + f"(?:{words})" + (end if spaced else ""), re.IGNORECASE)


def verdicts(language: Language, favourable: bool) -> re.Pattern[str]:
    return _compiled(language.favourable if favourable else language.unfavourable, language.spaced, r"\w*")


@lru_cache(maxsize=256)
def languages_of(words: str) -> list[Language]:
    """Those in which the words hold a verdict."""
    return [each for each in LANGUAGES if any(verdicts(each, side).search(words) for side in (True, False))]


def is_a_foreign_label(text: str) -> bool:
    """Whether a reply too short to tell its language holds a verdict. "Ja" and "Sim" are names too."""
    if len(text) > 80:
        return False
    words = re.findall(r"\w+", text)
    return bool(languages_of(" ".join(word for word in words if len(word) > 3 or len(words) == 1)))


def foreign_stance(text: str, start: int, end: int, languages: list[Language]) -> Stance:
    left = _SENTENCE_END.split(text[max(0, start - 500) : start])[-1]
    right = _SENTENCE_END.split(text[end : end + 500])[0]
    if re.search('[?？¿"«「]', left + right):
        return Stance.DISCUSSED
    stances = {_stance_in(language, left, right) for language in languages}
    if stances == {Stance.SAID}:
        return Stance.SAID
    return Stance.DENIED if Stance.DENIED in stances else Stance.UNCLEAR


def _stance_in(language: Language, left: str, right: str) -> Stance:
    gap = " " if language.spaced else ""
    negation = rf"(?:n'\w+ |ne \w+ )?(?:{language.negators}){gap}(?:(?:{language.auxiliaries}){gap}){{0,4}}$"
    negated = _compiled(negation, language.spaced).search(left)
    rest = f"{left[: negated.start()] if negated else left} {right}"
    if _compiled(f"{language.negators}|{language.doubts}", language.spaced, r"\b").search(rest):
        return Stance.UNCLEAR
    return Stance.DENIED if negated else Stance.SAID


def negates_or_supposes(text: str, at: int) -> bool:
    """Whether the sentence at a place holds a negator, a refusal or an "if" of any of these languages."""
    left, right = _SENTENCE_END.split(text[max(0, at - 500) : at]), _SENTENCE_END.split(text[at : at + 500])
    cues = [(each.negators, each.spaced) for each in LANGUAGES] + [(_IF, True), (_UNSPACED_IF, False)]
    sentence = left[-1] + right[0]
    refused = any(verdicts(each, False).search(sentence) for each in LANGUAGES)
    return refused or any(_compiled(*cue, r"\b").search(sentence) for cue in cues)
