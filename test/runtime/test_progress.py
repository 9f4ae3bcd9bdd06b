"""The line that a long compilation shows."""

from functools import partial

import pytest

import attnc
from attnc._runtime.compiler import process, progress


@pytest.mark.parametrize("is_terminal", [True, False])
def test_it_shows_on_a_terminal_alone_and_is_erased(is_terminal, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("ATTNC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(process, "ProgressLine", partial(progress.ProgressLine, quiet_seconds=0))
    monkeypatch.setattr(progress.sys.stderr, "isatty", lambda: is_terminal)
    with pytest.raises(ValueError, match="holds no attention"):
        attnc.compile_attention("module {}", "cpu")
    shown = capsys.readouterr().err
    if is_terminal:
        assert "attnc: compiling for cpu: pass after" in shown and shown.endswith("\r\033[K")
    else:
        assert not shown
