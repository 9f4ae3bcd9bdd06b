"""The reference and the tutorial say what the code does."""

import re
import runpy
import shlex
from pathlib import Path

from attn_passes import text
from attn_tools.opt.flags import parse_flags

DOCS = Path(__file__).parents[1] / "docs"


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
