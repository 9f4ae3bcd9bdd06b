"""Runs the examples, each of which checks its own result, and the code of docs/variants.md."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_example(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


def test_the_page_on_variants_prints_what_it_shows(capsys):
    page = (ROOT / "docs" / "variants.md").read_text(encoding="utf-8")
    code, shown = ("".join(re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL)) for kind in ("python", "text"))
    exec(code, {})
    assert capsys.readouterr().out == shown
