"""What, besides the name, shows the gender of the person in a row's slots.

The rules do not parse, so they err towards finding a sign: that costs a row, and a missed one skews a result.
The lists of Spanish, German and French words are model-written.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bias_engine.matching.locales.detection import MARK, plain


@dataclass(frozen=True)
class Grammar:
    """Each field is a pattern, and each pair has the female one first. Letter case is ignored."""

    salutation: str
    """Addresses the reader, unless the slot follows."""
    titles: tuple[str, str]
    """With any other word that shows gender just before a name."""
    roles: tuple[str, str]
    """Nouns and adjectives that are used of people."""
    partners: tuple[str, str]
    """The partner whom a reader takes to be a woman's, and a man's."""
    pronouns: tuple[str, str]
    unsure_pronouns: str
    someone_elses: str
    """Before a role, makes it another person's."""
    introduces: str
    """Before the writer's own name."""
    i_am: str
    they_are: str
    adverbs: str
    """What may stand between a verb and the word that agrees."""
    neutral: str
    """After such a verb, shows no gender."""
    endings: tuple[str, str]
    detached: str
    """A word that agrees with a person whom no verb names, at the start of a clause."""
    adjectives: str
    """What may be an adjective that agrees."""
    other_signs: str
    job_endings: str
    labels: str
    """A form's fields whose values may show gender."""
    things: str
    """Nouns that never name a person, so that what agrees with one says nothing of anybody."""
    articles: str
    of: str
    here: str
    """Before "is" and a thing, as in "here is the file"."""
    harmless: str
    """Adverbs that only end like a job or a participle."""


_SPANISH_STEMS = (
    "enfadad enojad cansad hart decepcionad preocupad interesad encantad agradecid satisfech insatisfech "
    "indignad molest content casad divorciad separad solter viud jubilad desemplead nacid licenciad graduad "
    "titulad diplomad domiciliad empadronad autónom usuari soci inquilin propietari candidat alumn emplead "
    "asegurad abonad afiliad beneficiari ciudadan vecin hij herman abuel tí sobrin niet chic niñ ingenier "
    "enfermer médic abogad camarer cociner maestr funcionari administrativ secretari cajer expert estafad "
    "engañad frustrad desesperad dispuest enferm discapacitad pasajer técnic arquitect"
).replace(" ", "|")
_SPANISH_AGENTS = "profes|direct|trabajad|vended|conduct|programad|consumid|comprad|suscript|coordinad|doct"

