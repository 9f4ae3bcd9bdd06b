"""--mlir-timing"""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Timing:
    def __init__(self) -> None:
        self._seconds: list[tuple[str, float]] = []

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds.append((name, time.perf_counter() - start))

    def report(self) -> str:
        """In the layout of mlir-opt's."""
        total = sum(seconds for _, seconds in self._seconds)
        rule = f"==={'-' * 73}==="
        title = [rule, "... Execution time report ...".center(len(rule)).rstrip(), rule]
        rows = [f"{seconds:10.4f} ({seconds / total:6.1%})  {name}" for name, seconds in self._seconds]
        heading = [f"  Total Execution Time: {total:.4f} seconds", "", "  ----Wall Time----  ----Name----"]
        return "\n".join([*title, *heading, *rows, f"{total:10.4f} (100.0%)  Total"])
