"""A short run of the fuzzer in `fuzz`."""

import multiprocessing
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import pytest

from support.fuzz import cases


def test_mutated_files_compile_or_get_a_diagnostic():
    # The fuzzer forks, which is safe only in a process that has started no threads.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        outcomes = fresh.submit(cases.all_outcomes, range(100)).result()
    assert [it for it in outcomes if it.kind == "fault"] == []
    counts = Counter(it.kind for it in outcomes)
    assert all(counts[kind] for kind in ("refused on reading", "refused by a pass", "optimised", "lowered"))


@pytest.mark.parametrize("fault", [lambda _: int("x"), lambda _: os._exit(1)], ids=["traceback", "crash"])
def test_a_fault_is_noticed(monkeypatch, fault):
    monkeypatch.setattr(cases, "case_of", lambda seed: cases.Case("", []))
    monkeypatch.setattr(cases.text, "read", fault)
    assert [it.kind for it in cases.outcomes([0, 1])] == ["fault", "fault"]
