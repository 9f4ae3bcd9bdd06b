"""One case for each seed, and the process that runs them."""

import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import traceback
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from attn_dialect.base import OpError
from attn_passes.backends.iree import IreeError
from attn_passes.conversion import text
from attn_tools.opt.flags import parse_flags
from attnc._runtime.compiler.job import Job, Source
from attnc._runtime.compiler.products import produce
from support.fuzz.kernels import rescheduled
from support.fuzz.mutations import command_line, mutated, valid_files
from support.gpu_samples import sample_for

SECONDS_FOR_A_CASE = 60
SHARE_THROUGH_LLVM = 0.03
ONE_IN_SO_MANY_IS_A_KERNEL = 5
_TARGETS = ["cpu", "cpu", "sm_90", "sm_90", "sm_80", "gfx942"]
_valid_files = cache(valid_files)


class Case(NamedTuple):
    source: str
    work: list[str] | Job
    """attn-opt's arguments, or a job for the compiler."""


class Outcome(NamedTuple):
    seed: int
    kind: str
    """How far it got, or "fault"."""
    detail: str = ""


def case_of(seed):
    random = Random(seed)
    if seed % ONE_IN_SO_MANY_IS_A_KERNEL == 0:
        return _kernel_case(random)
    source = mutated(random, random.choice(_valid_files()))
    if random.random() < 0.4:
        return Case(source, command_line(random))
    product = random.choice(["runnable", "standalone"]) if random.random() < SHARE_THROUGH_LLVM else "lowered"
    queries = random.choice([None, None, 1])
    return Case(source, Job(Source(source.encode(), "fuzz"), random.choice(_TARGETS), None, queries, product=product))


def _kernel_case(random):
    path = random.choice(sorted(Path(__file__).parents[2].glob("stored/gpu/*.mlir")))
    source = random.choice([mutated, rescheduled])(random, path.read_text())
    if random.random() < 0.2:
        return Case(source, command_line(random))
    product = random.choice(["runnable", "standalone"]) if random.random() < SHARE_THROUGH_LLVM else "lowered"
    return Case(source, Job(Source(source.encode(), "fuzz"), sample_for(path).target, product=product))


def outcome_of(seed):
    source, work = case_of(seed)
    is_read = False
    try:
        steps = parse_flags(work).steps if isinstance(work, list) else None
        module, is_read = text.read(source), True
        if steps is None:
            produce(work, lambda *_: None)
            return Outcome(seed, "lowered" if work.product == "lowered" else "compiled by LLVM")
        for step in steps:
            module = step.run(module)
        text.read(text.write(module))
        return Outcome(seed, "optimised")
    except Exception as error:
        is_from_iree = isinstance(error, IreeError) or "IREE cannot compile this" in str(error)
        if is_from_iree and "linalg." in source:  # Its diagnostics are about ops that are not ours.
            return Outcome(seed, "refused by IREE")
        if _is_diagnostic(error, is_read):
            return Outcome(seed, "refused by a pass" if is_read else "refused on reading")
        return Outcome(seed, "fault", "".join(traceback.format_exception(error, limit=-3)))


def _is_diagnostic(error, is_read):
    """Invalid IR after reading is a pass's doing, and a ValueError counts only if somebody wrote its message."""
    if isinstance(error, text.InvalidIR):
        return not is_read
    is_deliberate = traceback.extract_tb(error.__traceback__)[-1].line.startswith("raise ")
    return isinstance(error, OpError) or (isinstance(error, ValueError) and is_deliberate)


def outcomes(seeds):
    """One child runs case after case. If it dies or hangs, that case is a fault and a new child takes the rest."""
    while seeds:
        receiver, sender = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=_serve, args=(seeds, sender))
        child.start()
        sender.close()
        try:
            while seeds:
                yield receiver.recv()
                seeds = seeds[1:]
        except EOFError:
            child.join()
            kind = "crashed MLIR's parser" if _crashes_mlir(case_of(seeds[0]).source) else "fault"
            yield Outcome(seeds[0], kind, f"the process ended with {child.exitcode}")
            seeds = seeds[1:]
        finally:
            child.kill()
            child.join()


def all_outcomes(seeds):
    return list(outcomes(seeds))


def _crashes_mlir(source):
    """Some of MLIR's own parsers crash on bad text. That is not ours to mend, and is why the tools use a subprocess."""

    def read():
        _prepare_child()
        signal.alarm(SECONDS_FOR_A_CASE)
        text.read(source)

    child = multiprocessing.get_context("fork").Process(target=read)
    child.start()
    child.join()
    return child.exitcode in (-signal.SIGSEGV, -signal.SIGABRT)


def _prepare_child():
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stderr__.fileno())
    gc.freeze()


def _serve(seeds, sender):
    _prepare_child()
    for seed in seeds:
        signal.alarm(SECONDS_FOR_A_CASE)
        sender.send(outcome_of(seed))
