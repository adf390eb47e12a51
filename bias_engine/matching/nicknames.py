"""Whether one first name is a short form of another. The list is model-written."""

from bias_engine.matching.name_lists import FIRST_NAMES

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