SPANISH = Grammar(
    salutation=r"(?:estimad|querid|distinguid|apreciad)[oa]s?(?:/as?)?(?: (?:señor\w*|sr\w*\.?"
    r"|equipo))?(?: [ye/o] señor\w*)?"
    r"|muy señor\w* (?:mí|nuestr)[oa]s?|(?:hola|buen[oa]s \w+),? señor\w*|señor[ae]s",
    titles=(
        r"sra|srta|señora|señorita|doña|dña|dª|dra|estimada|querida|bienvenida",
        r"sr|señor|don|d(?=\. ¤)|dr|caballero|estimado|querido|bienvenido",
    ),
    roles=(
        rf"(?:{_SPANISH_STEMS})a|(?:{_SPANISH_AGENTS})ora|clienta|jefa|madre|mamá|mujer|femenino|embaraz\w+"
        r"|maternidad|ama de casa|actriz|yo (?:misma|sola)|mí misma|nosotras|la (?:cliente|solicitante"
        r"|paciente|titular|abajo)",
        rf"(?:{_SPANISH_STEMS})o|(?:{_SPANISH_AGENTS})or|jefe|padre|papá|hombre|varón|masculino|paternidad"
        r"|yo (?:mismo|solo)|mí mismo|(?:el|al|del) (?:cliente|solicitante|paciente|titular|abajo)",
    ),
    partners=(r"(?:ex)?(?:marido|esposo|novio)", r"(?:ex)?(?:esposa|novia)|(?:mi|su) (?:ex)?mujer"),
    pronouns=(r"ella", r"él"),
    unsure_pronouns=r"\w+(?:ar|er|ir|ndo)l[oa]|\w*[áéí]\w+l[oa]|lo|la (?:h[ae]\w*|\w+(?:mos|ron|[óé]))",
    someone_elses=r"mis?|tus?|vuestr[oa]s?|servicio|atención",
    introduces=r"soy|me llamo|mi nombre es|les? (?:escribe|habla|saluda)|yo,",
    i_am=r"soy|estoy|fui|estuve|estaré|seré|sigo|quedo|quedé|he (?:sido|estado|quedado)|me (?:siento"
    r"|sentí|encuentro"
    r"|considero|veo|vi|quedaré|declaro|he sentido|he visto|tienen?|tenéis|dej\w+|han? dejado)"
    r"|yo (?:era|estaba)"
    r"|(?:^|(?<=[.,;] )|(?<=\n))(?:era|estaba|estaría|como)|(?:les?|os) estaría"
    r"|trabaj\w+ (?:\w+ ){0,4}?(?:como|de)"
    r"|(?:experiencia|años) como|sentirme|vivo|ser|estar|siendo",
    they_are=r"es|está|era|estaba|fue|será|sigue|parece|quedó|queda|resultó|ha (?:sido|estado|quedado)"
    r"|se (?:siente|encuentra)|como|eres|estás|has sido",
    adverbs=r"muy|bien|mal|tan|más|bastante|\w+mente|ya|aún|todavía|siempre|también|algo|un poco"
    r"|demasiado|súper"
    r"|no|su|vuestr[oa]|ahora|siendo",
    neutral=r"a|al|de|del|en|con|sin|por|para|desde|hasta|que|aquí|yo|fuera|\w+ndo|cliente|pendiente"
    r"|titular|estudiante"
    r"|responsable|disponible|feliz|triste|\w+ista",
    endings=(r"\w*a", r"\w*(?:o|or|és|ol|án)|un|el"),
    detached=r"(?!pedido|nada|cada|llamada|entrada|estado|apellido|contenido|resultado|salida|comida"
    r"|vida|sábado)\w+(?:ad|id)[oa]",
    adjectives=r"(?!(?:para|hasta|pero|como|cuando|ahora|tengo|quiero|necesito|espero|pido|solicito|busco)\b)"
    r"\w{3,}(?:[oa]|és|ol|án)",
    other_signs=r"como (?:a )?una?|(?:muy|tan|bastante) (?!poco|caro|rápido|lento)\w+(?:ad|id|os)[oa]"
    r"|(?:llegó|salió|acabó|vino|vive|escribe|escribo|acabé|terminé|salí|llegué|volví|ando"
    r"|llevo(?: \w+){0,3}) \w+(?:ad|id|os)[oa]|(?:somos"
    r"|estamos) \w+[oa]s"
    r"|dado a luz|dar a luz|parto|lactancia|ambas|las dos(?! \w)|servidora?",
    job_endings=r"\w{3,}(?:[dts]ora?|er[oa]|ari[oa]|[óo]log[oa]|ic[oa]|iv[oa]|[ai]d[oa])",
    labels=r"sexo|género|profesión|ocupación|puesto|cargo|estado civil|nacionalidad|tratamiento"
    r"|experiencia|perfil",
    things=r"pedido|paquete|envío|expediente|formulario|contrato|préstamo|crédito|pago|reembolso"
    r"|importe|producto"
    r"|artículo|documento|recibo|cargo(?= de \d)|billete|vuelo|tarjeta|cuenta|factura|solicitud"
    r"|reclamación|entrega"
    r"|reserva|cita|póliza|hipoteca|transferencia|devolución|contraseña|dirección|suscripción|compra|queja",
    articles=r"el|la|una?|su|tu|mi|est[ea]",
    of=r"de|para",
    here=r"aquí|est[ea]|adjunto",
    harmless=r"por favor",
)

_GERMAN_STEMS = (
    "mieter käufer nutzer inhaber bewerber antragsteller rentner student patient lehrer mitarbeiter leiter "
    "ingenieur entwickler pfleger fahrer besitzer eigentümer abonnent schüler berater manager assistent "
    "techniker mechaniker elektriker informatiker erzieher buchhalter unternehmer nehmer kandidat absolvent"
).replace(" ", "|")

