"""A short run of the fuzzer in `fuzz`."""

import os
from collections import Counter

import pytest

from support.fuzz import cases


def test_mutated_files_compile_or_get_a_diagnostic():
    outcomes = list(cases.outcomes(range(100)))
    assert [it for it in outcomes if it.kind == "fault"] == []
    counts = Counter(it.kind for it in outcomes)
    assert all(counts[kind] for kind in ("refused on reading", "refused by a pass", "optimised", "lowered"))


@pytest.mark.parametrize("fault", [lambda _: int("x"), lambda _: os._exit(1)], ids=["traceback", "crash"])
def test_a_fault_is_noticed(monkeypatch, fault):
    monkeypatch.setattr(cases, "case_of", lambda seed: cases.Case("", []))
    monkeypatch.setattr(cases.text, "read", fault)
    assert [it.kind for it in cases.outcomes([0, 1])] == ["fault", "fault"]
