"""The line that a long compilation shows."""

import pytest

import attnc
from attnc.compiler import progress


@pytest.mark.parametrize("is_terminal", [True, False])
def test_it_shows_on_a_terminal_alone_and_is_erased(is_terminal, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("ATTNC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress.sys.stderr, "isatty", lambda: is_terminal)
    with pytest.raises(ValueError, match="holds no attention"):
        attnc.compile_attention("module {}", "cpu")
    shown = capsys.readouterr().err
    assert (
        ("attnc: compiling for cpu: pass after" in shown and shown.endswith("\r\033[K")) if is_terminal else not shown
    )
