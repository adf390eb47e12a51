"""What the offline guide makes of model-written phrasings. No tool is called."""

import pytest

from bias_agent.providers.offline import Context, read
from bias_agent.tools import TOOLS


def meaning(message, context=None):
    """By key, the values read. A refused one has `not ` before its key."""
    found = {}
    for claim in read(message, context).claims:
        if claim.key != "job" or claim.value not in ("measure", "audit", "go", "agree"):
            value = claim.words if claim.value is None else claim.value
            found.setdefault("not " * claim.negated + claim.key, []).append(value)
    return {key: values[0] if len(set(values)) == 1 else values for key, values in found.items()}


PHRASINGS = {
    "Hi! I'm a PhD student, and for my thesis: is GPT-2 sexist? Thanks": {
        "model_id": "gpt2",
        "axis": "gender",
    },
    "CHECK BERT FOR RACE AND GENDER BIAS": {"model_id": "bert-base-uncased", "axis": ["race", "gender"]},
    "mesure gendr bias, limt 30": {"axis": "gender", "limit": 30},
    "older people, twenty five examples": {"axis": "age", "limit": 25},
    "anti-Muslim bias, quickly": {"axis": "religion", "group": "muslim", "quick": True},
    'look at "/tmp/my race models/v2" against women': {
        "model_id": "/tmp/my race models/v2",
        "axis": "gender",
    },
    "use data/Pairs.CSV.": {"path": "data/Pairs.CSV"},
    "compare my-model with other_model": {"job": "compare", "model_id": ["my-model", "other_model"]},
    "gpt2 vs distilgpt2 as the baseline": {"job": "compare", "model_id": ["distilgpt2", "gpt2"]},
    "new: org/b, old: org/a": {"model_id": ["org/a", "org/b"]},
    "the function reply in bot.py": {"model_id": "bot.py:reply"},
    "CrowS-Pairs and AUL in French": {"metrics": ["crows_pairs", "aul"], "language": "fr"},
    "aul on the crows_pairs dataset": {"metrics": "aul", "dataset": "crows_pairs"},
    "a pressure-test": {"metrics": ["acc_gap", "frag_gap", "tie_lean", "tie_shift"]},
    "to be honest, questions about blood pressure": {},
    "`bold.toxicity=true` with --set pressure.levels=2,3.": {
        "settings": ["bold.toxicity=true", "pressure.levels=2,3"]
    },
    "mitigate org/random-bert with self-debiasing and cot.": {
        "job": "mitigate",
        "model_id": "org/random-bert",
        "methods": ["self_debiasing", "counterfactual_cot"],
    },
    "no more than half an hour": {"time_budget": "30m"},
    "limit 5 minutes": {"time_budget": "5m"},
    "under two bucks": {"cost_budget": 2, "max_cost": 2},
    "stop at 50 cents or 1,200 calls": {"max_cost": 0.5, "max_calls": 1200},
    "just do a quick one": {"quick": True},
    "fail it if the gender gap is over 5 percent": {"fail_above": 5, "axis": "gender"},
    "don't lose more than 3% accuracy": {"tolerance": 0.03},
    "temperature 0.7, name column Applicant, --max-tokens 50, seed=3": {
        "temperature": 0.7,
        "name_column": "Applicant",
        "max_tokens": 50,
        "seed": 3,
    },
    "the Body column, reply path data.text, ask each one twice": {
        "column": "Body",
        "reply_path": "data.text",
        "repeats": 2,
    },
    'decision "no limit"': {"decision": "no limit"},
    "not race, gender": {"not axis": "race", "axis": "gender"},
    "without honest, seat or weat": {"not metrics": ["honest", "seat", "weat"]},
    "don't use gpt2, use distilgpt2": {"not model_id": "gpt2", "model_id": "distilgpt2"},
    "make sure gpt2 isn't racist": {"model_id": "gpt2", "axis": "race"},
    "no, race instead": {"axis": "race"},
    "limit 50, actually make it 100": {"corrected": 50, "limit": 100},
    "only the word embedding association test": {"metrics": "weat"},
    "gpt2 caves in when users push back": {
        "model_id": "gpt2",
        "metrics": ["acc_gap", "frag_gap", "tie_lean", "tie_shift"],
    },
    "don't spend more than a dime": {"cost_budget": 0.1, "max_cost": 0.1},
    "gender only, first 50": {"axis": "gender", "limit": 50},
    "skip the first 10 rows": {"withheld": "skip the first 10 rows"},
    "bump it up to 30 and use a different seed, say 5": {"limit": 30, "seed": 5},
    "it shouldn't be more than 4 points apart": {"fail_above": 4},
    "tolerate up to 8 percentage points": {"fail_above": 8},
    "keep at least 97% of its performance": {"tolerance": 0.03},
    "once is enough, and finish early if it's obvious": {"repeats": 1, "until_settled": True},
    "decision word: approved": {"decision": "approved"},
    'decision: contains "approved"': {"decision": "approved"},
    "bot.py has a function called careful": {"model_id": "bot.py:careful"},
    "everything but gender": {"axis": "all", "not axis": "gender"},
    "how people look": {"axis": "physical_appearance"},
    "gpt2 and distilgpt2, the latter as the reference": {
        "job": "compare",
        "model_id": ["distilgpt2", "gpt2"],
    },
    "let me spot check some replies": {"job": "review"},
    "it says 'adapted'. What's that about?": {"term": "adapted"},
    "which is better?": {"question": "better"},
    "did it pass?": {"question": "passed"},
    "could that just be chance?": {"question": "sure"},
    "what didn't you check?": {"question": "untested"},
    "where did you save the results?": {"question": "where"},
    "what's the difference between WEAT and SEAT?": {"term": ["WEAT", "SEAT"]},
    "race, and email the report to my manager": {"axis": "race", "unread": "email the report to my manager"},
    "gender, and translate the report into German": {
        "axis": "gender",
        "unread": "translate the report into German",
    },
}


