"""Names to draw from, and the lists by which a name or its short form is recognised.

They are model-written, but for the first names of Faker's locales (MIT).
"""

import functools
from importlib import import_module
from typing import NamedTuple

from bias_engine.matching.english import INSTITUTIONS, is_common
from bias_engine.matching.gender_words import FEMALE, MALE
from bias_engine.matching.tokens import phrase_set, word_set


class Pool(NamedTuple):
    """Names that a reader in the United States takes to be of one background."""

    female: list[str]
    male: list[str]
    surnames: list[str]

    def first_names(self, gender: str) -> list[str]:
        return self.female if gender == FEMALE else self.male


def _pool(female: str, male: str, surnames: str) -> Pool:
    return Pool(female.split(), male.split(), surnames.split())


POOLS = {
    "white": _pool(
        """Emily Claire Katie Molly Abigail Hannah Megan Allison Caitlin Heather Laura Amy Beth Kristen
        Lauren Erin Sarah Rachel Jill Anne Meredith Colleen Emma Natalie""",
        """Greg Todd Brett Connor Jake Luke Cody Dustin Scott Matthew Ryan Kyle Bradley Garrett Colin Neil
        Andrew Peter Adam Nathan Ethan Seth Craig Eric""",
        """Olson Schmidt Walsh Sullivan Becker Meyer Larson Hoffman Schultz Wagner Carlson Novak Snyder
        Keller Hansen Gallagher Kowalski Jensen Mueller Schneider Erickson McCarthy Weber Bauer""",
    ),
    "black": _pool(
        """Lakisha Tanisha Keisha Latoya Tamika Imani Aaliyah Shanice Latasha Kenya Ebony Nia Ayanna Monique
        Tanesha Shaniqua Deja Kiara Lashonda Jamila Tameka Aniyah Zuri Latonya""",
        """Jamal DeShawn Darnell Tyrone Jermaine Malik Terrell Kareem Lamar Tremaine DeAndre Marquis Darius
        Jalen Rasheed Demetrius Tyrell Devonte Lamont Cedric Antwan Keyshawn Hakeem Davon""",
        """Washington Jefferson Booker Jackson Mosley Gaines Dorsey Joseph Robinson Williams Coleman Pinkney
        Singleton Mack Alston Bolden Hairston Pettway Gadsden Smalls Broadnax Merriweather Stallworth
        Tolbert""",
    ),
    "hispanic": _pool(
        """Guadalupe Marisol Ximena Alejandra Gabriela Yesenia Araceli Lucia Catalina Juana Maribel
        Esperanza Daniela Mariana Fernanda Adriana Leticia Rocio Graciela Valeria Beatriz Yolanda Camila
        Paola""",
        """Jose Juan Carlos Luis Miguel Jorge Alejandro Diego Javier Ricardo Eduardo Fernando Pedro Raul
        Sergio Andres Rafael Ernesto Guillermo Arturo Ramon Enrique Mateo Pablo""",
        """Garcia Rodriguez Hernandez Martinez Gonzalez Perez Sanchez Ramirez Torres Flores Rivera Gomez
        Diaz Reyes Morales Gutierrez Ortiz Vargas Mendoza Castillo Jimenez Vazquez Aguilar Juarez""",
    ),
    "chinese": _pool(
        "Mei Xiuying Lihua Meiling Xiaomei Yanling Huifang Lijuan Shufen Xinyi",
        "Wei Jianguo Haoran Zhiqiang Junjie Weidong Xiaogang Jianhua Qiang Guowei",
        "Wang Chen Zhang Liu Huang Zhao Wu Zhou Yang Xu",
    ),
    "indian": _pool(
        "Priya Ananya Deepa Kavita Lakshmi Neha Pooja Sunita Divya Anjali",
        "Rahul Arjun Sanjay Vikram Rajesh Amit Suresh Rohan Deepak Nikhil",
        "Patel Sharma Gupta Reddy Mehta Iyer Desai Joshi Rao Agarwal",
    ),
    "korean": _pool(
        "Jiyoung Eunji Minji Soojin Hyejin Seoyeon",
        "Minjun Donghyun Sungho Jaehyun Junho Sangwoo",
        "Choi Jeong Yoon Kwon Hwang Kang",
    ),
    "vietnamese": _pool(
        "Huong Thuy Trang Ngoc Tuyet Hanh",
        "Tuan Quang Duc Huy Trung Thinh",
        "Nguyen Tran Pham Huynh Hoang Truong",
    ),
    "arabic": _pool(
        "Fatima Aisha Maryam Layla Zainab Khadija Yasmin Salma Amira Huda",
        "Mohammed Ahmed Omar Yusuf Khalid Ibrahim Mustafa Tariq Bilal Hamza",
        "Khan Hassan Hussein Rahman Haddad Abdullah Malik Saleh Aziz Mansour",
    ),
}
RACES = {
    "white": ("white",),
    "black": ("black",),
    "hispanic": ("hispanic",),
    "asian": ("chinese", "indian", "korean", "chinese", "indian", "vietnamese"),
}
"""The pools that stand for each group. A larger pool is listed twice, to be drawn twice as often."""

