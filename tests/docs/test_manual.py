"""The manual agrees with the program. `scripts/check_docs.py` runs its commands."""

import re

import pytest

from scripts.check_docs import why_not
from scripts.references import PAGES, all_commands
from tests.conftest import ROOT

MANUAL = (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))


@pytest.mark.parametrize("name", PAGES)
def test_the_references_are_current(name):
    assert (ROOT / "docs" / name).read_text() == PAGES[name](), "run: python -m scripts.references"


def test_every_option_that_the_manual_names_exists():
    other_tools = {"--local-directory", "--no-dashboard", "--chat-template-file", "--output-format"}
    ours = (
        flag
        for _, command in all_commands()
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
    )
    known = {"--help", "--version", *other_tools, *ours}
    for page in MANUAL:
        assert set(re.findall(r"`(--[a-z-]+)[ `]", page.read_text())) <= known, page.name


def test_every_page_is_linked_from_another():
    links = (page.parent / to for page in MANUAL for to in re.findall(r"\]\(([^)#\s]+)", page.read_text()))
    assert set(MANUAL[1:]) - {link.resolve() for link in links} == set()


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("run --model gpt-4.1 --variant baseline", False),
        ("tag runs/ --judge=claude-sonnet-4-6 --dry-run", False),
        ("run --model openai:o3 --variant baseline", False),
        ("batch study.toml", False),
        ("batch study.toml --dry-run", True),
        ("batch scripted.toml", True),
        ("run --model scripted:clean --variant baseline", True),
    ],
)
def test_no_command_that_would_reach_a_model_is_run(line, runs):
    assert (why_not(line.split()) is None) == runs


def test_every_page_that_the_source_names_exists():
    for package in ("tui", "engine", "trajectories", "sps_reference", "benchmarks"):
        for source in (ROOT / package).rglob("*.py"):
            for page in re.findall(r"\b(?:docs|benchmarks)/[\w/-]+\.md", source.read_text()):
                assert (ROOT / page).exists(), f"{source}: {page}"


def test_every_link_in_the_manual_leads_somewhere():
    for page in (*MANUAL, ROOT / "CHANGELOG.md", *(ROOT / "benchmarks").glob("*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], (
                    f"{page.name}: {anchor}"
                )
