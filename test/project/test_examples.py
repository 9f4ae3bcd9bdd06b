"""Runs the examples, each of which checks its own result."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SLOW = ("generate",)


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.stem in SLOW))
        for path in sorted((ROOT / "examples").glob("*.py"))
    ],
)
def test_example(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