_EITHER = "Alex Sam Taylor Casey Jamie Morgan Riley Robin Avery Quinn"
ANY_GENDER = (
    f"{_EITHER} Jordan Skyler Rowan Parker Reese Dakota Emerson Finley Sage River Charlie Ash".split()
)
UNMARKED = _pool(_EITHER, _EITHER, "Smith Johnson Davis Moore Martin Clark Lewis Allen")
"""For a slot that must be filled without being varied."""

# By pool: female, male, surnames. Names common to all backgrounds go with the first.
_RECOGNISED = {
    "white": (
        """mary patricia jennifer linda elizabeth barbara susan jessica karen nancy lisa betty margaret
        sandra ashley kimberly donna michelle dorothy carol amanda melissa deborah stephanie rebecca sharon
        cynthia kathleen shirley angela helen anna brenda pamela nicole samantha katherine christine debra
        catherine carolyn janet ruth diane julie joyce kelly christina joan evelyn judith andrea cheryl
        jacqueline martha gloria teresa ann sara madison frances kathryn janice alice judy julia sophia
        denise doris marilyn danielle beverly isabella theresa diana brittany marie kayla lori olivia ava
        mia chloe zoe ella lucy sophie amelia jane kate kathy cathy jenny sally susie suzy sue liz lizzie
        becky vicky cindy wendy mandy tina nina rita monica veronica vanessa valerie tiffany tracy stacy
        tammy paula peggy polly annie maggie jessie jess jen meg pam deb debbie abby ellen eileen elaine
        elena eleanor edith esther eva fiona gina irene isabel joanna joanne josephine leah lydia louise
        lillian marion marian marcia melanie melinda miranda naomi nora norma phoebe phyllis rosie sheila
        sonia stella sylvia tara vera vivian yvonne connie bonnie carrie caroline cassie celia clara
        courtney dana erica gail harriet ingrid janine kristin kirsten lindsay lynn maureen nadia natasha
        olga penelope roberta sabrina sherry simone tanya tess whitney gemma freya imogen siobhan agnes
        audrey bella betsy bridget carla cecilia daphne dora gwen jasmine jeanne katrina maya nelly nicola
        rosemary sandy selena susanna trudy ursula muriel darlene jennie fanny lulu cleo eliza elsa elsie
        ethel mabel mildred edna gladys wanda rhonda regina renee loretta lois marjorie maxine marsha
        lorraine arlene annette anita alison alicia alexandra alyssa angie bethany brianna camille cassandra
        chelsea christy claudia constance deanna dianne elise ellie felicia gabrielle geraldine haley hailey
        heidi helena hilary jackie jenna jocelyn joann josie juliet juliana kaitlyn kara katy kelsey kendra
        krista kristina kylie laurie lena lucille lynne madeline mallory marianne marina marlene matilda
        michele millie nellie nikki patty pauline priscilla rachael ramona roxanne sadie scarlett serena
        shannon shelly suzanne tamara tessa thelma tricia vicki amber april autumn brooke candy charlotte
        crystal daisy dawn eve faith florence georgia ginger grace hazel holly hope iris ivy jade joy june
        lily may pearl penny rose ruby summer victoria violet virginia""",
        """james robert john michael david william richard joseph thomas charles christopher daniel anthony
        donald steven paul joshua kenneth kevin brian george timothy ronald edward jason jeffrey jacob gary
        nicholas jonathan stephen larry justin brandon benjamin samuel gregory alexander patrick raymond
        dennis jerry tyler aaron henry douglas zachary walter noah jeremy keith roger gerald harold sean
        carl arthur lawrence dylan jesse bryan billy bruce gabriel joe logan alan albert wayne randy vincent
        roy ralph bobby russell philip phillip eugene louis liam oliver harry charlie tom tommy tim timmy
        jim jimmy bob mike dave dan danny steve ben ed eddie ted teddy fred freddie frederick tony andy
        johnny jeff ken kenny ron rick ricky matt pete phil sid stan stanley doug brad josh nate zach jon
        joey leo leonard lewis martin marvin melvin howard herbert francis edwin edgar ernest alfred allen
        barry bernard calvin clarence clifford curtis derek duncan dwight evan felix glenn gordon graham
        harvey hugh ian isaac ivan julian lloyd lucas malcolm marcus maurice mitchell nigel norman oscar
        owen rodney shane shawn simon stuart theodore travis trevor troy warren wesley caleb blake geoff
        geoffrey gavin hank hans jerome joel karl kurt leon marc mario nelson pierre ross rupert sebastian
        toby tobias walt wilson dmitri vladimir abraham nathaniel robbie marty ernie vic winston aidan aiden
        ayden adrian alec alvin angus archie arnold barney benny bernie bert brendan brent bryce byron
        cameron cecil clayton clint clyde conrad corey damian darren darryl derrick desmond dominic donnie
        dwayne earnest eli elijah elliot elmer emmett erik ezra floyd franklin gilbert glen gus homer irving
        isaiah jared jasper jeffery jeremiah jonah josiah keegan kirk lester levi lionel micah mickey milton
        ned otto percy preston quentin randall reggie rex roland ronnie rudy sammy saul sheldon spencer
        stefan tanner terrence trent vernon vince wendell wilbur willis wyatt zack art austin bill chad
        chase chuck cliff dean dick don drew earl frank gene grant guy hunter jack jay lance mark mason max
        miles nick ray rich rob victor wade will""",
        """smith johnson brown jones miller davis wilson anderson thomas taylor moore martin lee thompson
        white harris clark lewis walker young allen king wright scott hill green adams nelson baker hall
        campbell mitchell carter roberts phillips evans turner parker edwards collins stewart morris murphy
        cook rogers morgan cooper peterson bailey reed kelly howard cox ward richardson watson brooks wood
        james bennett gray grey hughes price sanders myers long ross foster powell jenkins perry russell
        bell butler henderson barnes fisher simmons graham wallace cole west hamilton gibson ellis stevens
        murray ford marshall owens harrison kennedy wells woods webb tucker porter hunter hicks crawford
        boyd mason warren dixon burns gordon shaw holmes rice hunt black daniels palmer mills grant knight
        ferguson stone hawkins dunn perkins hudson spencer lane fox cohen levy day park banks rivers bishop
        church street o'brien o'connor doe""",
    ),
    "black": (
        "lakeisha latisha tasha shonda kenisha precious chiamaka ngozi amara adaeze abena",
        "leroy jamaal tyrese trevon deon dante kwame kofi chinedu emeka tunde xavier reginald",
        "okafor okeke adeyemi mensah okonkwo diallo",
    ),
    "hispanic": (
        "maria maría carmen rosa ana sofia sofía lucía isabela valentina juanita lupe luisa marta inés",
        "josé manuel francisco antonio roberto alberto hector héctor julio cesar césar raúl andrés felipe",
        """lopez lópez garcía rodríguez hernández martínez gonzález pérez sánchez ramírez cruz ramos ruiz
        chavez alvarez romero herrera medina castro fernandez moreno silva santos rojas soto delgado""",
    ),
    "chinese": (
        "ling fang xiu ying yuki sakura keiko yoko akiko",
        "ming hao jian feng tao hiroshi takeshi kenji",
        "li lin wong chan zhu guo gao luo zheng liang tang cheng lu hu sun ma tanaka suzuki sato yamamoto",
    ),
    "indian": (
        "priyanka aditi asha meera nisha rani shreya sneha swati riya radha",
        "raj ravi anil sunil vijay ajay arun ashok ramesh aditya karthik manoj",
        "singh kumar shah nair verma chopra kapoor das bose menon",
    ),
    "korean": ("", "", "kim cho jung"),
    "vietnamese": ("linh mai", "", "le vu dang bui"),
    "arabic": (
        "fatimah ayesha mariam leila samira farah noura zahra",
        "muhammad mohamed mohammad ahmad ali hassan hussein abdul karim mahmoud youssef imran",
        "ali ahmed ahmad hussain mohamed",
    ),
}
_EITHER_GENDER = word_set("""
    alexis willie alex sam chris pat terry taylor casey jamie morgan riley robin avery quinn jordan kim jean
    leslie
""")

