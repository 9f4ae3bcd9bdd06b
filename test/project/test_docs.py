"""The manual says what the code does."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from attn_passes.conversion import text
from attn_tools.bench.results import markdown, read_results
from attn_tools.opt.flags import parse_flags

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
SLOW = ("autotuning", "distributed", "transformers")


def blocks(page, kind):
    return "".join(re.findall(rf"```{kind}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(it, id=it.stem, marks=[pytest.mark.slow] * (it.stem in SLOW))
        for it in PAGES
        if blocks(it, "python")
    ],
)
def test_the_samples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    as_torchrun = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    for name, value in {**as_torchrun, "GLOO_SOCKET_IFNAME": "lo", "ATTNC_TUNED_DIR": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    exec(blocks(page, "python"), {})
    assert capsys.readouterr().out == blocks(page, "text")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", it.lower()).replace(" ", "-") for it in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / name if name else page
        assert linked.exists() and (not anchor or anchor in anchors(linked)), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text("utf-8"))) == {it.name for it in PAGES[2:]}


@pytest.mark.parametrize("results", sorted((DOCS / "results").glob("*.csv")), ids=lambda path: path.stem)
def test_the_tables_of_speed_are_those_of_the_results(results):
    assert markdown(read_results([results])) in (DOCS / "performance.md").read_text("utf-8")


def test_the_reference_is_current():
    generator = runpy.run_path(str(DOCS / "generate_reference.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["reference"](), "run python docs/generate_reference.py"


def test_the_tutorial_shows_what_each_pass_prints():
    sections = re.findall(r"## `(--.*?)`\n.*?```mlir\n(.*?)\n```", (DOCS / "tutorial.md").read_text("utf-8"), re.DOTALL)
    assert len(sections) == 8
    module = text.read((DOCS / "tutorial.mlir").read_bytes())
    for flag, listing in sections:
        [step] = parse_flags(shlex.split(flag)).steps
        module = step.run(module)
        printed = iter(text.write(module).splitlines())
        for line in listing.splitlines():
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert any(re.fullmatch(pattern, it.strip()) for it in printed), f"{flag} does not print: {line}"
