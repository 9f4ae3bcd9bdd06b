"""What the compiler is asked for, and how it can fail."""

from pathlib import Path
from typing import Literal, NamedTuple

from attnc._frontend.variant import Variant
from attnc.description import Schedule

Files = dict[str, bytes]
REMARKS = "remarks.json"
"""A file of any product, if the passes had something to tell the user."""
Product = Literal["runnable", "standalone", "schedule", "stages", "gpu", "lowered", "weightless"]


class Source(NamedTuple):
    """MLIR as text or bytecode. For the weightless product, empty data stands for the file of that name."""

    data: bytes
    name: str


class Job(NamedTuple):
    """Each product is a few files:

    runnable    functions.json and asm; then plan.json and code if attnc can launch it itself, or else module.vmfb
    standalone  module.vmfb and asm
    schedule    schedule.json, the fields of the attention's Schedule once the compiler has chosen the open ones
    stages      the IR after each stage, by the stage's name
    gpu         gpu, the kernels in the attn_gpu dialect
    lowered     lowered, the IR that IREE compiles
    weightless  module.mlirbc, the source without its weights, which are written to `weights`
    """

    program: Variant | Source
    target: str
    schedule: Schedule | None = None
    queries: int | None = None
    split: bool | None = None
    strided: tuple[int, ...] = ()
    """The arguments whose last axis may have a stride other than 1."""
    product: Product = "runnable"
    rows: int | None = None
    widen: bool | None = None
    weights: tuple[tuple[str, str], ...] = ()
    """The scope and path of each archive that a standalone module takes its weights from. It is never cached."""
    edits: tuple[tuple[str, str], ...] = ()
    """Stages, each with the IR that takes its place."""
    last_stage: str | None = None
    """The stages product ends after this one."""
    iree_flags: tuple[str, ...] = ()
    keep_ds: str | None = None
    odd_bias: bool = False
    many_parts: bool = False
    few_sequences: bool = False
    slow_memory: bool = False
    short_walks: bool = False
    ds_kib: int | None = None
    few_scores: bool = False
    with_asm: bool = True
    """Without it, the asm of kernels that attnc launches itself may be empty, which saves a quarter of the time."""


class CompileError(RuntimeError):
    """The compiler failed, crashed or ran out of time. `reproducer` is the path of its input."""

    def __init__(self, message: str, stage: str = "", reproducer: Path | None = None) -> None:
        super().__init__(message)
        self.stage, self.reproducer = stage, reproducer


class InvalidProgram(CompileError, ValueError):
    """The compiler refused its input, with a diagnostic."""
