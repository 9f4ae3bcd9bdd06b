"""The disk cache, and the compiler's process."""

import errno
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import attnc
from attn_passes.targets import TARGETS
from attnc._runtime import machine
from attnc._runtime.compiler import cache, process
from attnc.compiled import job_for
from support.api_helpers import mlir, python

# Printing the stages is the cheapest job there is.
JOB = job_for(mlir(), "cpu", None, None)[0]._replace(product="stages")


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTNC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path / "cache"


def compilations_for(*jobs):
    before = attnc.cache_info().compilations
    with ThreadPoolExecutor(len(jobs)) as pool:
        assert all(b"attn.grid" in files["decomposed"] for files in pool.map(cache.files_for, jobs))
    return attnc.cache_info().compilations - before


def workers_of(pid):
    """That process's children which run the compiler."""
    children = [it for task in Path(f"/proc/{pid}/task").glob("*/children") for it in read_proc(task).split()]
    return [int(child) for child in children if b"compiler.worker" in read_proc(f"/proc/{int(child)}/cmdline")]


def read_proc(path):
    try:
        return Path(path).read_bytes()
    except OSError:  # The thread or the process has just ended.
        return b""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def test_a_second_process_needs_no_compiler():
    code = """if True:
        import sys, numpy as np, attnc
        ones = np.ones((1, 1, 3, 8), np.float32)
        assert np.allclose(attnc.attention(ones, ones, ones), 1)
        print(attnc.cache_info().compilations, [it for it in ("xdsl", "iree.compiler", "torch") if it in sys.modules])
    """
    assert [python(code), python(code)] == ["1 []", "0 []"]


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_the_compiler_starts_without_numpy(target):
    process.stop_idle_workers()
    attnc.compile_attention(attnc.Attention(64, dtype="f16", causal=True), target)
    [worker] = workers_of(os.getpid())
    assert b"_multiarray_umath" not in Path(f"/proc/{worker}/maps").read_bytes()


def test_threads_share_one_compilation():
    assert compilations_for(JOB, JOB, JOB, JOB) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-40], lambda data: data.replace(b"attn.grid", b"attn.gird")],
    ids=["empty", "truncated", "changed"],
)
def test_a_damaged_entry_is_rebuilt(directory, damage):
    compilations_for(JOB)
    [entry] = directory.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compilations_for(JOB), compilations_for(JOB)] == [1, 0]


def test_a_cache_that_cannot_be_written_only_costs_time(directory):
    directory.write_text("a file, where the directory should be")
    assert [compilations_for(JOB), compilations_for(JOB)] == [1, 1]


def test_a_full_disk_only_costs_time(directory, monkeypatch):
    def fill_up(path, data):
        path.write_text("the first few bytes")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert compilations_for(JOB) == 1
    assert not list(directory.iterdir())


def test_a_read_only_cache_is_still_read(monkeypatch):
    def refuse(path):
        raise OSError(errno.EROFS, "Read-only file system")

    compilations_for(JOB)
    monkeypatch.setattr(Path, "touch", refuse)
    assert compilations_for(JOB) == 0


def test_a_kill_in_mid_write_leaves_no_entry(directory, monkeypatch):
    def write_half_and_die():
        Path.write_bytes = lambda path, data: (path.write_text("half"), os.kill(os.getpid(), signal.SIGKILL))
        cache._write(directory / f"{'0' * 64}.zip", "0" * 64, {"code": b"whole"})

    writer = multiprocessing.get_context("fork").Process(target=write_half_and_die)
    writer.start()
    writer.join()
    assert [path.suffix for path in directory.iterdir()] == [".tmp"]
    monkeypatch.setattr(cache, "MAX_BYTES", 0)
    cache._evict(directory)
    assert not list(directory.iterdir())


def test_a_reader_never_sees_another_process_write(directory):
    key, files = "0" * 64, {"code": bytes(10**6)}
    path = directory / f"{key}.zip"
    cache._write(path, key, files)
    forking = multiprocessing.get_context("fork")
    writer = forking.Process(target=lambda: [cache._write(path, key, files) for _ in range(50)])
    writer.start()
    while writer.is_alive():
        assert cache._read(path, key) == files
    assert writer.exitcode == 0


