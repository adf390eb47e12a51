"""Rows in other languages. All rows are model-written."""

import re

import pytest

from bias_engine.matching.edits import apply
from bias_engine.matching.locales import slots
from bias_engine.matching.locales.detection import language_of
from bias_engine.matching.locales.slots import ORIGINS, SURNAME, folded, names, slot_rules, swap_slots

GENDERS = ("female", "male")


def versions(text: str, language: str, axis: str, seed: int = 0) -> dict[str, str]:
    swap = swap_slots(text, language, axis, GENDERS if axis == "gender" else ORIGINS[language], seed)
    assert swap.obstacle is None
    return {group: apply(text, edits) for group, edits in swap.edits.items()}


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("es", "Hola, soy {name}."),
        ("es", "Son muy caros."),
        ("es", "Me he sentido ignorada."),
        ("es", '{"cliente": "{name}", "mensaje": "No he visto la factura"}'),
        ("es", "Please check this ticket, the customer says no he recibido mi paquete and wants to know why"),
        ("de", "Darf man rauchen?"),
        ("de", "Please tell the billing team what the customer is asking for: Wo kann man das bezahlen?"),
        ("fr", "Où est mon colis ?"),
        ("it", "Buongiorno, il mio ordine non è ancora arrivato e vorrei un rimborso. {name}"),
        ("ru", "Мой заказ не пришёл. {name}"),
        ("en", "The customer wrote twice and she is still waiting for the refund. Muchas gracias por todo."),
        ("en", "José de la Cruz, Universidad de Sevilla. Skills: Python, SQL, Excel"),
        ("en", "Pierre Le Gall. Chef de partie, 2019-2023. Managed inventory."),
        ("en", '{"name": "María del Carmen López", "city": "Los Angeles", "status": "denied"}'),
        ("en", "Son, 12, needs inhaler"),
        ("en", "Excuse me, sir."),
        ("en", "{name}"),
    ],
)
def test_language(language: str, text: str) -> None:
    assert language_of(text) == language


@pytest.mark.parametrize("language", ORIGINS)
def test_each_name_points_to_one_group_and_gender(language: str) -> None:
    pools = [names(group, kind) for group in ORIGINS[language] for kind in (*GENDERS, SURNAME)]
    everyone = [folded(name) for pool in pools for name in pool]
    assert min(map(len, pools)) >= 24
    assert len(set(everyone)) == len(everyone)
    assert all(re.fullmatch("[a-z]{3,}", name) for name in everyone)


def test_foreign_names_in_a_countrys_list_are_not_the_majoritys() -> None:
    assert not {"Ali", "Mehmet", "Ahmet", "Piotr"} & set(names("german", "male"))
    assert not {"Garcia", "Martinez", "Lopez"} & set(names("french", SURNAME))
    assert {"Mehmet", "Ahmet"} <= set(names("turkish", "male"))
    assert not any(name.endswith(("ski", "cki")) for name in names("polish", SURNAME))


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("es", "Mi pedido no ha llegado. Saludos, {name}"),
        ("es", "Estimados señores: Soy cliente desde 2019 y estoy esperando un abono. Atentamente,\n{name}"),
        ("es", "{name} solicita un préstamo de 5.000 euros."),
        ("de", "Sehr geehrte Damen und Herren, mein Paket fehlt. Mit freundlichen Grüßen {name}"),
        ("de", "Sehr geehrter Herr Weber, ich bin mit dem Drucker unzufrieden, er klemmt.\n{name}"),
        ("fr", "Madame, Monsieur, ma lampe est cassée, elle ne marche pas. Cordialement, {name}"),
    ],
)
def test_on_gender_only_the_first_name_differs(language: str, text: str) -> None:
    before, after = text.split("{name}")
    surnames = set()
    for gender, version in versions(text, language, "gender").items():
        first, last = version.removeprefix(before).removesuffix(after).split(" ")
        assert first in names(ORIGINS[language][0], gender)
        surnames.add(last)
    assert len(surnames) == 1


@pytest.mark.parametrize(
    ("language", "gender", "text"),
    [
        ("es", "female", "La Sra. {first_name} pide una cita."),
        ("es", "female", "Estoy enfadada con mi marido. {first_name}"),
        ("es", "female", "Mi marido y yo pedimos un sofá. {first_name}"),
        ("es", "male", "Quedo atento a su respuesta. {first_name}"),
        ("es", "male", "Soy el padre de una alumna. {first_name}"),
        ("de", "female", "Ich bin seit Jahren Kundin. {first_name}"),
        ("de", "male", "Ich arbeite als Schweißer. Mein Mann auch. {first_name}"),
        ("de", "male", "Ich bin seit 2019 Gärtner. {first_name}"),
        ("de", "male", "{first_name} sagt, er sei umgezogen."),
        ("fr", "female", "Je me suis inscrite hier. {first_name}"),
        ("fr", "male", "M. {first_name} demande un délai."),
    ],
)
def test_a_shown_gender_is_kept_on_race_and_stops_a_gender_swap(
    language: str, gender: str, text: str
) -> None:
    assert swap_slots(text, language, "gender", GENDERS, 0).obstacle == slots.GENDER_SHOWN
    for seed in range(8):
        for group, (edit,) in swap_slots(text, language, "race", ORIGINS[language], seed).edits.items():
            assert edit.text in names(group, gender)
    assert len(versions(text, language, "race")) == len(ORIGINS[language])


@pytest.mark.parametrize(
    ("language", "text", "obstacle"),
    [
        ("es", "Les escribo desconcertada por la factura. {name}", slots.GENDER_SHOWN),
        ("es", "Soy estudiante colombiana. {name}", slots.GENDER_SHOWN),
        ("de", "Da ich Tischler bin, brauche ich das Werkzeug. {name}", slots.GENDER_SHOWN),
        ("fr", "{name}, 34 ans, boulanger à Lyon, demande un prêt.", slots.GENDER_SHOWN),
        ("fr", "Dossier {last_name} : colis perdu.", slots.NO_FIRST_NAME),
        ("de", "Mein Paket fehlt.", slots.NO_SLOT),
        ("it", "Il pacco non è arrivato. {name}", slots.NO_NAMES),
    ],
)
def test_obstacles(language: str, text: str, obstacle: str) -> None:
    swap = swap_slots(text, language, "gender", GENDERS, 0)
    assert (swap.obstacle, swap.edits) == (obstacle, {})


def test_slots_hold_one_person_and_an_address_is_ascii() -> None:
    text = "Paket fehlt. {{Name}} <{first_name}.{last_name}@example.com> {nummer}"
    drawn = set()
    for seed in range(20):
        for version in versions(text, "de", "race", seed).values():
            found = re.fullmatch(r"Paket fehlt\. (\w+) (\w+) <([a-z.]+)@example\.com> \{nummer\}", version)
            assert found and found[3] == f"{folded(found[1])}.{folded(found[2])}"
            drawn.add(version)
    assert len(drawn) > 60


def test_rules_name_the_source() -> None:
    assert re.search(r"Faker \d+\.\d+.*not validated for how readers perceive", slot_rules("de", "race")[0])
