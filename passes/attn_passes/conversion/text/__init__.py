"""Reads and writes MLIR. MLIR itself parses, verifies and prints; xDSL holds the ops in between."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

from iree.compiler import ir, passmanager
from xdsl.dialects.builtin import ModuleOp

from attn_dialect import verify
from attn_dialect.base import OpError
from attn_passes.conversion.text.aliases import with_aliases
from attn_passes.conversion.text.diagnostics import Diagnostic, InvalidIR, Place, describe
from attn_passes.conversion.text.from_mlir import from_mlir, place_in
from attn_passes.conversion.text.source import Source
from attn_passes.conversion.text.surroundings import verify_surroundings
from attn_passes.conversion.text.syntax import contract
from attn_passes.conversion.text.to_mlir import generic_text

__all__ = [
    "Diagnostic",
    "InvalidIR",
    "Place",
    "describe",
    "pipeline_error",
    "read",
    "read_into",
    "run_upstream",
    "to_mlir",
    "write",
    "write_bytecode",
]


def read(source: str | bytes, name: str = "<input>", first_line: int = 1) -> ModuleOp:
    """Parses and verifies text or bytecode, or raises InvalidIR. IREE can crash the process on bad input."""
    with _nesting_limit(name):
        text = Source(source, name, first_line)
        return _verified(_parse(text.for_mlir, text), text)


def read_into(module: ModuleOp, source: str, name: str = "<input>") -> None:
    """Replaces all that the module holds."""
    new = read(source, name)
    module.attributes = new.attributes
    module.body.erase_block(0, safe_erase=False)
    new.body.move_blocks(module.body)


def write(module: ModuleOp, generic: bool = False, local_scope: bool = False, locations: bool = False) -> str:
    """The module as `mlir-opt` would print it. Only the generic form is readable without `read`.

    With `local_scope`, attributes are spelled out where they are used, and resources are left out.
    """
    text = to_mlir(module).operation.get_asm(
        print_generic_op_form=generic,
        use_local_scope=local_scope,
        enable_debug_info=locations,
        use_name_loc_as_prefix=True,
        assume_verified=True,
    )
    text = text if generic else contract(text)
    return (text if local_scope else with_aliases(text)).rstrip() + "\n"


def write_bytecode(module: ModuleOp) -> bytes:
    stream = BytesIO()
    to_mlir(module).operation.write_bytecode(stream)
    return stream.getvalue()


def to_mlir(module: ModuleOp) -> ir.Module:
    """A copy in a new MLIR context, which MLIR has verified."""
    return _parse(generic_text(module).encode(), _no_source(module))


def run_upstream(module: ModuleOp, pipeline: str) -> ModuleOp:
    """A copy of the module after passes of MLIR or IREE, such as `canonicalize,func.func(cse)`."""
    parsed, source = to_mlir(module), _no_source(module)
    with _diagnosed(source):
        passmanager.PassManager.parse(f"builtin.module({pipeline})", parsed.context).run(parsed.operation)
    return _verified(parsed, source)


def pipeline_error(pipeline: str) -> str | None:
    """What MLIR has against a pipeline for `run_upstream`."""
    try:
        passmanager.PassManager.parse(f"builtin.module({pipeline})", ir.Context())
    except ValueError as error:
        return str(error).strip()
    return None


def _no_source(module: ModuleOp) -> Source:
    """For IR whose locations are the user's already."""
    return Source("", Place.of(module).file)


def _parse(data: bytes, source: Source) -> ir.Module:
    context = ir.Context()
    context.allow_unregistered_dialects = True
    context.enable_multithreading(False)
    with _diagnosed(source):
        return ir.Module.parse(data, context)


def _verified(parsed: ir.Module, source: Source) -> ModuleOp:
    module = from_mlir(parsed, source)
    try:
        verify(module)
        verify_surroundings(module)
    except OpError as error:
        raise InvalidIR(Diagnostic.of(error)) from None
    return module


@contextmanager
def _diagnosed(source: Source) -> Iterator[None]:
    try:
        yield
    except ir.MLIRError as error:
        found = [
            Diagnostic(source.place(place_in(str(it.location))), it.message, "error" if it is first else "note")
            for first in error.error_diagnostics
            for it in (first, *first.notes)
            if not it.message.startswith("see current operation")
        ]
        raise InvalidIR(*found or [Diagnostic(Place(source.name), error.message)]) from None


@contextmanager
def _nesting_limit(name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InvalidIR(Diagnostic(Place(name), "regions or attributes are nested too deeply")) from None
