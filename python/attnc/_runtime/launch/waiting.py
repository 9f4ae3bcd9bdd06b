"""Calls into IREE that wait for its threads."""

import os
from contextlib import suppress
from typing import Any

_NO_PRIORITY = os.sched_param(0)


def invoke_and_wait(context: Any, function: Any, arguments: Any, results: Any) -> None:
    """The caller must not take the core of the worker that wakes it.

    In IREE 3.14 it would then spin until that worker goes on, at the scheduler's next tick: up to 4 ms later. Linux
    lets no thread with the batch policy preempt another on waking.
    """
    is_ordinary = os.sched_getscheduler(0) == os.SCHED_OTHER
    try:
        if is_ordinary:
            _set_policy(os.SCHED_BATCH)
        context.invoke(function, arguments, results)
    finally:
        if is_ordinary:
            _set_policy(os.SCHED_OTHER)


def _set_policy(policy: int) -> None:
    with suppress(OSError):  # Some sandboxes have only one.
        os.sched_setscheduler(0, policy, _NO_PRIORITY)
