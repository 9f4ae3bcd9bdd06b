"""attn-opt's flags for looking at a run, and for passes of one's own."""

import re
from pathlib import Path

import pytest

from attn_passes.conversion import text
from attn_tools import opt

EXAMPLES = Path(__file__).parents[2] / "examples"
SOURCE, PLUGIN = str(EXAMPLES / "attention.mlir"), f"--load-pass-plugin={EXAMPLES / 'soft_cap_pass.py'}"


def test_the_ir_is_printed_around_the_named_passes_only(capfd):
    passes = ["--cse", "--attn-convert-to-online", "--attn-tile"]
    assert opt.main([SOURCE, *passes, "--mlir-print-ir-after=cse,attn-tile", "--mlir-print-ir-before", "cse"]) == 0
    assert re.findall(r"IR Dump (.*?) //", capfd.readouterr().err) == ["Before cse", "After cse", "After attn-tile"]


def test_timing_has_a_line_for_each_pass(capfd):
    assert opt.main([SOURCE, "--attn-convert-to-online", "--cse", "--mlir-timing"]) == 0
    names = re.findall(r"%\)  (.*)", capfd.readouterr().err)
    assert names == ["Parser", "attn-convert-to-online", "cse", "Output", "Total"]


@pytest.mark.parametrize("flag", ["--emit-bytecode", "--mlir-print-debuginfo"])
def test_the_output_reads_back_with_its_places(flag, tmp_path):
    path = tmp_path / "out"
    assert opt.main([SOURCE, flag, "-o", str(path)]) == 0
    assert path.read_bytes().startswith(b"ML\xefR") == (flag == "--emit-bytecode")
    written, given = text.read(path.read_bytes()), text.read(Path(SOURCE).read_bytes(), SOURCE)
    assert text.write(written) == text.write(given)
    assert list(map(text.Place.of, written.body.walk())) == list(map(text.Place.of, given.body.walk()))


@pytest.mark.parametrize("passes", ["--soft-cap=cap=2.5", "--pass-pipeline=builtin.module(soft-cap{cap=2.5}, cse)"])
def test_a_plugins_pass_runs_with_its_options(passes, capfd):
    assert opt.main([SOURCE, passes, PLUGIN]) == 0
    assert re.search(r"2\.5.*math\.tanh", capfd.readouterr().out, re.DOTALL)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--mlir-print-ir-after=attn-tlie", "--attn-tile"], "'attn-tlie', which is not among the passes"),
        (["--emit-bytecode", "--split-input-file"], "cannot be used together"),
        (["--load-pass-plugin=missing.py"], "missing.py"),
        ([f"--load-pass-plugin={text.__file__}"], "defines no pass"),
        ([PLUGIN, PLUGIN], "'soft-cap', which exists already"),
        ([PLUGIN, "--soft-cap=cap=high"], "expected cap=<float>"),
    ],
)
def test_a_bad_command_line_is_explained(arguments, message, capfd):
    assert opt.main([SOURCE, *arguments]) == 1
    assert message in capfd.readouterr().err
