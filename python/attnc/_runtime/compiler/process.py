"""Starts, watches and stops the compiler's processes.

Importing the compiler takes about as long as a compilation, so a process waits a few seconds for another job.
"""

import atexit
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import PathFinder
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from attn_passes.targets import TARGETS, cores, cpus
from attnc._frontend.checks import mismatch
from attnc._runtime.compiler.job import CompileError, Files, InvalidProgram, Job, Source
from attnc._runtime.compiler.progress import TICK_SECONDS, ProgressLine

DEFAULT_TIMEOUT_SECONDS = 300
IDLE_SECONDS = 10
_SHOWN_LOG_BYTES = 2000


def _interpreter() -> list[str]:
    """It gets this process's path, so it can skip the .pth files, unless one of them has to find a package."""
    is_on_path = all(map(PathFinder.find_spec, ("attn_dialect", "attn_passes", "attnc", "xdsl", "iree", "numpy")))
    return [sys.executable, "-P", *["-S"] * is_on_path]


def _environment() -> dict[str, str]:
    host = TARGETS["cpu"].cpu
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "OPENBLAS_NUM_THREADS": "1",
        cpus.KNOWN_HOST: host.name if host else "",
    }


class _Worker:
    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.connection, theirs = Pipe()
        with theirs:
            # A session of its own keeps Ctrl-C from it, and lets one signal reach the linker that it may start.
            self.process = subprocess.Popen(
                [*_interpreter(), "-m", "attnc._runtime.compiler.worker", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self.log,
                stderr=self.log,
                pass_fds=[theirs.fileno()],
                env=_environment(),
                start_new_session=True,
            )
        # Schedules go by the compiler's CPUs. It starts with this thread's, which OpenMP may have bound to one.
        cores.set_affinity(self.process.pid, cores.usable_cpus())

    def run(
        self, job: Job, seconds: float, progress: dict[str, Any], meanwhile: Callable[[], object] | None
    ) -> tuple[str, Any]:
        """The outcome, "done", "refused" or "failed", with the files or the reason."""
        deadline, line = time.monotonic() + seconds, ProgressLine(f"compiling for {job.target}")
        self.log.truncate(0)
        try:
            self.connection.send((job, seconds))
            if meanwhile:
                meanwhile()
            while (left := deadline - time.monotonic()) > 0:
                if self.connection.poll(min(left, TICK_SECONDS)):
                    kind, content = self.connection.recv()
                    if kind not in progress:
                        return kind, content
                    progress[kind] = content
                line.update(progress["stage"])
        except (EOFError, ConnectionError):
            status = self.process.wait()
            return "failed", f"it died ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"
        finally:
            line.close()
        return "failed", f"it took over {seconds:g} s (ATTNC_COMPILE_TIMEOUT)"

    def output(self) -> bytes:
        self.log.seek(0)
        return self.log.read()

    def stop(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.close()

    def close(self) -> None:
        self.connection.close()
        self.log.close()


_idle: dict[_Worker, threading.Timer] = {}
"""Whoever takes a worker out of here owns it."""


def compile_in_subprocess(job: Job, meanwhile: Callable[[], object] | None = None) -> Files:
    """`meanwhile` runs while the compiler works."""
    seconds = time_limit()
    progress = {"stage": "import", "input": job.program.data if isinstance(job.program, Source) else b""}
    worker, outcome = _take_worker(), "failed"
    try:
        outcome, content = worker.run(job, seconds, progress, meanwhile)
        log = worker.output()
    finally:
        if outcome == "failed":
            worker.stop()
        else:
            _keep(worker)
    if outcome == "refused":
        raise InvalidProgram(content, str(progress["stage"]))
    if outcome == "failed":
        raise _failure(job, content, progress, log)
    return content


def time_limit() -> float:
    setting = os.environ.get("ATTNC_COMPILE_TIMEOUT") or str(DEFAULT_TIMEOUT_SECONDS)
    with suppress(ValueError):
        if 0 < float(setting) <= 1e6:
            return float(setting)
    raise ValueError(mismatch("ATTNC_COMPILE_TIMEOUT", repr(setting), "seconds, above 0 and up to a million"))


def _failure(job: Job, reason: str, progress: dict[str, Any], log: bytes) -> CompileError:
    message = f"the compiler failed in stage {progress['stage']}: {reason}"
    if log:
        message += "\n" + log[:_SHOWN_LOG_BYTES].decode(errors="replace").rstrip()
    shown_job = job._replace(program=Source(b"", job.program.name)) if isinstance(job.program, Source) else job
    reproducer, note = save_reproducer(progress["input"], f"{shown_job}\n".encode() + log)
    return CompileError(f"{message}\n{note}", progress["stage"], reproducer)


def save_reproducer(source: bytes, log: bytes) -> tuple[Path | None, str]:
    """The path of the compiler's input, and a line that says where it is."""
    try:
        reproducer = Path(tempfile.mkdtemp(prefix="attnc-reproducer-"), "input.mlir")
        reproducer.write_bytes(source)
        reproducer.with_name("log.txt").write_bytes(log)
    except OSError as error:
        return None, f"no reproducer could be written: {error}"
    return reproducer, f"reproducer: {reproducer}"


def _take_worker() -> _Worker:
    with suppress(KeyError):
        while True:
            worker, timer = _idle.popitem()
            timer.cancel()
            if worker.process.poll() is None:
                return worker
            worker.stop()
    return _Worker()


def _keep(worker: _Worker) -> None:
    timer = _idle[worker] = threading.Timer(IDLE_SECONDS, _retire, [worker])
    timer.daemon = True
    timer.start()


def _retire(worker: _Worker) -> None:
    if timer := _idle.pop(worker, None):
        timer.cancel()
        worker.stop()


@atexit.register
def stop_idle_workers() -> None:
    for worker in list(_idle):
        _retire(worker)


def _leave_workers_to_parent() -> None:
    while _idle:
        worker, _ = _idle.popitem()
        worker.process.returncode = 0
        worker.close()


os.register_at_fork(after_in_child=_leave_workers_to_parent)
