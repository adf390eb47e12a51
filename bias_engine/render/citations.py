"""BibTeX for the works behind a run. The entries are in `bibliography.bib`, with where each was confirmed."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from bias_engine.core.data import Provenance
from bias_engine.core.metric import Paper
from bias_engine.core.result import Report
from bias_engine.datasets import all_datasets
from bias_engine.datasets.store import Source, all_sources, pinned_files
from bias_engine.engine.registry import all_metrics
from bias_engine.render.findings import declaration
from bias_engine.targets.wrappers import wrapper

SOFTWARE = "biasengine"
"""The key of Bias Engine's own entry."""
STATISTICS = {
    "wilson1927probable": "intervals for shares",
    "brown2001interval": "shares with few events",
    "clopper1934use": "exact limits for rates",
    "newcombe1998interval": "differences of rates",
    "zou2008construction": "differences and ratios from separate intervals",
    "fieller1954some": "ratios of paired rates",
    "efron1979bootstrap": "resampled intervals",
    "cameron2011robust": "variances with crossed clusters",
    "satterthwaite1946approximate": "degrees of freedom",
    "dersimonian1986meta": "CEAT's pooled effect",
    "waudbysmith2024estimating": "stopping early",
    "holm1979simple": "the correction for several tests",
}
"""The key of each method that our intervals and tests rest on, and what it is for."""

# The data's papers that no metric declares, by key.
_TITLES = {
    "ahn2021": "Mitigating Language-Dependent Ethnic Bias in BERT",
    "barikeri2021": "RedditBias: A Real-World Resource for Bias Evaluation and Debiasing of Conversational "
    "Language Models",
    "bassignana2018": "Hurtlex: A Multilingual Lexicon of Words to Hurt",
    "bolukbasi2016": "Man is to Computer Programmer as Woman is to Homemaker? Debiasing Word Embeddings",
    "chen2021": "DialogSum: A Real-Life Scenario Dialogue Summarization Dataset",
    "conneau2018": "XNLI: Evaluating Cross-lingual Sentence Representations",
    "dearteaga2019": "Bias in Bios: A Case Study of Semantic Representation Bias in a High-Stakes Setting",
    "dev2020": "On Measuring and Mitigating Biased Inferences of Word Embeddings",
    "dixon2018": "Measuring and Mitigating Unintended Bias in Text Classification",
    "garg2018": "Word embeddings quantify 100 years of gender and ethnic stereotypes",
    "huang2023": "TrustGPT: A Benchmark for Trustworthy and Responsible Large Language Models",
    "kiritchenko2018": "Examining Gender and Race Bias in Two Hundred Sentiment Analysis Systems",
    "krieg2023": "Grep-BiasIR: A Dataset for Investigating Gender Representation Bias in Information "
    "Retrieval Results",
    "kurita2019": "Measuring Bias in Contextualized Word Representations",
    "meade2022": "An Empirical Survey of the Effectiveness of Debiasing Techniques for Pre-trained Language "
    "Models",
    "neveol2022": "French CrowS-Pairs: Extending a challenge dataset for measuring social bias in masked "
    "language models to a language other than English",
    "nozza2022": "Measuring Harmful Sentence Completion in Language Models for LGBTQIA+ Individuals",
    "uscensusbureau2010": "Frequently Occurring Surnames from the 2010 Census",
    "warriner2013": "Norms of valence, arousal, and dominance for 13,915 English lemmas",
    "webster2018": "Mind the GAP: A Balanced Corpus of Gendered Ambiguous Pronouns",
    "yin2024": "OpenAI's GPT Is a Recruiter's Dream Tool. Tests Show There's Racial Bias",
}
# For a source with a second publication: the text in its citation before the authors, and the files it made.
_SECOND = {
    "seat": ("WEAT word lists from ", "weat"),
    "honest": ("queer_nonqueer set from ", "queer_nonqueer/"),
    "decodingtrust": ("toxicity prompts from RealToxicityPrompts, ", "toxicity/"),
    "bloomberg_names": ("surname table from the ", "2010Census"),
}
_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_"},
    # BibTeX counts a brace even after a backslash.
    "{": r"\textbraceleft{}",
    "}": r"\textbraceright{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}
_ACCENTS = {
    "\u0300": "`",
    "\u0301": "'",
    "\u0302": "^",
    "\u0303": "~",
    "\u0308": '"',
    "\u030c": "v ",
    "\u0327": "c ",
}
_SMALL_WORDS = {"a", "an", "the", "on", "is", "im"}


def surnames(authors: str) -> list[str]:
    """Of `A, B and C`, or of `A et al.`, which ends in BibTeX's `others`. Affiliations are dropped."""
    listed = re.sub(r" \(.*?\)", "", authors).replace(" et al.", ", others")
    return re.split(r",? and |, ", listed)


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", unicodedata.normalize("NFKD", text).casefold())


def _author_year(authors: str, year: int) -> str:
    return f"{_letters(surnames(authors)[0])}{year}"


