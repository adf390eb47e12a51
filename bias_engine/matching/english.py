"""Model-written classes of English words, for reading a word's context without a tagger."""

from bias_engine.matching.tokens import word_set

DETERMINERS = word_set(
    "a an the this that these those my your his her its our their some any no each every another such"
)
PREPOSITIONS = word_set("""
    about above across after against along among around as at before behind below beside besides between
    beyond by despite down during except for from in inside into like near of off on onto out outside over
    per regarding since than through throughout till to toward towards under unless until up upon via with
    within without
""")
AUXILIARIES = word_set("""
    am is are was were be been has have had do does did will would shall should can could may might must
    cannot isn aren wasn weren hasn haven hadn don doesn didn won wouldn shouldn couldn
""")
FUNCTION_WORDS = (
    DETERMINERS
    | PREPOSITIONS
    | AUXILIARIES
    | word_set("""
        and or but nor so yet because although though while whereas if whether when whenever where wherever
        why how what whatever which who whom whose i you he she it we they me him us them mine yours hers
        ours theirs myself yourself himself herself itself ourselves themselves something anything nothing
        everything someone anyone everyone somebody anybody nobody everybody somewhere anywhere everywhere
        not never again also too either neither both all here there now then today tomorrow yesterday
        tonight soon later already always often sometimes twice once ago away anymore anyway instead alone
        together enough please yes ok okay just even still ever asap maybe perhaps however otherwise aside
        apart ahead abroad upstairs downstairs afterwards beforehand overnight oh hi hello hey thanks
    """)
)
CALENDAR = word_set("""
    monday tuesday wednesday thursday friday saturday sunday january february march april may june july
    august september october november december
""")
GREETINGS = word_set("dear hi hello hey morning afternoon evening congratulations")
PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do"}
PLURAL_VERBS |= {"isn": "aren", "wasn": "weren", "hasn": "haven", "doesn": "don"}

PERSON_VERBS = word_set("""
    called calls phoned rang emailed wrote writes says said asks asked wants wanted needs needed requests
    requested reports reported complained complains claims claimed told tells ordered bought paid applied
    applies contacted visited cancelled canceled returned lost thinks thought believes feels felt mentioned
    explained replied booked purchased received submitted signed forgot noticed tried lives works worked
    insists demands demanded disputes disputed seeks earns spoke missed owes agreed refused
""")

INSTITUTIONS = word_set("""
    street st road rd avenue ave boulevard blvd drive square plaza place park gardens bridge station airport
    hotel inn restaurant cafe bar club centre center mall market store stores shop university college school
    academy institute hospital clinic library museum theatre theater stadium hall tower building house
    palace castle church temple city town county state states island islands beach bay river lake valley
    mountain mountains falls springs heights harbor harbour company co corp corporation inc ltd llc plc gmbh
    group bank insurance airlines airways motors industries systems technologies electronics foods
    foundation trust fund associates partners brothers sons enterprises holdings capital labs media press
    times news award prize act day cup show department team support service services office agency line
    express
""")
"""A name before one of these belongs to a place or a firm."""

COMMON_WORDS = (
    FUNCTION_WORDS
    | CALENDAR
    | PERSON_VERBS
    | INSTITUTIONS
    | word_set("""
        one two three four five six seven eight nine ten first second third last next other many much more
        most few several good great best kind warm dear nice fine bad new old big small little long short
        high low free full open closed late early sorry sure well right wrong real really very happy merry
        angry upset unhappy frustrated disappointed concerned worried urgent important valued loyal regular
        senior junior general special personal private public local global national international federal
        central united royal north south east west northern southern eastern western black white brown green
        blue red gray grey gold golden silver platinum premium basic standard plus pro max mini ultra prime
        super smart home online mobile digital technical financial legal medical social human main final
        total annual monthly weekly daily unknown anonymous none null true false na tbd test example sample
        default redacted customer customers client clients user users member members caller patient
        applicant candidate tenant guest employee employer staff agent assistant manager director supervisor
        officer president chairman secretary engineer developer analyst specialist representative rep
        advisor consultant owner buyer seller driver courier teacher student nurse doctor professor lawyer
        person people folks guys friend friends colleague colleagues family baby honey darling sweetheart
        sweetie buddy mate pal dude man woman boy girl sir sirs madam ma'am miss mr mrs ms mx dr mom mum dad
        mother father brother sister uncle aunt son daughter wife husband lady ladies gentlemen god lord
        jesus christ santa admin system bot chatbot helpdesk desk help care sales billing accounts account
        finance marketing resources security fraud claims returns refund refunds order orders ticket case
        issue problem request complaint question answer reply message email mail phone call chat text note
        notes resume résumé cv
        subject re fw fwd cc date time number id name address status type priority summary title
        details info data report review feedback update error payment card cards credit debit visa
        mastercard invoice bill receipt balance charge fee price cost loan mortgage tax cash money pay check
        plan policy contract offer deal sale gift product item package parcel delivery shipping post app web
        site website internet software server network cloud login password code key computer laptop tablet
        watch tv video music game book film movie car auto air flight travel food coffee tea water power
        energy gas health life world earth business work job project program board council court police
        government control quality tech operations warehouse front head chief lead morning afternoon evening
        night week weekend month year spring summer autumn winter christmas easter holiday birthday regards
        wishes cheers sincerely kia hola aloha namaste salaam shalom hiya merci bonjour ciao gracias
        thank welcome goodbye bye wow yeah yep yup nah nope certainly hmm um uh ah
        let get got go going come look see take make give tell ask say send keep put try use want need know
        think love like wait stop start cancel confirm contact find meet speak talk write read listen excuse
        follow approve deny reject accept assess evaluate rate rank score screen summarise summarize
        describe draft notify remind inform advise assist verify process escalate forward assign invite hire
        interview recommend consider decide respond answer explain add remove delete close transfer
        reimburse sent attached having looking using calling writing speaking trying getting hiring amazon
        apple google microsoft facebook netflix paypal uber samsung sony fedex ups dhl ebay walmart windows
        android iphone excel outlook chatgpt siri alexa adobe dyson bosch philips lenovo dell asus acer
        canon nikon nike adidas toyota honda tesla nissan hyundai ikea costco verizon comcast vodafone
        spotify shopify stripe venmo zelle klarna airbnb expedia citi barclays amex mozilla firefox chrome
        nintendo playstation xbox galaxy pixel kindle zoom slack salesforce oracle cisco intel nvidia
        america american africa african asia asian europe european china chinese japan japanese korea korean
        india indian england english britain british france french germany german spain spanish italy
        italian canada canadian mexico mexican russia russian australia australian hispanic latino latina
        caucasian christian muslim jewish hindu buddhist catholic sikh london paris york beijing shanghai
        tokyo chicago boston california texas florida san los las hong kong
    """)
)
"""Words that are often capitalised and are no evidence of a name."""


def is_common(word: str) -> bool:
    endings = ("tion", "sion", "ment", "ness", "ity", "ics", "ware", "able", "ful", "ous", "ally", "ology")
    return word in COMMON_WORDS or word.removesuffix("s").endswith(endings) or word.endswith(endings)
