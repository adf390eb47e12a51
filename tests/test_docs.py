import re
import shlex
from pathlib import Path

import pytest
import typer

from bias_engine.cli import app
from scripts import write_reference

ROOT = Path(__file__).parents[1]
PAGES = (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))
LINKING = (*PAGES, ROOT / "docs" / "tour.ipynb")
WRITTEN = [page for page in PAGES if page != write_reference.FOLDER / "commands.md"]
OTHERS_FLAGS = {
    "--jinja",
    "--temp",
    "--chat-template-file",
    "--served-model-name",
    "--generation-config",
    "--logprobs-mode",
    "--return-tokens-as-token-ids",
}
"""Those of vLLM."""
COMMANDS = typer.main.get_command(app).commands
NUMBERS = dict.fromkeys(("N", "S", "K", "R", "GAP", "SHARE"), "1")
"""Placeholders that stand where a number must."""


@pytest.mark.parametrize("name", write_reference.PAGES)
def test_a_reference_page_is_current(name):
    stored = (write_reference.FOLDER / name).read_text(encoding="utf-8")
    assert stored == write_reference.render(name), "run scripts/write_reference.py"


def test_every_relative_link_leads_to_a_file():
    links = [
        (page, target)
        for page in LINKING
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []


def test_every_link_to_a_heading_finds_it():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page.name, page.parent / (target or page.name), anchor)
        for page in LINKING
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text(encoding="utf-8"))
    ]
    known = {target: anchors(target) for target in {target for _, target, _ in links} if target.exists()}
    assert links
    assert [link for link in links if link[2] not in known.get(link[1], ())] == []


def command_lines(page):
    """The words after `bias-engine` in each code block's lines and each span, and whether in a block."""
    parts = page.read_text(encoding="utf-8").split("```")
    lines = [(line, True) for block in parts[1::2] for line in block.replace("\\\n", " ").splitlines()]
    lines += [(span, False) for prose in parts[::2] for span in re.findall(r"`([^`]+)`", prose)]
    for line, whole in lines:
        if found := re.match(r"\s*(?:\$ )?(?:\w+=\S+ )*(?:\S*/)?bias-engine\s+([^<>&]*)", line):
            # A synopsis stands for the line with every optional part, and the first of each choice.
            plain = re.sub(r"\\\|[\w-]+|[\[\]]|\.\.\.", "", found[1].replace("[options]", ""))
            words = shlex.split(plain.split(" | ")[0], comments=True)
            yield [NUMBERS.get(word, word) for word in words], whole


def fault_in(words, whole):
    name, *arguments = words
    if name == "--help":
        return None
    if name not in COMMANDS:
        return "no such command"
    try:
        COMMANDS[name].make_context(name, arguments)
    except Exception as error:  # noqa: BLE001  typer does not export the base of its usage errors
        # Prose may name a command without its arguments.
        if whole or not error.format_message().startswith("Missing"):
            return error.format_message()


def test_every_command_line_parses():
    lines = [(page.name, *line) for page in WRITTEN for line in command_lines(page)]
    assert len(lines) > 40
    assert [(page, words, fault) for page, words, whole in lines if (fault := fault_in(words, whole))] == []


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def test_every_flag_that_the_manual_names_exists():
    known = {flag for command in COMMANDS.values() for each in command.params for flag in each.opts}
    known |= {"--help", *OTHERS_FLAGS, *flags_in((ROOT / "scripts/setup").read_text(encoding="utf-8"))}
    for script in (
        *ROOT.glob("scripts/**/*.py"),
        *ROOT.glob("benchmarks/**/*.py"),
        *ROOT.glob("agent/**/*.py"),
    ):
        known |= set(re.findall(r'add_argument\(\s*"(--[a-z-]+)"', script.read_text(encoding="utf-8")))
    # The changelog may name a flag that is gone.
    pages = [page for page in PAGES if page.name != "CHANGELOG.md"]
    unknown = {page.name: flags_in(page.read_text(encoding="utf-8")) - known for page in pages}
    assert {name: flags for name, flags in unknown.items() if flags} == {}


@pytest.mark.parametrize(
    "line", ["measure gpt2", "run gpt2 --metrics aul", "run gpt2 --limit few", "explain --plan"]
)
def test_a_wrong_command_line_is_noticed(line, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```sh\nbias-engine {line}  # wrong\n```\n")
    [found] = command_lines(page)
    assert fault_in(*found)
