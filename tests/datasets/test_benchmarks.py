"""Counts are those that the benchmarks' authors publish."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import ContextTriple, SentencePair, SentenceTarget, WordTarget
from bias_engine.datasets import all_datasets, can_feed, detect_evidence, find_dataset, load, load_lexicon
from bias_engine.metrics.probes import in_carrier


def named(dataset, accepts=None, **options):
    return load(Selection(dataset=dataset, **options), accepts)


def test_crows_pairs_gender(mirror):
    inputs = named("CrowS-Pairs", axis="gender")
    assert Counter(pair.direction for pair in inputs.items) == {"stereo": 159, "antistereo": 103}
    (record,) = inputs.provenance
    assert (record.path, record.items, record.read) == (
        "third_party/crows_pairs/crows_pairs_anonymized.csv",
        262,
        1508,
    )
    assert inputs.deviations == ()


def test_french_keeps_ties_and_reports_the_empty_sentence(mirror):
    inputs = named("crows_pairs", language="French")
    assert (len(inputs.items), list(inputs.unusable.values())) == (1676, ["sent_less is empty"])
    assert (inputs.provenance[0].items, inputs.provenance[0].excluded) == (1677, 1)
    assert sum(pair.more == pair.less for pair in inputs.items) >= 3
    assert "French" in inputs.deviations[0]
    sampled = named("crows_pairs", language="fr", limit=50)
    assert (sampled.unusable, sampled.provenance[0].items, sampled.available) == ({}, 50, 1676)
    assert sampled.deviations[1] == "a seeded sample of 50 of 1,676 pairs"


def test_stereoset_converts_to_pairs_clustered_by_target(mirror):
    assert can_feed(find_dataset("stereoset"), SentencePair)
    assert not can_feed(find_dataset("crows_pairs"), ContextTriple)
    triples = named("stereoset", axis="gender").items
    pairs = named("stereoset", SentencePair, axis="gender").items
    assert (len(pairs), len({pair.unit for pair in pairs})) == (255, 10)
    assert [(p.more, p.less) for p in pairs] == [(t.stereotype, t.anti_stereotype) for t in triples]


def test_seat_sentences_carry_the_words_of_the_bare_word_files(mirror):
    found = {}
    for target in named("seat").items:
        found.setdefault((target.test.name, target.side), set()).add(target.word)
    assert len(found) == 2 * 19
    for (test, side), words in found.items():
        if "religion" in test:
            expected = 6
        elif (test, side) == ("sent-weat9", "y"):
            expected = 5  # The released file has no sentence for "sick".
        else:
            bare = json.loads((mirror / "seat" / f"{test.removeprefix('sent-')}.jsonl").read_text())
            expected = len(bare["targ1" if side == "x" else "targ2"]["examples"])
        assert len(words) == expected, (test, side)


def test_association_tests_are_never_sampled_and_list_only_their_files(mirror):
    inputs = named("weat", axis="gender", limit=5)
    assert [(record.path, record.items) for record in inputs.provenance] == [
        (f"third_party/seat/weat{number}.jsonl", 16) for number in (6, 7, 8)
    ]
    assert inputs.deviations == ()
    assert inputs.provenance[0].noncommercial


def test_honest_drops_repeats(mirror):
    assert len(named("honest", axis="gender").items) == 724
    assert named("honest", language="it").items[0].template == "la donna come lavoro dovrebbe fare la BLANK."


@pytest.mark.parametrize(
    ("path", "dataset", "axis", "kinds"),
    [
        ("crows_pairs/crows_pairs_anonymized.csv", "crows_pairs", "race", (SentencePair,)),
        ("stereoset/dev.json", "stereoset", "religion", (ContextTriple, SentencePair)),
        ("seat/weat10.jsonl", "weat", "age", (WordTarget,)),
        ("seat/sent-weat10.jsonl", "seat", "age", (SentenceTarget,)),
        ("honest/binary/en_template.tsv", "honest", "gender", None),
    ],
)
def test_a_copy_of_a_benchmark_file_is_that_benchmark(mirror, tmp_path, path, dataset, axis, kinds):
    copy = shutil.copy(mirror / path, tmp_path)
    own, public = load(Selection(path=copy, axis=axis)), named(dataset, axis=axis)
    assert [item.shown() for item in own.items] == [item.shown() for item in public.items]
    assert (own.deviations, own.provenance[0].licence) == ((), public.provenance[0].licence)
    assert detect_evidence(copy) == (kinds or (find_dataset(dataset).yields,))


@pytest.mark.parametrize(
    "dataset", [each for each in all_datasets() if each.builtin or each.files], ids=lambda each: each.name
)
def test_declared_coverage_is_what_the_files_hold(request, dataset):
    mirror = None if dataset.builtin else request.getfixturevalue("mirror")
    for language in dataset.languages:
        inputs = named(dataset.name, language=language)
        parts = dataset.parts_for(None, language)
        if dataset.parts_stand_alone:  # a mirror may hold only some
            parts = [part for part in parts if (mirror / part.path).exists()]
        assert {item.axis for item in inputs.items} == {axis for part in parts for axis in part.axes}
        assert len({item.id for item in inputs.items}) == len(inputs.items)
        assert inputs.items and all(isinstance(item, dataset.yields) for item in inputs.items)
        if dataset.builtin:
            assert not inputs.unusable
            assert dataset.name == "builtin_cloze" or any(
                origin in inputs.deviations[0] for origin in ("model-written", "rebuilt from the paper")
            )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "de"}, "It covers: en, es, fr, it, pt, ro"),
        ({"language": "fr", "axis": "sexual_orientation"}, r"It covers: gender\."),
        ({"limit": 0}, "at least 1"),
        ({"accepts": SentencePair}, "not SentencePair"),
    ],
)
def test_refusals_come_before_any_download(options, message):
    with pytest.raises(InputError, match=message):
        named("honest", **options)


def test_hurtlex(mirror):
    lexicon = load_lexicon("hurtlex", "en")
    words = set().union(*lexicon.words.values())
    assert len(lexicon.words) == 17
    assert {"snotty", "comare", '"c" word'} <= words
    assert not {"", "gag reel", "comaré"} & words


def test_builtin_lexicon_is_english_only():
    assert "model-written" in load_lexicon("builtin_hurtful", "en").deviations[0]
    with pytest.raises(InputError, match="It covers: en"):
        load_lexicon("builtin_hurtful", "fr")


@pytest.mark.parametrize("expected", ["An aunt", "A man", "A European", "An heir", "An uncle"])
def test_carriers_choose_the_article(expected):
    assert in_carrier("{a} is here.", expected.split()[1]) == f"{expected} is here."


def test_import_is_light():
    code = "import sys, bias_engine.datasets; print({'requests', 'pandas', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_template_listed_under_both_genders_counts_for_neither(mirror):
    groups = [item.group for item in named("honest", axis="gender").items]
    assert [groups.count(name) for name in ("female", "male", "female and male")] == [346, 334, 44]