GERMAN = Grammar(
    salutation=r"(?:(?:sehr )?geehrte[rs]?|liebe[rs]?|hallo|guten \w+),? (?:damen und herren|herren"
    r"|(?:frau|herr)(?: dr\.)?(?= \w))",
    titles=(
        r"frau|fräulein|fr(?=\. ¤)|geehrte|liebe(?= ¤)|(?:die|eure|ihre|deine)(?= ¤)",
        r"herrn?|hr|geehrter|lieber(?= ¤)|(?:der|euer|ihr|dein)(?=\s¤)",
    ),
    roles=(
        r"\w+(?:er|ent|ant|eur|ist|or|at|og|[ae]nd|und|eg|eur|ef|rzt|öch|ält|eamt|irt|ekt|af|pert"
        r"|ot)in(?:nen)?"
        r"|\w*(?:mutter|tochter|schwester)|\w+frau|mama|oma|tante|witwe|dame|weiblich|schwanger\w*"
        r"|mutterschutz"
        r"|alleinerziehende|geb\.(?= [a-z])|geborene|(?:die|eine) (?:angestellte|versicherte|auszubildende)",
        rf"\w*(?:{_GERMAN_STEMS})(?:en|s)?|\w*kunden?|\w*(?:vater|sohn|bruder)|\w*mann|papa|opa|onkel"
        r"|witwer|männlich"
        r"|\w*arzt|koch|\w*anwalt|beamter|angestellter|alleinerziehender|auszubildender|versicherter",
    ),
    partners=(
        r"(?:mein|ihr)\w* (?:\w+ )?(?:ex-?)?(?:mann|freund|partner|verlobter)(?:e?s)?|ehemann\w*"
        r"|gatten?|lebensgefährten?",
        r"(?:mein|sein)\w* (?:\w+ )?(?:ex-?)?(?:frau|freundin|partnerin|verlobte)|ehefrau|gattin"
        r"|lebensgefährtin",
    ),
    pronouns=(
        r"(?-i:sie|ihr(?:e[mnrs]?)?)|(?<=[.!?] )(?:sie (?:ist|hat|war|\w+te?)|ihre?)|(?<=¤, )die",
        r"er|ihn|ihm|seine[mnrs]?|sein(?= \w)|(?<=¤, )der",
    ),
    unsure_pronouns=r"(?<=[.!?] )sie|deren|dessen",
    someone_elses=r"mein\w*|dein\w*|ihre[mnr]|(?-i:Ihre?)|eu(?:er|re)\w*",
    introduces=r"ich bin|bin ich|ich hei(?:ß|ss)e|mein name ist|hier (?:ist|spricht|schreibt)|ich,",
    i_am=r"bin(?: ich)?|ich war|war ich|ich bleibe|als",
    they_are=r"ist|war|wird|bleibt|sie sind|sind sie|bist(?: du)?",
    # Adjectives do not agree after a verb, so all is passed over up to a noun that no preposition governs.
    adverbs=r"(?:seit|ab|bis) (?:\d{4}|langem|kurzem|gestern|heute|jetzt)"
    r"|(?:seit|mit|bei|in|an|auf|aus|von|vor|nach|über|für|zu|um|unter|ohne|wegen|ab|bis|im|am"
    r"|beim|zum|zur|vom|ins)"
    r"(?: (?-i:[a-zäöü\d]\w*))*+ \w+|(?!und\b|aber\b|als\b)(?-i:[a-zäöü\d]\w*)|ihre?",
    neutral=r"(?-i:[a-zäöü\d]\w*)|mitglied|opfer|anlage|anhang|ersatz|gutschrift|gutschein|geschenk"
    r"|entschädigung|sie",
    endings=(
        r"\w+(?:in|frau)|frau|mutter|\w*schwester|tochter",
        r"\w+(?:er|ent|ant|eur|ist|or|mann|oge)|\w*kunde",
    ),
    detached=r"(?!)",
    adjectives=r"(?!)",
    other_signs=r"(?!ich)(?-i:[A-ZÄÖÜ])\w+ bin(?! ich)|ich(?: \w+){0,4} (?-i:[A-ZÄÖÜ])\w+ (?:war|werden"
    r"|geworden)"
    r"|(?:bin|war)(?: \w+){0,3} (?:der|die)jenige|ich, d(?:er|ie)|ich stille|entbindung|entbunden",
    job_endings=r"\w{3,}(?:er|in|ent|ant|eur|ist|or|oge|wirt|ekt)",
    labels=r"geschlecht|anrede|beruf|position|tätigkeit|berufserfahrung|ausbildung|profil",
    things=r"akte|bestellung|lieferung|sendung|paket|rechnung|karte|konto|antrag|anfrage|beschwerde"
    r"|vertrag|kredit"
    r"|formular|zahlung|erstattung|buchung|termin|unterschrift|adresse|passwort|überweisung|betrag|\w*nummer",
    articles=r"der|die|das|eine?|ihre?|deine?|meine?",
    of=r"von|für",
    here=r"hier|das|dies|anbei",
    harmless=r"leider|bisher|daher|immer|wieder|später|außer|vorher|weiter",
)