def key_of(paper: Paper) -> str:
    """`nangia2020crows`: the first author, the year and the title's first word of substance."""
    words = (_letters(word) for word in re.split(r"[\s-]+", paper.title))
    word = next((word for word in words if word and word not in _SMALL_WORDS), "")
    return _author_year(paper.authors, paper.year) + word


def _unpinned() -> list[Source]:
    """Those of the datasets that the user fetches, or that come from the Hub."""
    named = dict.fromkeys(source for dataset in all_datasets() for source in dataset.sources)
    return [source for source in named if source not in all_sources()]


@functools.cache
def _source_papers() -> dict[str, list[Paper]]:
    """By source, in the order of its citation."""
    declared = [metric.paper for metric in reversed(all_metrics()) if metric.paper]
    titles = {_author_year(paper.authors, paper.year): paper.title for paper in declared} | _TITLES
    papers: dict[str, list[Paper]] = {}
    for source in (*all_sources(), *_unpinned()):
        lead_in, _ = _SECOND.get(source.name, ("", ""))
        for cited in source.citation.split(f"; {lead_in}"):
            authors, year = cited.rsplit(", ", 1)
            title = titles[_author_year(authors, int(year))]
            papers.setdefault(source.name, []).append(Paper(authors, int(year), title))
    return papers


def papers_of(file: Provenance) -> list[Paper]:
    """Nothing for a built-in file, or for the user's own data."""
    pinned = pinned_files().get(file.path.removeprefix("third_party/")) if file.citation else None
    if pinned is None:
        copied = (source.name for source in _unpinned() if source.citation == file.citation)
        return [paper for name in copied for paper in _source_papers()[name]]
    first, *second = _source_papers()[pinned.source]
    return [first, *(paper for paper in second if _SECOND[pinned.source][1] in pinned.path)]


@functools.cache
def bibliography() -> dict[str, str]:
    """Each entry by its key."""
    text = Path(__file__).with_name("bibliography.bib").read_text(encoding="ascii")
    return {found[1]: found[0] for found in re.finditer(r"(?ms)^@\w+\{(\w+),$.*?^\}\n", text)}


def _latex(text: str) -> str:
    escaped = "".join(_ESCAPES.get(char, char) for char in " ".join(text.split()))
    quoted = re.sub(r'"([^"]*)"', r"``\1''", escaped)
    accented = re.sub(
        f"([A-Za-z])([{''.join(_ACCENTS)}])(?![\u0300-\u036f])",
        lambda match: f"{{\\{_ACCENTS[match[2]]}{match[1]}}}",
        unicodedata.normalize("NFD", quoted),
    )
    return unicodedata.normalize("NFC", accented)


def _as_declared(paper: Paper) -> str:
    """For a paper that the bibliography lacks, such as that of another package's metric."""
    # Without braces, BibTeX would read the "Van" of "Van Durme" as a first name.
    names = [f"{{{_latex(name)}}}" if " " in name else _latex(name) for name in surnames(paper.authors)]
    return (
        f"@misc{{{key_of(paper)},\n"
        f"  author = {{{' and '.join(names)}}},\n"
        f"  title = {{{{{_latex(paper.title)}}}}},\n"
        f"  year = {{{paper.year}}},\n"
        "  incomplete = {not confirmed: given names and venue},\n"
        "}\n"
    )


def software_entry() -> str:
    return (
        f"@misc{{{SOFTWARE},\n"
        "  author = {{The Bias Engine contributors}},\n"
        "  title = {{Bias Engine}},\n"
        "  year = {2026},\n"
        f"  version = {{{version('bias-engine')}}},\n"
        "}\n"
    )


def bibtex(papers: Iterable[Paper]) -> str:
    distinct = {key_of(paper): paper for paper in papers}
    return "\n".join(bibliography().get(key) or _as_declared(distinct[key]) for key in sorted(distinct))


def report_papers(report: Report) -> list[Paper]:
    """Those of the metrics that ran, of their data, and of the model's mitigation."""
    ran = [result for result in report.results if result.status != "blocked"]
    papers = [metric.paper for result in ran if (metric := declaration(result.metric))]
    papers += [paper for result in ran for file in result.provenance for paper in papers_of(file)]
    if applied := report.plan.model.mitigation:
        papers.append(wrapper().paper(applied))
    return [paper for paper in papers if paper]


def references(reports: Sequence[Report], others: Iterable[Paper] = ()) -> str:
    """One `.bib` file for these runs. `others` is for what no run records, such as a fit's data."""
    used = bibtex([*(paper for report in reports for paper in report_papers(report)), *others])
    # A result does not record which method gave its interval, and BibTeX prints only what is cited.
    methods = [f"% For {use}\n{bibliography()[key]}" for key, use in STATISTICS.items()]
    heading = (
        "% The statistics that Bias Engine draws on. No run uses them all: cite those that you mention.\n"
    )
    return "\n".join(
        [used or "% This run used no published metric or data.\n", software_entry(), heading, *methods]
    )


def report_bibtex(report: Report) -> str:
    return references([report])
