"""The hand-off to IREE's compiler."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from ctypes import c_void_p
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path

from iree.compiler import api, ir
from iree.compiler.api import ctypes_dl
from iree.compiler.api.ctypes_dl import PipelineType

from attn_passes.backends.iree_edits import Edit
from attn_passes.backends.iree_flags import set_flags
from attn_passes.backends.kernel import KernelCode
from attn_passes.backends.ptxas_faults import without_faulty_patterns
from attn_passes.conversion.text import Diagnostic, InvalidIR, Place
from attn_passes.conversion.text.from_mlir import place_in
from attn_passes.conversion.text.source import PARSED_FILE
from attn_passes.targets.cores import usable_cpus

_SOURCE_NAME = "lowered.mlir"
_LINKER = Path(ir.__file__).with_name("_mlir_libs") / "iree-lld"
QUOTED_LINKER = f"--iree-llvmcpu-embedded-linker-path={shlex.quote(str(_LINKER))}"
"""IREE starts its linker through a shell, and quotes no path itself."""


class IreeError(RuntimeError):
    """IREE refused a module. Its diagnostics are on standard error."""


def refusal(place: Place, message: str) -> InvalidIR:
    """For an op of the user's that IREE cannot compile, without the IR that IREE's message goes on with."""
    reason = re.sub(r'(: %|: "\w+\.\w+| for backend #|\n).*', "", message, flags=re.DOTALL)
    if illegal := re.match(r"failed to legalize operation '(.*?)'", reason):
        op = "this op" if illegal[1] == "torch.operator" else illegal[1]
        reason = f"it has no lowering for {op}, with these types and attributes"
    return InvalidIR(Diagnostic(place, f"IREE cannot compile this: {reason}"))


@dataclass(frozen=True)
class Binary:
    vmfb: bytes
    asm: str
    code_object: bytes
    """On AMD or a CPU, of the first executable."""


def pipeline_layout(writes: Sequence[bool], constants: int) -> str:
    bindings = ", ".join(f"#hal.pipeline.binding<storage_buffer{'' if it else ', ReadOnly'}>" for it in writes)
    return f"#hal.pipeline.layout<constants = {constants}, bindings = [{bindings}]>"


def executable(
    name: str, exports: Mapping[str, tuple[KernelCode, Sequence[bool], int]], visibility: str = "private"
) -> ir.Operation:
    """Wraps finished kernels, each given with whether it writes each binding and with its number of 32-bit constants.

    A dispatch passes the number of workgroups as its workload.
    """
    declarations = []
    for ordinal, (function, (code, writes, constants)) in enumerate(exports.items()):
        details = f"""<workgroup_size = [{code.workgroup_size} : index, 1 : index, 1 : index],
                       workgroup_local_memory = {code.shared_bytes}>"""
        declarations.append(f"""
          hal.executable.export public @{function} ordinal({ordinal})
              layout({pipeline_layout(writes, constants)})
              count(%device: !hal.device, %workgroups: index) -> (index, index, index) {{
            %one = arith.constant 1 : index
            hal.return %workgroups, %one, %one : index, index, index
          }} {details if code.workgroup_size else ""}""")
    holder = ir.Module.parse(
        f"hal.executable.source {visibility} @{name} {{ {''.join(declarations)} builtin.module {{}} }}"
    )
    source = holder.body.operations[0].operation
    inner = source.regions[0].blocks[0].operations[len(exports)].regions[0].blocks[0]
    for code, _, _ in exports.values():
        for op in list(code.module.body.operations):
            inner.append(op)
    return source.clone(ip=False)


def module_of(source: ir.Operation, attributes: Mapping[str, ir.Attribute] = {}) -> bytes:
    """Of one `executable`, as bytecode, which is written and read in a quarter of the time that text takes."""
    module, stream = ir.Module.create(), BytesIO()
    module.body.append(source)
    for name, attribute in attributes.items():
        module.operation.attributes[name] = attribute
    module.operation.write_bytecode(stream)
    return stream.getvalue()


def run_iree(
    source: str | bytes,
    flags: Sequence[str],
    threads: bool = False,
    executable_only: bool = False,
    edits: Mapping[str, Edit] = {},
    after_phase: str = "start",
    with_asm: bool = True,
) -> Binary:
    """`threads` slow a single executable down. With `executable_only`, the result has no vmfb.

    `edits` change the module after the phases of those names. Any assembly but PTX takes a second run of LLVM's code
    generator, and comes only `with_asm`.
    """
    with tempfile.TemporaryDirectory() as folder, _without_shell_characters(folder):
        session = api.Session()
        session.context.enable_multithreading(threads)
        kinds = ("binaries", "intermediates") if with_asm else ("binaries",)
        dumps = [f"--iree-hal-dump-executable-{kind}-to={folder}" for kind in kinds]
        # Left to itself, IREE turns every f64 into an f32, even a kernel's loads from the caller's memory.
        set_flags(session, [*flags, *dumps, QUOTED_LINKER, "--iree-input-demote-f64-to-f32=false"])
        invocation, output = session.invocation(), api.Output.open_membuffer()
        if executable_only:  # The parser verifies it. To do so again after each pass would take a quarter of the time.
            ctypes_dl._dylib.ireeCompilerInvocationSetVerifyIR(c_void_p(invocation._inv_p), False)
        invocation.enable_console_diagnostics()
        _set_phase(invocation, "From", after_phase)
        pipeline = PipelineType[f"IREE_COMPILER_PIPELINE_{'HAL_EXECUTABLE' if executable_only else 'STD'}"]
        data = source.encode() if isinstance(source, str) else source
        is_read = invocation.parse_source(api.Source.wrap_buffer(session, data, buffer_name=_SOURCE_NAME))
        errors: list[tuple[Place, str]] = []

        def note(diagnostic: ir.Diagnostic) -> bool:
            if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
                errors.append((place_in(str(diagnostic.location)), diagnostic.message))
            return False  # The console gets it too.

        with session.context.attach_diagnostic_handler(note):
            is_compiled = is_read
            for phase, edit in edits.items():
                _set_phase(invocation, "To", phase)
                if is_compiled := is_compiled and invocation.execute(pipeline):
                    edit(module := invocation.export_module())
                    invocation = session.invocation()
                    invocation.enable_console_diagnostics()
                    invocation.import_module(module)
                    _set_phase(invocation, "From", phase)
            is_compiled = is_compiled and invocation.execute(pipeline)
        if not is_compiled:
            for place, message in errors:
                if place.file not in (Place().file, PARSED_FILE, _SOURCE_NAME):
                    raise refusal(place, message)
            raise IreeError("IREE could not compile the lowered module")
        if not executable_only:
            invocation.output_vm_bytecode(output)
        dumped = sorted(Path(folder).iterdir())
        listings = [path for path in dumped if path.suffix in (".ptx", ".s", ".rocmasm")]
        code_object = next((path.read_bytes() for path in dumped if path.suffix in (".hsaco", ".so")), b"")
        vmfb = b"" if executable_only else bytes(output.map_memory())
        return _mended(vmfb, [path.read_text() for path in listings], code_object)


def _set_phase(invocation: api.Invocation, end: str, phase: str) -> None:
    """Where it compiles "From" or "To". IREE's Python classes leave this out."""
    setter = getattr(ctypes_dl._dylib, f"ireeCompilerInvocationSetCompile{end}Phase")
    setter(c_void_p(invocation._inv_p), phase.encode())


