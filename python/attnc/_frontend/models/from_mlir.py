"""MLIR as text, bytes or a file."""

import os
from pathlib import Path

from attnc._frontend.checks import mismatch, shown
from attnc._frontend.models import Model
from attnc._frontend.models.archive import SCOPE, Archive
from attnc._runtime.compiler.job import Job, Source

LARGEST_WITHOUT_WEIGHTS = 2**20
"""In bytes. Splitting a smaller file would cost a process and save nothing."""


def import_mlir(program: object) -> Model:
    if isinstance(program, str) and ("\n" in program or ("{" in program and not os.path.exists(program))):
        program = program.encode()
    if isinstance(program, bytes):
        source, size = Source(program, "<input>"), len(program)
    elif isinstance(program, str | os.PathLike):
        size = os.path.getsize(program)
        source = Source(b"" if size > LARGEST_WITHOUT_WEIGHTS else Path(program).read_bytes(), os.fspath(program))
    else:
        expected = "an attnc.Attention, a torch module or ExportedProgram, an ONNX model, or MLIR as text or a path"
        raise TypeError(mismatch("program", shown(program), expected))
    if size <= LARGEST_WITHOUT_WEIGHTS:
        return Model(source)
    from attnc._runtime.compiler.process import compile_in_subprocess

    weights = Archive()
    files = compile_in_subprocess(Job(source, "cpu", product="weightless", weights=((SCOPE, weights.path),)))
    return Model(Source(files["module.mlirbc"], source.name), weights if os.path.getsize(weights.path) else None)
