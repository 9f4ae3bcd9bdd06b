"""attn-opt: runs passes on MLIR, as mlir-opt does."""

import argparse
import gc
import multiprocessing
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from attn_dialect.base import OpError
from attn_passes.conversion import text
from attn_passes.conversion.text import Diagnostic, InvalidIR, Place
from attn_passes.limits import read_source
from attn_passes.remarks import collected_remarks
from attn_tools.opt.expectations import mismatches
from attn_tools.opt.flags import parse_flags
from attn_tools.opt.timing import Timing
from attnc._runtime.compiler.process import save_reproducer, time_limit
from attnc._runtime.files import write_atomically

SPLIT_MARKER = "// -----"
_SPLIT_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*// -----[ \t]*\r?$", re.MULTILINE)
LONGEST_QUOTE = 1000

Outcome = tuple[bytes, Sequence[Diagnostic]]


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _run(parse_flags(sys.argv[1:] if arguments is None else arguments))
    except (ValueError, OSError, re.error) as error:
        print(f"attn-opt: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _run(flags: argparse.Namespace) -> int:
    name = "<stdin>" if flags.input == "-" else flags.input
    with sys.stdin.buffer if flags.input == "-" else open(flags.input, "rb") as stream:
        data = read_source(name, stream)
    outputs, failed = [], False
    for first_line, part in _parts(data) if flags.split_input_file else [(1, data)]:
        output, diagnostics = _isolated(flags, part, name, first_line)
        if flags.verify_diagnostics:
            diagnostics = mismatches(diagnostics, part.decode(errors="replace"), name, first_line)
        for diagnostic in diagnostics:
            print(diagnostic, *_quote(diagnostic.place, name, data), sep="\n", file=sys.stderr)
        outputs.append(output)
        failed |= any(diagnostic.severity != "remark" for diagnostic in diagnostics)
    result = f"\n{SPLIT_MARKER}\n".encode().join(outputs)
    if flags.output == "-":
        sys.stdout.buffer.write(result)
        sys.stdout.buffer.flush()
    elif not failed:
        write_atomically(Path(flags.output), result)
    return int(failed)


def _parts(data: bytes) -> Iterator[tuple[int, bytes]]:
    first_line = 1
    for part in _SPLIT_LINE.split(data):
        yield first_line, part
        first_line += part.count(b"\n")


def _quote(place: Place, name: str, data: bytes) -> list[str]:
    """The line that a diagnostic is about, and a caret under its column."""
    lines = data.splitlines()
    if place.file != name or not 1 <= place.line <= len(lines) or len(line := lines[place.line - 1]) > LONGEST_QUOTE:
        return []
    lead = line[: max(place.column - 1, 0)].decode("utf-8-sig", "replace")
    return [line.decode("utf-8-sig", "replace").rstrip(), re.sub(r"[^\t]", " ", lead) + "^"]


def _isolated(flags: argparse.Namespace, data: bytes, name: str, first_line: int) -> Outcome:
    """Works in a child process, because IREE's verifiers and passes crash on some invalid input."""
    forking, seconds = multiprocessing.get_context("fork"), time_limit()
    receiver, sender = forking.Pipe(duplex=False)

    def work() -> None:
        gc.disable()  # Collecting would walk the whole IR again and again, in a process that is about to end.
        receiver.close()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        with collected_remarks() as remarks:
            output, errors = _optimize(flags, data, name, first_line, sender)
        sender.send((output, [*remarks, *errors]))

    child = forking.Process(target=work, daemon=True)
    child.start()
    sender.close()
    doing = "reading the input"
    with receiver:
        try:
            while isinstance(message := receiver.recv(), str):
                doing = message
        except EOFError:
            message = None
    child.join()
    if message is not None:
        return message
    cause = signal.strsignal(-child.exitcode) if child.exitcode and child.exitcode < 0 else "internal error"
    is_late = child.exitcode == -signal.SIGALRM
    ending = f"took over {seconds:g} s (ATTNC_COMPILE_TIMEOUT)" if is_late else f"crashed ({cause})"
    _, note = save_reproducer(data, f"{flags.steps}\n".encode())
    return b"", [Diagnostic(Place(name, first_line, 1), f"the compiler {ending} while {doing}; {note}")]


def _optimize(flags: argparse.Namespace, data: bytes, name: str, first_line: int, progress: Connection) -> Outcome:
    def printed(module: ModuleOp) -> str:
        return text.write(module, flags.mlir_print_op_generic, flags.mlir_print_local_scope, flags.mlir_print_debuginfo)

    def dump(when: str, step: str, module: ModuleOp) -> None:
        if step in flags.dumps[when]:
            print(f"{SPLIT_MARKER}// IR Dump {when} {step} //----- //\n{printed(module)}", file=sys.stderr)

    timing = Timing()
    try:
        with timing.of("Parser"):
            module = text.read(data, name, first_line)
        for step in flags.steps:
            progress.send(f"running {step.name}")
            dump("Before", step.name, module)
            with timing.of(step.name):
                module = step.run(module)
            dump("After", step.name, module)
        progress.send("printing the result")
        with timing.of("Output"):
            output = text.write_bytecode(module) if flags.emit_bytecode else printed(module).encode()
    except InvalidIR as error:
        return b"", error.args
    except OpError as error:
        return b"", [Diagnostic.of(error)]
    except (ValueError, RecursionError) as error:
        return b"", [Diagnostic(Place(name, first_line, 1), str(error))]
    if flags.mlir_timing:
        print(timing.report(), file=sys.stderr)
    return output, []