def _mended(vmfb: bytes, listings: Sequence[str], code_object: bytes) -> Binary:
    mended = list(map(without_faulty_patterns, listings))
    for old, new in zip(listings, mended, strict=True):
        if vmfb and new != old:
            if len(new) != len(old) or old.encode() not in vmfb:
                raise IreeError("a kernel needs a change for ptxas that does not fit in IREE's module")
            vmfb = vmfb.replace(old.encode(), new.encode())
    return Binary(vmfb, "\n".join(mended), code_object)


@contextmanager
def _without_shell_characters(folder: str) -> Iterator[None]:
    """The linker's files pass through that shell too, so TMPDIR may need another name meanwhile."""
    if shlex.quote(folder) == folder:
        yield
        return
    before, descriptor = os.environ.get("TMPDIR", os.path.dirname(folder)), os.open(folder, os.O_DIRECTORY)
    os.environ["TMPDIR"] = f"/proc/{os.getpid()}/fd/{descriptor}"
    try:
        yield
    finally:
        os.environ["TMPDIR"] = before
        os.close(descriptor)


def compile_each(
    kernels: Iterable[tuple[str, KernelCode]],
    attributes: Mapping[str, ir.Attribute],
    flags: Sequence[str],
    with_asm: bool,
) -> dict[str, Binary]:
    """Direct kernels for a GPU, beside each other and the making of the next: IREE releases the GIL."""
    folder = tempfile.gettempdir()
    can_share_tmpdir = shlex.quote(folder) == folder
    with ThreadPoolExecutor(len(usable_cpus()) if can_share_tmpdir else 1) as threads:
        running = {}
        for name, code in kernels:
            module = module_of(executable(name, {name: (code, [True], 0)}, "public"), attributes)
            compile_it = partial(run_iree, module, flags, executable_only=True, with_asm=with_asm)
            running[name] = threads.submit(copy_context().run, compile_it)
    return {name: running[name].result() for name in sorted(running)}
