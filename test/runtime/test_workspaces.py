"""A CPU call's workspace is kept for the next call."""

import numpy as np
import pytest

import attnc
from attnc import reference
from attnc._runtime.launch import workspaces
from support.api_helpers import assert_close, inputs


@pytest.fixture
def idle(monkeypatch):
    monkeypatch.setattr(workspaces, "_idle", [])
    return workspaces._idle


def test_it_is_reused_whatever_it_holds(idle):
    arrays, split = inputs(batch=1, heads=1, queries=1, keys=3000), attnc.Schedule(max_splits=4, workers=4)
    first = attnc.attention(*arrays, schedule=split)
    [kept] = idle
    kept.fill(255)
    second = attnc.attention(*arrays, schedule=split)
    assert idle[0] is kept and not np.all(kept == 255)
    for out in (first, second):
        assert_close(out, reference.attention(*arrays).out)


def test_two_calls_at_once_share_none(idle):
    workspaces.give_back(workspaces.take(100))
    assert not np.shares_memory(workspaces.take(100), workspaces.take(100))


def test_a_large_one_is_not_kept(idle):
    workspaces.give_back(workspaces.take(workspaces.MOST_KEPT_BYTES + 1))
    assert not idle
