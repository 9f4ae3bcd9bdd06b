"""Keeps `Contestants` in a process of its own, so that several compile at once and a crash ends only one of them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from attn_tools.bench.contestants import Contestants, Crash, Failure
from attn_tools.bench.workloads import Workload


class Job:
    """The process starts at the first call, and again at the first one after a crash."""

    def __init__(self, workloads: Sequence[Workload], device: str, timeout: float) -> None:
        self._workloads, self._device, self._timeout = workloads, device, timeout
        self._running: tuple[BaseProcess, Connection] | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """As `Contestants.call`."""
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the run has ended")
            process, connection = self._running = self._running or self._start()
        try:
            connection.send((method, arguments))
            is_in_time = connection.poll(self._timeout)
            reply = connection.recv() if is_in_time else Crash("failed", f"it took over {self._timeout:g} s")
        except (EOFError, OSError):
            process.join()
            reply = Crash("failed", f"its process ended with status {process.exitcode}")
        if isinstance(reply, Crash):
            self._stop()
        if isinstance(reply, Failure):
            raise reply
        return reply

    def close(self) -> None:
        """Another thread may be in a call."""
        self._is_closed = True
        self._stop()

    def _start(self) -> tuple[BaseProcess, Connection]:
        # CUDA does not survive a fork.
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=_serve, args=(theirs, self._workloads, self._device), daemon=True)
            process.start()
        return process, ours

    def _stop(self) -> None:
        with self._lock:
            if self._running:
                process, _ = self._running
                process.kill()
                process.join()
            self._running = None


def _serve(connection: Connection, workloads: Sequence[Workload], device: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Otherwise torch.compile starts a process for each core, in each job.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    contestants = Contestants(workloads, device)
    with suppress(EOFError, ConnectionError):
        while True:
            method, arguments = connection.recv()
            try:
                reply = contestants.call(method, *arguments)
            except Failure as failure:
                reply = failure
            connection.send(reply)
