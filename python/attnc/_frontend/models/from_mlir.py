"""MLIR as text, bytes, a file or a module in memory."""

import io
import os
import sys
from pathlib import Path
from typing import Any

from attnc._frontend.checks import mismatch, shown
from attnc._frontend.models import Model
from attnc._frontend.models.archive import SCOPE, Archive
from attnc._runtime.compiler.job import Job, Source

LARGEST_WITHOUT_WEIGHTS = 2**20
"""In bytes. Splitting a smaller file would cost a process and save nothing."""


def import_mlir(program: object) -> Model:
    program = _serialised(program)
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


def _serialised(program: Any) -> object:
    """A module of xDSL or of IREE's bindings as bytes. Whoever holds one has imported that library."""
    builtin, ir = sys.modules.get("xdsl.dialects.builtin"), sys.modules.get("iree.compiler.ir")
    if builtin and isinstance(program, builtin.ModuleOp):
        from attn_passes.conversion.text.to_mlir import generic_text

        return generic_text(program).encode()
    if ir and isinstance(program, ir.Module | ir.Operation | ir.OpView):
        stream = io.BytesIO()
        program.operation.write_bytecode(stream)
        return stream.getvalue()
    return program
