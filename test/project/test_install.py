"""attnc works once installed outside the checkout. The dependencies are borrowed, so nothing is downloaded."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from iree.compiler import ir

from support.api_helpers import python

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "attention.mlir"
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
USE = """
import sys, numpy as np, attnc
from attnc import reference
assert attnc.__file__.startswith(sys.prefix), attnc.__file__
q, k, v = np.random.default_rng(0).standard_normal((3, 1, 12, 1024, 64), np.float32)
expected = reference.attention(q, k, v, causal=True, rows=[0, 500, 1023]).out
for out in attnc.attention(q, k, v, causal=True), attnc.load("example.vmfb")(q[0], k[0], v[0])[None]:
    np.testing.assert_allclose(out[:, :, [0, 500, 1023]], expected, atol=1e-5)
"""
SUM_OF_ONES = "import attnc, numpy; print(attnc.attention(*numpy.ones((3, 1, 1, 2, 4), 'f4')).sum())"


def run(folder, *command):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    environment["ATTNC_CACHE_DIR"] = str(folder / "cache")
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of what is on disk, committed or not."""
    copy = tmp_path / "source"
    for name in ("attn_dialect", "passes", "python", "tools"):
        shutil.copytree(ROOT / name, copy / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    run(source, sys.executable, "-m", "pip", "wheel", *OFFLINE, ".")
    return next(source.glob("attnc-*.whl"))


def git_url(source):
    run(source, "git", "init")
    run(source, "git", "add", ".")
    settings = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    run(source, "git", *settings, "commit", "--message=Source")
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_installed(tmp_path, source, package):
    prefix = tmp_path / "environment"
    venv.create(prefix, symlinks=True)
    # Python does not read the .pth files of a directory that a .pth file names, so an editable attnc stays hidden.
    (next(prefix.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    tools = prefix / "bin"
    run(tmp_path, tools / "python", "-m", "pip", "install", *OFFLINE, "--ignore-installed", package(source))
    shutil.rmtree(source)

    assert "attn.matmul" in run(tmp_path, tools / "attn-opt", EXAMPLE, "--attn-decompose")
    run(tmp_path, tools / "attn-compile", EXAMPLE, "--target=cpu", "-o", "example.vmfb")
    run(tmp_path, tools / "python", "-c", USE)
    assert sorted(it.name for it in prefix.glob("lib/*/site-packages/attn_tools/bench/*.csv")) == [
        "workloads-cpu.csv",
        "workloads.csv",
    ]


def test_iree_and_the_temporary_directory_under_a_name_with_spaces(tmp_path):
    folder = tmp_path / "Zoë's files"
    original, tools = Path(ir.__file__).parent, folder / "iree" / "compiler"
    shutil.copytree(original, tools, copy_function=os.symlink)
    code = f"from iree.compiler import ir; assert ir.__file__.startswith({str(folder)!r})\n{SUM_OF_ONES}"
    assert (
        python(
            code, PYTHONPATH=os.pathsep.join([str(folder), *sys.path]), TMPDIR=str(folder), ATTNC_CACHE_DIR=str(folder)
        )
        == "8.0"
    )
