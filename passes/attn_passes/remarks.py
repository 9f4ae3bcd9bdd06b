"""What a pass tells the user without failing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from xdsl.ir import Operation

from attn_passes.conversion.text.diagnostics import Diagnostic, Place

_collected: ContextVar[list[Diagnostic]] = ContextVar("remarks")


def remark(op: Operation, message: str) -> None:
    """Goes to whoever collects remarks, or else to the `attnc` logger."""
    diagnostic = Diagnostic(Place.of(op), message, "remark")
    if (remarks := _collected.get(None)) is None:
        logging.getLogger("attnc").warning("%s", diagnostic)
    else:
        remarks.append(diagnostic)


@contextmanager
def collected_remarks() -> Iterator[list[Diagnostic]]:
    remarks: list[Diagnostic] = []
    token = _collected.set(remarks)
    try:
        yield remarks
    finally:
        _collected.reset(token)
