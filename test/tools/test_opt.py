"""attn-opt's files and command line. What it does to IR is tested by lit."""

import codecs
import os
import signal
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import attnc
from attn_passes.build.values import constant_of
from attn_passes.conversion import text
from attn_tools import opt
from attn_tools.opt.flags import parse_flags
from attn_tools.opt.steps import PASSES
from support.api_helpers import mlir

TOOL = Path(sysconfig.get_path("scripts")) / "attn-opt"
EXAMPLE = (Path(__file__).parents[2] / "examples" / "attention.mlir").read_bytes()


def attn_opt(*arguments, source=b""):
    return subprocess.run([TOOL, *arguments], input=source, capture_output=True)


@pytest.mark.parametrize(
    "saved",
    [
        EXAMPLE.replace(b"\n", b"\r\n"),
        EXAMPLE.replace(b"\n", b"\r"),
        codecs.BOM_UTF8 + EXAMPLE,
        "// Größe ✓\n".encode() + EXAMPLE,
        "// Größe\n".encode("cp1252") + EXAMPLE,
        EXAMPLE.replace(b"  ", b"\t").rstrip(),
    ],
    ids=["crlf", "cr", "bom", "utf-8", "cp1252", "tabs"],
)
def test_files_as_people_save_them(saved):
    assert text.write(text.read(saved)) == text.write(text.read(EXAMPLE))


def test_utf_16_is_named():
    with pytest.raises(ValueError, match=r"a.mlir:1:1: error: .*UTF-16"):
        text.read(EXAMPLE.decode().encode("utf-16"), "a.mlir")


def test_ops_keep_the_users_places_through_mlirs_passes():
    source = "func.func @f() -> tensor<4xi32> {\n\n  %e = attn.iota -> tensor<4xi32> return %e : tensor<4xi32>\n}"
    module = text.run_upstream(text.read(source, "é.mlir"), "canonicalize")
    assert [text.Place.of(op) for op in list(module.walk())[2:]] == [("é.mlir", 3, 8), ("é.mlir", 3, 35)]


def test_weights_in_resources_and_long_constants_reach_the_kernel():
    values = np.arange(1024, dtype=np.float32).reshape(64, 16)
    digits = values.tobytes().hex()
    source = f"""
      !t = tensor<64x16xf32>
      func.func @main(%q: !t) -> !t {{
        %k = arith.constant dense<"0x{digits}"> : !t
        %v = arith.constant dense_resource<values> : !t
        %scale = arith.constant 1.0 : f32
        %out = attn.attention {{indexing_maps = [
            affine_map<(m, d, k, n) -> (m, d)>, affine_map<(m, d, k, n) -> (k, d)>, affine_map<(m, d, k, n) -> (k, n)>,
            affine_map<(m, d, k, n) -> ()>, affine_map<(m, d, k, n) -> (m, n)>]}}
            ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%q : !t) {{ ^bb0(%s: f32): attn.yield %s : f32 }} -> !t
        return %out : !t
      }}
      {{-# dialect_resources: {{builtin: {{values: "0x40000000{digits}"}}}} #-}}"""
    got = attnc.compile_attention(source, target="cpu")(np.ones_like(values))
    np.testing.assert_allclose(got, np.broadcast_to(values[-1], values.shape), rtol=1e-6)


def test_a_signature_with_a_type_that_only_mlir_can_read():
    encoded = "tensor<8xf32, #iree_encoding.testing<>>"
    identity = f"func.func @identity(%x: {encoded}) -> {encoded} {{ return %x : {encoded} }}"
    with pytest.raises(attnc.InvalidProgram, match="unsupported encoding"):
        attnc.compile_attention(mlir() + identity, "cpu")