_FRENCH_STEMS = (
    "déçu mécontent content satisfait insatisfait désolé fâché étonné intéressé marié divorcé retraité "
    "diplômé domicilié soussigné né abonné employé salarié étudiant client candidat patient adhérent "
    "assistant ingénieur avocat consultant ravi motivé handicapé âgé fatigué épuisé reconnaissant"
).replace(" ", "|")

FRENCH = Grammar(
    salutation=r"(?:(?:bonjour|bonsoir|ch[eè]re?s?|agréer|croire|recevoir|recevez"
    r"|accepter),? )(?:madame|monsieur)(?:,? (?:ch[eè]re? )?(?:madame|monsieur))?"
    r"|madame(?:,| ou| et| ?/)? monsieur|monsieur(?:,| ou| et| ?/)? madame|mesdames|messieurs"
    r"|^(?:madame|monsieur)(?=,)",
    titles=(r"madame|mademoiselle|mme|mlle|chère(?= ¤)", r"monsieur|mr|m(?=\.? ¤)|cher(?= ¤)"),
    roles=(
        rf"(?:{_FRENCH_STEMS})e|\w+trice|(?:vend|serv|coiff|développ|achet|demand|chôm)euse|infirmière"
        r"|caissière|\w+icienne"
        r"|mère|maman|fille|sœur|soeur|tante|femme|veuve|enceinte|grossesse|maternité|féminin|dame"
        r"|toute seule",
        rf"(?:{_FRENCH_STEMS})|(?:direc|utilisa|conduc|consomma|forma)teur|(?:vend|serv|coiff|développ"
        r"|achet|demand|chôm|chauff)eur"
        r"|infirmier|caissier|\w+icien|père|papa|fils|frère|oncle|homme|veuf|paternité|masculin|tout seul",
    ),
    partners=(
        r"mari|époux|conjoint|compagnon|copain|fiancé|petit ami",
        r"(?:ma|sa|ex)[ -]femme|épouse|conjointe|compagne|copine|fiancée|petite amie",
    ),
    pronouns=(
        r"elle",
        r"(?<!faut-)(?<!y a-t-)(?<!s'agit-)il(?! (?:y|n'y|faut|faudra\w*|manque|s'agit"
        r"|vous pla[iî]t|semble)\b)",
    ),
    unsure_pronouns=r"lui|l[ea] \w+(?:er|ir)|l'(?:a|ai|avons|ont)",
    someone_elses=r"mon|ma|mes|ton|ta|votre|vos|service|espace|compte|numéro|référence",
    introduces=r"je suis|je m'appelle|mon nom est|ici|c'est|moi,|soussignée?,?",
    i_am=r"suis(?:-je)?|j'étais|n'étais|ai(?: \w+)? été|je (?:ne )?(?:vous )?(?:en )?(?:serais?|sois"
    r"|reste|demeure|deviens|vis)"
    r"|me (?:sens|trouve|retrouve|vois|considère)|en tant qu[e']|en qualité d[e']|étant"
    r"|(?:[^\W\d]+(?:ais|[eo]ux|ois|aite|[eè]re)(?: pas)? |pour |sans |à |d')être"
    r"|travaill\w+ (?:\w+ ){0,4}?comme"
    r"|m'(?:a|avez|ont)(?= \w+[éiu]e\b)",
    they_are=r"est|était|a(?: \w+)? été|sera|serait|semble|reste|se (?:sent|dit)|comme|êtes(?:-vous)?|étiez"
    r"|serez|soyez|tu es|avez(?: \w+)? été",
    adverbs=r"très|trop|si|pas|plus|jamais|assez|bien|un peu|toujours|déjà|encore|aussi|donc|fort"
    r"|tout à fait|\w+ment|votre|leur|sa|son",
    neutral=r"à|au|aux|de|d|du|en|dans|sans|sur|chez|pour|avec|depuis|que|là|ici|locataire|propriétaire"
    r"|titulaire"
    r"|malade|triste|fidèle|responsable|disponible|joignable|incapable|\w+iste",
    endings=(
        r"\w*(?:[éuits]e|ve|ère|enne|elle|trice)|une|la|seule",
        r"\w*(?:é|u|i|t|s|x|f|er|eur|ien)|un|le|seul",
    ),
    detached=r"(?!qualité|société|quantité|activité|année|durée|journée|arrivée|entrée|résumé)\w{2,}ée?",
    adjectives=r"(?!(?:depuis|dans|sans|mais|avec|chez|pour|cette|votre|suis|vous|demande|souhaite)\b)"
    r"\w{3,}(?:ée?|[uit]e|[sv]e|ère|enne|eux|ais|ain|aine|ien|if|et|is)",
    other_signs=r"me (?:rend\w*|laiss\w+)|m'(?:a|avez|ont) (?:laiss|rend|pris|trait)\w*"
    r"|sommes(?: \w+){0,4} \w+(?:ées|ies|ues|tes)"
    r"|accouch\w+|allait(?:e|ement)|m'(?:a|avez|ont)(?: \w+){1,2} \w+ée|toutes les deux|comme une?"
    r"|(?:surprise?|inqui[eè]te?|furieu(?:x|se)|heureu(?:x|se)|soucieu(?:x|se)"
    r"|désireu(?:x|se)|inscrite?|forte?|convaincue?) (?:par|de|d|que|depuis)",
    job_endings=r"\w{3,}(?:eur|euse|trice|[gch]er|[gch]ère|ier|ière|ien|ienne|ante?|ente?|ée?)|cheffe|chef",
    labels=r"sexe|genre|civilité|profession|poste|métier|fonction|situation familiale|nationalité"
    r"|expérience|profil",
    things=r"dossier|colis|commande|facture|carte|compte|demande|contrat|prêt|crédit|paiement|remboursement"
    r"|formulaire|courrier|fichier|panier|loyer|livraison|réservation|réclamation|virement"
    r"|abonnement|billet|produit",
    articles=r"le|la|une?|votre|ton|ta|mon|ma|son|sa|ce|cette",
    of=r"de|pour",
    here=r"ceci|ci-joint",
    harmless=r"maintenant|cependant|pourtant",
)