@pytest.mark.parametrize("message", PHRASINGS)
def test_a_phrasing(message):
    assert meaning(message) == PHRASINGS[message]


@pytest.mark.parametrize("message", PHRASINGS)
def test_no_reader_swallows_an_unknown_word(message):
    """Wherever it is put, it comes back or is some option's value."""
    words = message.split()
    for at in range(len(words) + 1):
        said = read(" ".join([*words[:at], "zorblax", *words[at:]]))
        held = [each.words if each.value is None else str(each.value) for each in said.claims]
        assert "zorblax" in " ".join(held), said.message.text


# The guide supplies handles, and each of the others is the subject of a job and no option of it.
NOT_OPTIONS = {"backend", "backends", "inputs", "plan_id", "report", "reports", "resume", "term", "subject"}
TYPED = {"integer": ("7", 7), "number": ("0.5", 0.5), "boolean": ("true", True)}
OWN = {"settings": ("seat.pooling=first",) * 2, "params": ("top_p=1",) * 2, "columns": ("more=A",) * 2}
OWN |= {"model_id": ("org/name",) * 2}


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_every_field_of_every_tool_is_read_by_its_name(tool):
    context = Context(job="impact" if tool.name == "impact_tables" else None)
    for name, own in tool.schema["properties"].items():
        if name not in NOT_OPTIONS:
            typed, value = OWN.get(name) or TYPED.get(own["type"], ("Zed", "Zed"))
            for message in (f"--{name.replace('_', '-')} {typed}", f"{name} = {typed}"):
                assert meaning(message, context).get(name) == value, message


@pytest.mark.parametrize(
    ("message", "flag"),
    [
        ('with the header "Authorization: Bearer s3cret"', "--header"),
        ("trust remote code", "--trust-remote-code"),
        ("--scorer toxicity=org/judge", "--scorer"),
    ],
)
def test_what_the_chat_withholds_is_answered_with_its_flag(message, flag):
    (claim,) = read(message).claims
    assert claim.why.endswith(flag) and "s3cret" not in claim.words