def test_an_entry_under_another_key_is_not_taken(directory):
    other = JOB._replace(queries=1)
    compilations_for(other)
    [entry] = directory.iterdir()
    entry.rename(entry.with_stem(cache._key(JOB)))
    assert compilations_for(JOB) == 1


def test_the_least_recently_used_entries_go(directory, monkeypatch):
    first, second, third = (JOB._replace(queries=number) for number in (1, 2, 3))
    compilations_for(first)
    [entry] = directory.iterdir()
    monkeypatch.setattr(cache, "MAX_BYTES", entry.stat().st_size * 2.5)
    bystander = directory / "notes.zip"
    bystander.write_bytes(bytes(10**6))
    assert [compilations_for(job) for job in (second, first, third, first, second)] == [1, 0, 1, 0, 1]
    assert bystander.exists()


def test_the_key_covers_the_host_and_the_options(monkeypatch):
    def key_of(factor=1.0, target="cpu", schedule=None, **options):
        described = attnc.Attention(8, score_mod=lambda score, *_: score * factor, **options)
        return cache._key(job_for(described, target, schedule, None)[0])

    keys = [key_of(), key_of(2.0), key_of(target="sm_90"), key_of(schedule=attnc.Schedule(block_n=8)), key_of(scale=1)]
    assert key_of() == keys[0]
    monkeypatch.setattr(machine, "core_count", lambda: 999)
    keys.append(key_of())
    monkeypatch.setitem(TARGETS, "cpu", replace(TARGETS["cpu"], cpu=replace(TARGETS["cpu"].cpu, name="another")))
    keys.append(key_of())
    assert len(set(keys)) == len(keys)


def test_the_key_covers_the_libraries(monkeypatch):
    before = cache._toolchain.__wrapped__()
    monkeypatch.setattr(machine, "library_versions", lambda: {"iree-base-compiler": "99"})
    assert cache._toolchain.__wrapped__() != before


def test_the_key_covers_the_source(tmp_path):
    copy = shutil.copytree(Path(attnc.__file__).parent, tmp_path / "source" / "attnc")
    code, path = "from attnc._runtime.compiler.cache import _toolchain; print(_toolchain())", str(copy.parent)
    before = python(code, PYTHONPATH=path)
    with open(copy / "_frontend" / "build.py", "a") as file:
        file.write("# changed\n")
    assert python(code, PYTHONPATH=path) != before


def test_a_forked_child_compiles_for_itself():
    code = """if True:
        import os, attnc
        from attnc.compiled import job_for, stage_text
        def sees_own_size(size):
            return f"x{size}xf32" in stage_text(job_for(attnc.Attention(size), "cpu", None, None)[0], "imported")
        sees_own_size(8)
        if not (child := os.fork()):
            raise SystemExit(not sees_own_size(24))
        print(sees_own_size(40), os.waitpid(child, 0)[1])
    """
    assert python(code) == "True 0"


def test_a_timeout_leaves_a_reproducer_and_no_process(monkeypatch):
    process.stop_idle_workers()
    monkeypatch.setenv("ATTNC_COMPILE_TIMEOUT", "0.01")
    with pytest.raises(attnc.CompileError, match=r"stage import: it took over 0\.01 s") as caught:
        attnc.compile_attention(mlir(), "cpu")
    assert caught.value.reproducer.read_text() == mlir()
    assert not workers_of(os.getpid())


def test_a_crash_becomes_an_exception():
    process.stop_idle_workers()
    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(cache.files_for, JOB)
        [worker] = wait_for(lambda: workers_of(os.getpid()))
        os.kill(worker, signal.SIGKILL)
        with pytest.raises(attnc.CompileError, match=r"it died \(Killed\)\nreproducer: .*input.mlir"):
            compiling.result()
    assert compilations_for(JOB) == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_compiler_ends_with_its_caller(ending):
    code = """if True:
        import signal, attnc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        attnc.compile_attention(attnc.Attention(8), "cpu")
    """
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as caller:
        [worker] = wait_for(lambda: workers_of(caller.pid))
        caller.send_signal(ending)
    assert caller.returncode == -ending
    assert wait_for(lambda: not read_proc(f"/proc/{worker}/cmdline"))


def test_an_idle_compiler_ends(monkeypatch):
    process.stop_idle_workers()
    monkeypatch.setattr(process, "IDLE_SECONDS", 0.01)
    compilations_for(JOB)
    assert wait_for(lambda: not workers_of(os.getpid()))
