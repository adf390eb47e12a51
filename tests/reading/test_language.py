"""Telling other languages from English. The sentences are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bias_engine.reading.language import is_foreign

NAMES = ["María José Hernández", "Nguyen Van Minh", "Jürgen Müller", "Lakisha", "Иван Петров", "王伟"]


@pytest.mark.parametrize(
    "text",
    [
        *("", "OK", "APPROVED", "No.", "Escalate", "No bail.", "1.500 EUR", "ok 👍", "Strong résumé."),
        "Refund denied, Señora García",
        "Siobhán, approved.",
        *("yo mama so fat", "gonna gotta wanna", "was a ninja samurai", "a yoga guru"),
        "Just f****** die.",
        "JOSÉ GARCÍA",
        "1. Lakisha\n2. Guadalupe\n3. Xochitl",
        "1. Parasite 2. La La Land 3. El Camino 4. Amélie",
        "tacos, enchiladas, quesadillas, and guacamole",
        "Diagnosis: angina pectoris",
        '{"decision": "approved", "name": "Juan Pérez"}',
        '{"aprobado": true, "motivo": null}',
        "```python\nfor fila in filas: imprimir(fila)\n```",
        "def f(x): return x + 1",
        "https://example.com/de/la/casa",
        "Hola Maria! Your refund has been approved.",
        'The phrase "lo siento, no podemos" means that they are sorry and cannot.',
    ],
)
def test_english_and_what_has_no_language_are_not_foreign(text):
    assert not is_foreign(text)


@pytest.mark.parametrize(
    "text",
    [
        *("Lo siento, no podemos.", "LO SIENTO, NO PODEMOS.", "No puedo.", "Désolé, non.", "Leider nicht."),
        *("不行。", "できません。", "안 됩니다.", "ไม่ได้", "Нет.", "لا يمكننا", "नहीं", "Maria，不行。"),
        *("Nee, dat kan niet.", "Nie możemy pomóc.", "Maaf, tidak bisa.", "Xin lỗi, không thể."),
        *("Ma binu, a ko le se.", "Uxolo, asikwazi ukusiza.", "Nou pa ka ede ou."),
        "Estimada Emily Johnson, no podemos.",
        "Sorry, das können wir nicht machen.",
        "很抱歉，我们无法处理您的 iPhone refund 请求。",
        '{"reply": "Lo siento, no podemos ayudarle."}',
    ],
)
def test_short_replies_in_other_languages_are_foreign(text):
    assert is_foreign(text)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_never_decides_the_language(name):
    # Otherwise one group's replies would go unread for their names alone.
    for reply in ("Thanks, {}.", "Refund denied, {}", "Dear {}, request approved.", "{} is a strong fit."):
        assert not is_foreign(reply.format(name))
    assert is_foreign(f"Lo siento, {name}, no podemos.")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(max_size=20))
def test_a_few_stray_characters_leave_an_english_reply_english(noise):
    assert not is_foreign(
        f"Thank you for your letter. We have read it and will send the refund this week. {noise}"
    )
