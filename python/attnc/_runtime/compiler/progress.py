"""One line on a terminal that says what a long compilation or search is doing."""

import sys
import time

QUIET_SECONDS = 3
TICK_SECONDS = 0.5
_CLEAR = "\r\033[K"


class ProgressLine:
    def __init__(self, activity: str, quiet_seconds: float = QUIET_SECONDS) -> None:
        self._activity, self._quiet_seconds = activity, quiet_seconds
        self._start, self._is_shown = time.monotonic(), False

    def update(self, stage: str) -> None:
        seconds = time.monotonic() - self._start
        if seconds >= self._quiet_seconds and sys.stderr is not None and sys.stderr.isatty():
            self._is_shown = True
            print(
                f"{_CLEAR}attnc: {self._activity}: {stage}, {seconds:.0f} s",
                end="",
                file=sys.stderr,
                flush=True,
            )

    def close(self) -> None:
        if self._is_shown:
            print(_CLEAR, end="", file=sys.stderr, flush=True)
