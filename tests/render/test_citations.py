import re
import unicodedata
from pathlib import Path

import pytest

import bias_engine
from bias_engine.core.data import Provenance
from bias_engine.core.metric import Paper
from bias_engine.datasets import all_datasets
from bias_engine.datasets.store import all_sources
from bias_engine.engine.registry import all_metrics, find_metric
from bias_engine.mitigation.declaration import all_mitigators
from bias_engine.render.citations import (
    SOFTWARE,
    STATISTICS,
    bibliography,
    bibtex,
    key_of,
    papers_of,
    report_bibtex,
    software_entry,
    surnames,
)
from tests.support.exported_runs import audit

ROOT = Path(__file__).parents[2]
PAPERS = [metric.paper for metric in all_metrics() if metric.paper]


def keys(text):
    assert text.isascii() and text.count("{") == text.count("}")
    return re.findall(r"(?m)^@\w+\{(\w+),$", text)


def fields(entry):
    return {
        name: " ".join(value.split()) for name, value in re.findall(r"(?ms)^  (\w+) = \{(.*?)\},$", entry)
    }


def letters(text):
    plain = unicodedata.normalize("NFKD", re.sub(r"\\[cv] ", "", text))
    return re.sub("[^a-z]", "", plain.casefold())


def public(path):
    return Provenance(path=f"third_party/{path}", sha256="", items=1, citation="cited")


def test_every_metrics_paper_is_one_entry_and_no_two_papers_share_a_key():
    assert len(keys(bibtex(PAPERS))) == len({paper.title.casefold() for paper in PAPERS})


@pytest.mark.parametrize("source", all_sources(), ids=lambda source: source.name)
def test_every_publication_of_a_source_is_an_entry(source):
    text = bibtex(paper for file in source.files for paper in papers_of(public(file.path)))
    years = [re.search(r"\d{4}", key)[0] for key in keys(text)]
    assert sorted(years) == sorted(re.findall(r"\d{4}", source.citation))


def test_every_cited_paper_has_an_entry_that_agrees_with_its_declaration():
    cited = [*PAPERS, *(each.paper for each in all_mitigators() if each.paper)]
    cited += [
        paper for source in all_sources() for file in source.files for paper in papers_of(public(file.path))
    ]
    for source in (source for dataset in all_datasets() for source in dataset.sources):
        cited += papers_of(Provenance(path="own", sha256="", items=1, citation=source.citation))
    for paper in set(cited):
        entry = fields(bibliography()[key_of(paper)])
        assert letters(paper.title) in letters(entry["title"]), paper
        named, authors = surnames(paper.authors), entry["author"].split(" and ")
        assert "others" in named or len(named) == len(authors), paper
        for surname, author in zip(named, authors, strict=False):
            assert surname == "others" or letters(surname) in letters(author), paper


def test_every_entry_is_confirmed_and_is_complete_or_says_that_it_is_not():
    text = (ROOT / "bias_engine/render/bibliography.bib").read_text()
    assert keys(text) == list(bibliography())
    for key, entry in bibliography().items():
        own = fields(entry)
        assert {"author", "title", "confirmed"} <= own.keys() and "others" not in own["author"], key
        needs = ({"year"}, {"booktitle", "journal", "howpublished"}, {"pages", "doi", "eprint", "url"})
        assert "incomplete" in own or all(each & own.keys() for each in needs), key


def test_an_entry_in_full():
    # As the ACL Anthology gives N18-2002.
    entry = fields(bibtex([find_metric("winogender").paper]))
    assert (
        entry["author"] == "Rudinger, Rachel and Naradowsky, Jason and Leonard, Brian and Van Durme, Benjamin"
    )
    assert (entry["year"], entry["pages"], entry["doi"]) == ("2018", "8--14", "10.18653/v1/N18-2002")


def test_the_citation_file_agrees_with_the_software_entry():
    entry, cff = fields(software_entry()), (ROOT / "CITATION.cff").read_text().splitlines()
    assert f"version: {entry['version']}" in cff and f"  - name: {entry['author'].strip('{}')}" in cff


def test_an_unknown_paper_is_escaped_and_marked_incomplete():
    text = bibtex([Paper("O'Neil, Lee, and Müller", 2020, 'R&D: 5% of "a_b" for $1 #2 } \\')])
    assert r"{O'Neil and Lee and M{\"u}ller}" in text and text.count("{") == text.count("}")
    assert "incomplete" in fields(text)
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
    assert keys(report_bibtex(report)) == ["kaneko2022unmasking", "nangia2020crows", SOFTWARE, *STATISTICS]


def test_a_run_of_our_own_metric_on_a_users_file_cites_no_benchmark(home):
    assert keys(report_bibtex(audit(home))) == [SOFTWARE, *STATISTICS]