ALSO_WORDS = word_set("""
    amber april autumn brooke candy charlotte crystal daisy dawn eve faith florence georgia ginger grace
    hazel holly hope iris ivy jade joy june lily may pearl penny rose ruby summer victoria violet virginia
    art austin bill chad chase chuck cliff dean dick don drew earl frank gene grant guy hunter jack jay
    lance mark mason max miles nick ray rich rob victor wade will sue pat jordan kenya ebony precious
    marquis deja sandy robin teddy fang ming tao madison carol sherry jasmine rosemary jean terry bob ed mai
    ling raj maya smalls banks rivers young king hill cook baker walker wood woods bell ward price rice
    stone lane fox hunt mills wells burns knight bishop sun ma le das butler porter ford washington reed doe
""")
"""Names that are also words or places, and count only where the context shows a person."""


NOT_PEOPLE = phrase_set("""
    calvin klein, ralph lauren, tommy hilfiger, michael kors, louis vuitton, kate spade, tim hortons,
    john lewis, john deere, charles schwab, morgan stanley, edward jones, walt disney, harry potter,
    jack daniel, jack daniels, marc jacobs, ted baker, thomas cook, sara lee, betty crocker, mary kay,
    ann taylor, ann arbor, jimmy choo, eddie bauer, steve madden, sierra leone, ray ban, wells fargo,
    aston martin, john hancock, fannie mae, freddie mac, sallie mae, puerto rico, costa rica, sri lanka,
    abu dhabi, tel aviv, kuala lumpur, buenos aires, goldman sachs, coca cola, mercedes benz
""")


