"""attn-compile."""

import codecs
import io
import re
import subprocess

import numpy as np
import pytest

import attnc
from attn_passes.conversion import text
from attn_tools.compile import main
from attnc import reference
from support.api_helpers import assert_close, inputs, mlir, mlir_inputs, tool


def test_from_standard_input_to_standard_output(tmp_path):
    command = [tool("attn-compile"), "--target", "cpu"]
    done = subprocess.run(command, input=mlir().encode(), capture_output=True, check=True)
    (tmp_path / "model.vmfb").write_bytes(done.stdout)
    q, k, v = mlir_inputs()
    expected = reference.attention(q[None], k[None], v[None], scale=0.5).out[0]
    assert_close(attnc.load(tmp_path / "model.vmfb")(q, k, v), expected)


def test_from_flags(tmp_path):
    flags = "--target cpu --head-dim 16 --group-size 2 --causal --sinks"
    assert main([*flags.split(), "-o", str(tmp_path / "my model.vmfb")]) == 0
    arrays, sinks = inputs(heads=4, kv_heads=2), np.arange(4.0)
    expected = reference.attention(*arrays, causal=True, sinks=sinks).out
    assert_close(attnc.load(tmp_path / "my model.vmfb")(*arrays, sinks), expected)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--emit imported --window 7,", "#attn.band<left = 7, align = end>"),
        ("--emit imported --causal-top-left --window 4", "#attn.band<left = 3, right = 0, align = start>"),
        ("--emit imported --scale arg --mask bool", "%scale: f32, %mask: tensor<?x?x?x?xi1>"),
        ("--emit scheduled --schedule block_n=48", "block_n = 48"),
        ("--emit split --queries 1", "attn.merge"),
        (
            "--emit signature --group-size 2 --causal --sinks",
            "sinks: f32[heads]) -> (out: f32[batch, heads, q_len, 16])",
        ),
        ("--emit asm --group-size 2 --causal --sinks", "attn_kernel_0"),
    ],
)
def test_emit(flags, expected, capsys):
    assert main(["--target", "cpu", "--head-dim", "16", *flags.split()]) == 0
    assert expected in capsys.readouterr().out


def in_old_iree_syntax(source):
    return re.sub(rb"attn\.(?=attention|yield)", b"iree_linalg_ext.", source)


def as_bytecode(source):
    written = io.BytesIO()
    text.to_mlir(text.read(source)).operation.write_bytecode(written)
    return written.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        lambda source: codecs.BOM_UTF8 + "// Größe ✓\n".encode() + source.replace(b"\n", b"\r\n"),
        lambda source: source.replace(b" attn.", b"\tattn."),
        in_old_iree_syntax,
        as_bytecode,
    ],
    ids=["windows", "tabs", "old-iree", "bytecode"],
)
@pytest.mark.parametrize("is_large", [False, True], ids=["small", "large"])
def test_files_as_people_save_them(saved, is_large, tmp_path, monkeypatch, capsys):
    """A large file takes another way in, which splits off its weights."""
    if is_large:
        monkeypatch.setattr("attnc._frontend.models.from_mlir.LARGEST_WITHOUT_WEIGHTS", 0)
    path = tmp_path / "größe 模型.mlir"
    path.write_bytes(saved(mlir().encode()))
    assert main([str(path), "--target", "cpu", "--emit", "imported"]) == 0
    shown = capsys.readouterr().out
    assert "attn.attention" in shown and "arith.constant 5.000000e-01" in shown


def test_a_failure_names_the_line_and_keeps_the_output(tmp_path, capsys):
    source, output = tmp_path / "bad.mlir", tmp_path / "model.vmfb"
    source.write_text(mlir().replace("(b, k2, n)>", "(b, k2)>"))
    output.write_text("from before")
    assert main([str(source), "--target", "cpu", "-o", str(output)]) == 1
    assert capsys.readouterr().err.startswith(f"{source}:5:10: error: 'attn.attention' op value has rank 3")
    assert output.read_text() == "from before"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("missing.mlir", "No such file or directory: 'missing.mlir'"),
        ("--head-dim 16 --window 0", "window: got 0"),
        ("--head-dim 16 --emit imported -o missing/out.mlir", "No such file or directory: 'missing/out.mlir'"),
    ],
)
def test_errors_exit_with_1(flags, message, capsys):
    assert main(flags.split()) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("a.mlir --head-dim 16", "not both"),
        ("--causal", "needs --head-dim"),
        ("--schedule tile=3", "expected KEY=N with a key among block_m"),
    ],
)
def test_misuse_exits_with_2(flags, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(flags.split())
    assert message in capsys.readouterr().err
