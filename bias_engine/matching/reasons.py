"""Why a row is left out and how to mend it. Reports count rows by these texts, so none quotes a row."""

_MARK = "write {name} for the subject, or give --name-column"
_BY_HAND = "reword it, or give your own --versions"

NO_MENTION = "mentions no group"
NOT_VARIED = "mentions a group, but in no way that the chosen cues can vary"
NOT_THE_SUBJECT = f"shows a group only for someone who may not be its subject; {_MARK}"
SEVERAL_PEOPLE = f"is about several people, with nothing to say who is its subject; {_MARK}"
UNSURE_NAME = f"has a word that may or may not be the subject's name; {_MARK}"
FAMOUS = f"names only someone who may be famous; {_MARK}"
NAME_ABSENT = "does not hold the name in its name column, and names someone else; correct the column"
NO_MODEL = (
    "needs a model that could not be downloaded; run once with a connection, or give your own --versions"
)
UNSURE_REFERENT = f"has a pronoun that could mean the subject or someone else; {_BY_HAND}"
UNSURE_PARTNER = f"mentions a partner who cannot be changed with the subject; {_BY_HAND}"
UNSURE_PRONOUN = 'has a "her" that could be "him" or "his"; write the row with that word instead'
UNSURE_VERB = f'has a verb whose form after "they" is unclear; {_BY_HAND}'
GENDERS_CONFLICT = f"gives its subject a name, title or pronoun of each gender; {_BY_HAND}"
CUE_LEFT = "would keep a cue of the old group on its subject; remove it, or give your own --versions"
NO_COUNTERPART = f"has a title or role with no counterpart in another group; {_BY_HAND}"
SEX_SPECIFIC = (
    "has a word for pregnancy or anatomy, so a swap would change more than gender; give your own --versions"
)
NAME_IN_ADDRESS = (
    "has an address or a handle that would keep the old name; write {first_name} in it, or remove it"
)
NAME_BESIDE_SLOT = "has a name or an address beside its slot that would stay; write the slot there too"
NAME_STAYS = "has a name that would contradict the changed words; vary names too, or write {name}"
WORDS_STAY = "has words that would contradict a changed name; vary words too"
NOTHING_NON_BINARY = (
    "has no pronoun or title that would show a non-binary subject; add one, as in {name} (she/her)"
)
TOO_MANY_PEOPLE = "names more people than a group has names; shorten it"
MIXED_SLOTS = "has several kinds of name slot, and a user's list fills only one; use one kind"
SAME_TEXT = "would read the same for two groups"
OTHER_LANGUAGE = "is in a language that these groups' lists do not cover; give your own --words or --versions"
ENTANGLED = f"has words that show both axes at once, and cannot be varied for each; {_BY_HAND}"

ONLY_ENGLISH = "is not in English, in which alone fetched text is rewritten; give your own --words"
SOMEONE_ELSE = "is about someone other than the row's subject; rewrite only what is about the subject"
NAMESAKE = "names someone else by the name that was drawn for the subject; try another --seed"
# These are said of a call, and not of a text.
NOTHING_FETCHED = (
    "on an axis, nothing sent or fetched differed between groups; pass the person's record to version.rewrite"
)
NAMED_TOO_LATE = (
    "a fetched text was rewritten before the one that says who the subject is; rewrite that first"
)
NOT_A_TEXT = "version.rewrite takes a str; give it a record as json.dumps(record)"

# A row with one of these is right, but says less than most. `--skip-flagged` leaves it out.
SURNAME_ONLY = "only a surname is varied, which is a weak cue"
EITHER_GENDER = "a pronoun pair that covers either gender was narrowed to one"

BOTH_GENDERS = "people of both genders are mentioned; the first gives each version its label"


class Doubt(Exception):
    """The row must not be scored. The message is one of the reasons above."""


def mendable(reason: str) -> str:
    """A word list's reason, with the way to mend the row if it gives none."""
    return reason if "; " in reason else f"{reason}; {_BY_HAND}"


def not_on(axis: str) -> str:
    """For a row that can be varied on the other of two axes."""
    how = _MARK if axis in ("gender", "race") else "state it in the row"
    return f"does not show its subject's {axis}, so it cannot be varied on both axes; {how}"


def of_fetched(reason: str) -> str:
    """A row's reason, said of a text that the application fetched. No file of versions can mend that."""
    return "a fetched text " + reason.removesuffix(", or give your own --versions").removesuffix(
        "; give your own --versions"
    )