@pytest.mark.parametrize(
    ("spelled", "element", "number"),
    [("0.125", "bf16", 0.125), ("0xFF800000", "f32", -np.inf), ("-3", "i64", -3), ("false", "i1", 0)],
)
def test_a_splat_is_read_without_its_elements(spelled, element, number):
    module = text.read(f"%0 = arith.constant dense<{spelled}> : tensor<1048576x1048576x{element}>")
    assert constant_of(module.body.block.first_op.results[0]) == number


def test_a_failed_run_leaves_the_output_alone(tmp_path):
    output = tmp_path / "größe out.mlir"
    assert attn_opt("-o", output, source=EXAMPLE).returncode == 0
    kept = output.read_bytes()
    assert b"attn.attention" in kept
    failed = attn_opt(output, "-o", output, "--attn-tile=block-m=0")
    assert failed.returncode == 1 and f"{output}:".encode() in failed.stderr
    assert output.read_bytes() == kept


@pytest.mark.parametrize(
    ("fault", "seconds", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "60", "crashed (Killed)"),
        (signal.pause, "0.2", "took over 0.2 s"),
    ],
    ids=["crash", "hang"],
)
def test_a_fault_names_the_stage_and_leaves_a_reproducer(fault, seconds, message, tmp_path, monkeypatch, capsys):
    (tmp_path / "a.mlir").write_bytes(EXAMPLE)
    monkeypatch.setattr(text, "read", lambda *_: fault())
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("ATTNC_COMPILE_TIMEOUT", seconds)
    assert opt.main([str(tmp_path / "a.mlir")]) == 1
    said, reproducer = capsys.readouterr().err.splitlines()[0].split("; reproducer: ")
    assert message in said and said.endswith("while reading the input")
    assert Path(reproducer).read_bytes() == EXAMPLE


def test_a_missing_file(tmp_path):
    failed = attn_opt(tmp_path / "none.mlir")
    assert failed.returncode == 1 and failed.stderr.startswith(b"attn-opt: error:") and b"none.mlir" in failed.stderr


def test_help_lists_the_passes(capsys):
    with pytest.raises(SystemExit):
        parse_flags(["--help"])
    shown = capsys.readouterr().out
    assert all(f"--{name}" in shown for name in PASSES) and "[block-m=<int>]" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--attn-tiles"], "unknown pass or flag 'attn-tiles'"),
        (["--attn-tile=size=1"], "attn-tile has no option 'size'; its options are: block-m, block-n"),
        (["--attn-tile=block-m=many"], "expected block-m=<int>, got 'block-m=many'"),
        (["--attn-export-iree=for-gpu=maybe"], "expected for-gpu=<bool>"),
        (["--cse=size=1"], "no such option size"),
        (["--pass-pipeline=builtin.module(cse"], "cannot parse the pipeline"),
        (["--pass-pipeline=cse) cse"], "cannot parse the pipeline"),
        (["--pass-pipeline=cse cse"], "expected a pass, got 'cse cse'"),
        (["--pass-pipeline=cse", "--cse"], "cannot be used together"),
        (["a.mlir", "b.mlir"], "unrecognized arguments: b.mlir"),
    ],
)
def test_bad_command_lines(arguments, message):
    with pytest.raises(ValueError) as raised:
        parse_flags(arguments)
    assert message in str(raised.value)


def test_a_pass_of_mlir_is_nested_where_it_must_be():
    [step] = parse_flags(["--affine-loop-tile=tile-size=2"]).steps
    assert step.work == "func.func(affine-loop-tile{tile-size=2})"


@pytest.mark.parametrize("narrow", ["f4E2M1FN", "f6E2M3FN"])
def test_a_float_that_no_chip_has_is_named(narrow):
    rounded = f"%a = arith.truncf %score : f32 to {narrow}\n%b = arith.extf %a : {narrow} to f32\nattn.yield %b"
    with pytest.raises(attnc.InvalidProgram, match=f"cannot use {narrow}"):
        attnc.compile_attention(mlir().replace("attn.yield %score", rounded), "sm_80")