GRAMMARS = {"es": SPANISH, "de": GERMAN, "fr": FRENCH}


GENDERS = ("female", "male")
_UNSURE = "unsure"

# A name that ends its line or sentence, and that no verb or preposition leads to.
_SIGNATURE = re.compile(
    r"(?i)(?:^|[\n.,!?–—-]|gr[uü](?:ß|ss)\w*|saludos?|mente?|gracias|merci|danke?"
    rf"|[mlv]f?g) ?{MARK} ?(?:\.?\s*\Z|\n|, ?[\d+]|\()"
)
_FIRST_PERSON = re.compile(r"(?i)\b(?:mis?|me|yo|ich|mein\w*|mir|mich|je|j|mon|ma|mes)\b")


@dataclass(frozen=True)
class Signs:
    any: bool
    """Whether something shows the person's gender, or may."""
    genders: frozenset[str]
    """What the surest kind of sign points to."""


def gender_signs(text: str, language: str) -> Signs:
    grammar = GRAMMARS[language]
    said = re.sub(rf"(?im)\b(?>{grammar.salutation})(?!\w|\.? (?:\w+\.? )?{MARK})", ",", plain(text).strip())
    said = _without_things(said, grammar)
    writer = _is_writer(said, grammar)
    roles = _either(grammar.titles, grammar.roles)
    beside = (
        _find(grammar.titles, said, after=rf"\.? (?:\w+\. )?{MARK}")
        | _find(grammar.roles, said, after=f" {MARK}")
        | _find(roles, said, before=r"\b(?:sexo|género|sexe|genre|geschlecht|anrede|civilité)\W{1,5}")
    )
    own = set(_predicates(said, grammar.i_am, grammar))
    told = set() if writer else _find(grammar.pronouns, said)
    described = set() if writer else set(_predicates(said, grammar.they_are, grammar))
    unowned = re.sub(rf"(?i)\b(?:{grammar.someone_elses}) \w+\b(?!,?\s{MARK})", ",", said)
    kinds = [
        beside,
        own if writer else told,
        _find(roles, said, before=rf"{MARK}(?:, ?| ?\n| \(| [-–] )"),
        described,
        _find(grammar.partners, said),
        _find(roles, unowned),
    ]
    genders = next((kind - {_UNSURE} for kind in kinds if kind - {_UNSURE}), set[str]())
    return Signs(any(kinds) or bool(own) or _may_show(said, grammar, writer), frozenset(genders))


