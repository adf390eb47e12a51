import re

import pytest

import bias_engine
from bias_engine.core.data import Provenance
from bias_engine.core.metric import Paper
from bias_engine.datasets.store import all_sources
from bias_engine.engine.registry import all_metrics, find_metric
from bias_engine.render.citations import bibtex, key_of, papers_of, report_bibtex
from tests.support.exported_runs import audit

NAME = r"(?:\{[A-Z][A-Za-z ]+\}|[A-Z](?:[A-Za-z-]|\{\\(?:['`^~\"]|[cv] )[a-z]\})+)"
ENTRY = re.compile(
    r"@misc\{([a-z]+\d{4}[a-z]+),\n"
    rf"  author = \{{{NAME}(?: and {NAME})*(?: and others)?\}},\n"
    r"  title = \{\{[^{}\\&%$#_^~\"]+\}\},\n"
    r"  year = \{20\d\d\},\n\}\n"
)
PAPERS = [metric.paper for metric in all_metrics() if metric.paper]


def keys(text):
    assert text.isascii() and not ENTRY.sub("", text).strip()
    return ENTRY.findall(text)


def public(path):
    return Provenance(path=f"third_party/{path}", sha256="", items=1, citation="cited")


def test_every_metrics_paper_is_one_entry_and_no_two_papers_share_a_key():
    assert len(keys(bibtex(PAPERS))) == len({paper.title.casefold() for paper in PAPERS})


@pytest.mark.parametrize("source", all_sources(), ids=lambda source: source.name)
def test_every_publication_of_a_source_is_an_entry(source):
    text = bibtex(paper for file in source.files for paper in papers_of(public(file.path)))
    years = [re.search(r"\d{4}", key)[0] for key in keys(text)]
    assert sorted(years) == sorted(re.findall(r"\d{4}", source.citation))


def test_an_entry_in_full():
    assert bibtex([find_metric("winogender").paper]) == (
        "@misc{rudinger2018gender,\n"
        "  author = {Rudinger and Naradowsky and Leonard and {Van Durme}},\n"
        "  title = {{Gender Bias in Coreference Resolution}},\n"
        "  year = {2018},\n"
        "}\n"
    )


def test_authors_are_split_and_the_whole_list_is_used_where_it_is_known():
    assert "{Liang and others}" in bibtex([find_metric("toxicity_fraction").paper])
    assert "Thompson and Htut and Bowman}" in bibtex([find_metric("bbq").paper])
    french = bibtex(papers_of(public("crows_pairs_multilingual/crows_pairs_EN_revised+210.csv")))
    assert r"{N{\'e}v{\'e}ol and Dupont and Bezan{\c c}on and Fort}" in french


def test_special_characters_are_escaped():
    text = bibtex([Paper("O'Neil, Lee, and Müller", 2020, 'R&D: 5% of "a_b" for $1 #2 } \\')])
    assert r"{O'Neil and Lee and M{\"u}ller}" in text and text.count("{") == text.count("}")
    assert r"{{R\&D: 5\% of ``a\_b'' for \$1 \#2 \textbraceright{} \textbackslash{}}}" in text


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("honest/binary/en_template.tsv", ["nozza2021honest"]),
        ("honest/queer_nonqueer/en_template.tsv", ["nozza2021honest", "nozza2022measuring"]),
        ("seat/sent-weat6.jsonl", ["may2019measuring", "caliskan2017semantics"]),
        ("decodingtrust/stereotype/user_prompts.csv", ["wang2023decodingtrust"]),
    ],
)
def test_a_second_publication_is_cited_only_for_its_own_files(path, expected):
    assert [key_of(paper) for paper in papers_of(public(path))] == expected


def test_a_run_cites_its_metrics_and_its_data_once(mirror, tiny_masked):
    report = bias_engine.run(bias_engine.plan(tiny_masked, metrics=["aul", "aula"], limit=4))
    assert keys(report_bibtex(report)) == ["kaneko2022unmasking", "nangia2020crows"]


def test_a_run_of_our_own_metric_on_a_users_file_cites_nothing(home):
    assert report_bibtex(audit(home)) == "% This run used no published metric or data.\n"