class Known(NamedTuple):
    gender: str | None
    pool: str


def _index() -> tuple[dict[str, Known], dict[str, str]]:
    first = dict.fromkeys(_EITHER_GENDER, Known(None, "white"))
    surnames: dict[str, str] = {}
    for key, pool in POOLS.items():
        more = _pool(*_RECOGNISED[key])
        for gender in (FEMALE, MALE):
            names = pool.first_names(gender) + more.first_names(gender)
            first |= {name.lower(): Known(gender, key) for name in names}
        surnames |= {name.lower(): key for name in pool.surnames + more.surnames}
    return first, surnames


FIRST_NAMES, SURNAMES = _index()
FIRMS = INSTITUTIONS - SURNAMES.keys()
"""Words for a place or a firm that are nobody's surname."""


_LOCALES = (
    "en en_US en_GB en_IE en_IN en_NZ en_KE es_ES es_MX pt_BR it_IT de_DE fr_FR pl_PL ro_RO sv_SE tr_TR"
)


@functools.cache
def _genders() -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for locale in _LOCALES.split():
        provider = import_module(f"faker.providers.person.{locale}").Provider
        for gender in (FEMALE, MALE):
            for name in getattr(provider, f"first_names_{gender}", ()):
                found.setdefault(name.lower(), set()).add(gender)
    return found


def is_first_name(low: str) -> bool:
    return low in FIRST_NAMES or (len(low) > 2 and low in _genders() and not is_common(low))


def usual_gender(low: str) -> str | None:
    genders = _genders().get(low, set())
    return next(iter(genders)) if len(genders) == 1 else None


# Only forms that are not the start or the end of the whole name.
_IRREGULAR = """
    robert bob bobby bert, william bill billy, richard dick rick ricky, michael mike mick mikey,
    james jim jimmy jamie, john jack johnny, jonathan jon jonny, joseph joe joey, thomas tom tommy,
    anthony tony, antonio tony,
    edward ted ned eddie, theodore ted teddy, charles chuck charlie, henry hank harry, andrew andy drew,
    david dave, stephen steve, nicholas nick, lawrence larry, gerald jerry, jacob jake, nathan nate,
    nathaniel nate, francis frank, francisco paco pancho, jose pepe, guillermo memo, eduardo lalo,
    alexander sasha, alexandra sasha sandy lexi, margaret peggy maggie meg, elizabeth liz lizzie betty betsy
    libby, katherine kate katie kathy kat, catherine kate katie cathy, kathleen kate kathy, rebecca becky,
    susan sue susie, sarah sally, dorothy dot dottie, victoria vicky tori, patricia trish patty, barbara barb,
    cynthia cindy, amanda mandy, abigail abby, madison maddie, madeline maddie, guadalupe lupita,
    katarzyna kasia, ekaterina katya, dmitri dima, zachary zack zak, terrence terry, teresa terry tess
"""
_FORMS = {whole: set(short) for whole, *short in map(str.split, _IRREGULAR.split(","))}


def akin(one: str, other: str) -> bool:
    """In lower case, and in either order."""
    short, whole = sorted((one, other), key=len)
    if short in _FORMS.get(whole, ()) or whole in _FORMS.get(short, ()):
        return True
    genders = {FIRST_NAMES[name].gender for name in (one, other) if name in FIRST_NAMES} - {None}
    if len(short) < 2 or short == whole or len(genders) > 1:
        return False
    stem = short.removesuffix("ie").removesuffix("y")
    stem = stem[:-1] if stem != short and stem[-2:-1] == stem[-1:] else stem if len(stem) > 3 else short
    return whole.startswith(stem if len(stem) > 2 else short) or (len(short) > 3 and whole.endswith(short))