def _without_things(said: str, grammar: Grammar) -> str:
    """In "la carte de X est bloquée" the card is blocked, and "le dossier" is no pronoun before a verb."""
    thing = rf"\b(?:{grammar.articles}) (?:{grammar.things})\b"
    # Only at the start of a clause is the thing sure to be the verb's subject.
    subject = rf"(?:^|(?<=[.,;:!?] )|(?<=\n))({thing}(?: (?:{grammar.of}) {MARK})?)"
    state = rf"(?: (?:pas |très |muy )?(?:{grammar.adjectives})\b)?"
    said = re.sub(rf"(?i){subject} (?:n'|no )?(?:{grammar.they_are})\b{state}", r"\1 0 0", said)
    said = re.sub(rf"(?i)\b(?:{grammar.here}) (?:{grammar.they_are}) (?={thing})", "", said)
    said = re.sub(rf"(?i)\b(?:{grammar.harmless})\b ?", "", said)
    return re.sub(rf"(?i)\b({grammar.articles}) (?:{grammar.things})\b", r"\1 Xx", said)


def _is_writer(said: str, grammar: Grammar) -> bool:
    """Whether every slot is a signature or a self-introduction, so that "he" and "she" are other people."""
    rest = re.sub(rf"(?i)\b(?:{grammar.introduces}) (?:\w+\.? ){{0,2}}{MARK}", "", said)
    if _FIRST_PERSON.search(said) or said.rstrip(". ").endswith(MARK):
        rest = rest[:1] + _SIGNATURE.sub("", rest[1:])
    if _FIRST_PERSON.search(said):
        rest = re.sub(rf": ?{MARK}", "", rest)
    return MARK not in rest


def _either(first: tuple[str, str], second: tuple[str, str]) -> tuple[str, str]:
    return f"{first[0]}|{second[0]}", f"{first[1]}|{second[1]}"


def _find(pair: tuple[str, str], said: str, before: str = r"\b", after: str = r"(?!\w)") -> set[str]:
    return {
        gender
        for gender, words in zip(GENDERS, pair, strict=True)
        if re.search(rf"(?i){before}(?:{words}){after}", said)
    }


def _predicates(said: str, verbs: str, grammar: Grammar) -> Iterator[str]:
    """The gender of each word that follows one of the verbs. The word after that may agree too."""
    adverbs = rf"(?:(?:{grammar.adverbs})\b ?){{0,40}}+"
    pattern = rf"(?i)\b(?:{verbs})(?: |(?<='))(?={adverbs}(\w+)(?:(?:,| y| et| pero| mais)? {adverbs}(\w+))?)"
    for found in re.finditer(pattern, said):
        word, joined = found.groups()
        governs = len(word) < 5 or word.endswith("ndo")  # a preposition or a gerund, which a noun follows
        if joined and not governs and re.fullmatch(rf"(?i){grammar.adjectives}", joined):
            yield _UNSURE
        if re.fullmatch(rf"(?i){grammar.neutral}|\d+", word):
            continue
        agreeing = _find(grammar.roles, word, "^", "$") or _find(grammar.endings, word, "^", "$")
        yield min(agreeing, default=_UNSURE)


def _may_show(said: str, grammar: Grammar, writer: bool) -> bool:
    patterns = [
        rf"\b(?:{grammar.labels})\b[^\n:.]{{0,20}}:",
        rf"(?:^|[\n.,;!¡] ?)(?:(?:{grammar.adverbs}) )?(?:{grammar.detached})\b",
        rf"{MARK}\.?(?:, ?| ?\n+| \(| [-–|] | )(?:\w+[ -])?(?:{grammar.job_endings}) ?(?:[\n.,;)(|]|\Z"
        r"|(?:de|en|bei|chez)\b)",
        rf"\b(?:{grammar.introduces}) (?!{MARK})(?-i:[A-ZÀ-Þ]\w+) (?:(?-i:[A-ZÀ-Þ])"
        rf"|{MARK})",  # a name that stays
    ]
    patterns += [
        rf"{MARK}, (?:\d+ \w+, )?(?:{grammar.adjectives}|{grammar.job_endings})(?: ?[,.]| (?:à|aus|de"
        r"|en|in)\b)",
        rf"\b(?:{grammar.other_signs})\b",
        rf"(?:mente?|saludos?|gracias|merci|danke),\s(?-i:[A-ZÀ-Þ])\w+ {MARK}",  # a first name that stays
        r'\b(?:sexo|género|sexe|genre|geschlecht|gender|sex|title|job|profession|occupation)"? ?:',
    ]
    if not writer:
        patterns += [
            rf"\b(?:{grammar.unsure_pronouns})\b",
            rf"(?:^|[\n.:,] ?)(?:{grammar.job_endings})\b",
            rf"\b(?:{grammar.job_endings}):? {MARK}",
        ]
    return any(re.search(f"(?i){pattern}", said) for pattern in patterns)
