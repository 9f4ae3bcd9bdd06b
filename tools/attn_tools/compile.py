"""attn-compile: from MLIR, or from a description given by flags, to a .vmfb, a stage's IR, assembly or a report."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import attnc
from attn_passes.limits import read_source
from attn_passes.targets import TARGETS
from attn_tools.compile_tuning import Sizes, tune
from attn_tools.report import loop_listing, report
from attnc._frontend.options import OPTIONS, Option, Takes, options_taking
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.files import write_atomically
from attnc.compiled import Program, job_for, logging_remarks, stage_text

_SPELLED_OUT = ("layout", "causal", "window", "mask", "key_indices", "index_block", *options_taking(Takes.FUNCTION))
"""The options whose flag does not follow from their declaration, or that have none."""


def main(argv: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    described = {it.name: getattr(options, it.name) for it in fields(attnc.Attention) if it.name in options}
    if described and options.input is not None:
        parser.error("give either an input file or a description, not both")
    if described and "head_dim" not in described:
        parser.error("a description needs --head-dim")
    if options.autotune and not described:
        parser.error("--autotune needs a description, to check each candidate against the reference")
    if options.emit == "vmfb" and options.output == "-" and sys.stdout.isatty():
        parser.error("a .vmfb is binary: give -o FILE, or redirect the output")
    try:
        program = attnc.Attention(**described) if described else _input(options.input)
        if options.autotune:
            tuned = tune(attnc.Attention(**described), options.autotune, options.target, options.schedule)
            print(tuned, file=sys.stderr)
            options.schedule = tuned.schedule
        product = _product(program, options)
        if options.output == "-":
            sys.stdout.buffer.write(product)
            sys.stdout.flush()
        else:
            write_atomically(Path(options.output), product)
    except (attnc.CompileError, attnc.WrongResult, ValueError, TypeError, OSError) as error:
        print(error if ": error: " in str(error) else f"attn-compile: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _input(name: str | None) -> Program:
    return read_source("<stdin>", sys.stdin.buffer) if name in (None, "-") else Path(str(name))


def _product(program: Program, options: argparse.Namespace) -> bytes:
    job, model = job_for(program, options.target, options.schedule, options.queries)
    if options.emit not in ("vmfb", "asm", "signature"):
        write = {"report": report, "loop": loop_listing}.get(options.emit)
        return (write(job) if write else stage_text(job, options.emit)).encode()
    # Unlike compile_attention, this leaves a module's external parameters to the runtime that loads it.
    compiled = attnc.Compiled(job.target, logging_remarks(files_for(job)), job, model=model)
    if options.emit == "signature":
        return "".join(f"{name}{signature}\n" for name, signature in compiled.signatures.items()).encode()
    return compiled.asm().encode() if options.emit == "asm" else compiled.to_bytes()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="attn-compile", description=__doc__.partition(": ")[2], allow_abbrev=False)
    add = parser.add_argument
    add("input", nargs="?", help="MLIR at any stage, as text or bytecode; standard input by default")
    add("-o", dest="output", default="-", metavar="FILE", help="standard output by default")
    add("--target", choices=TARGETS, help="this machine's GPU by default, or else its CPU")
    add("--emit", default="vmfb", metavar="WHAT", help="vmfb (default), asm, report, loop, signature, or a stage")
    add("--queries", type=int, metavar="N", help="about how many queries a sequence will have; 1 for decoding")
    add("--schedule", type=_schedule, metavar="KEY=N,...", help="for example block_m=128,block_n=64")
    add("--autotune", type=_sizes, metavar="BATCH,HEADS,Q_LEN,KV_LEN", help="take the fastest schedule for these sizes")

    description = parser.add_argument_group("a description, instead of an input", argument_default=argparse.SUPPRESS)
    add = description.add_argument
    add("--head-dim", type=int, metavar="N")
    add("--v-head-dim", type=int, metavar="N", help="if V's differs")
    add("--group-size", type=int, metavar="N", help="query heads for each head of K and V")
    add("--dtype", metavar="TYPE", help="f32 (default), f16, bf16 or fp8")
    add("--kv-dtype", metavar="TYPE", help="fp8, for such K and V under wider queries")
    add("--kind", choices=("dense", "varlen", "paged"))
    add("--layout", choices=("bhsd", "bshd"))
    add("--causal", action="store_true", help="the last query sees the last key")
    add(
        "--causal-top-left", dest="causal", action="store_const", const="top_left", help="the first sees only the first"
    )
    add("--window", type=_window, metavar="N|LEFT,RIGHT", help="an empty side is open")
    add("--mask", metavar="TYPE", help="takes a mask: bool, or the type of an additive one")
    add("--key-indices", action="store_true", help="takes this array, for each head of K")
    add("--key-indices-per-head", dest="key_indices", action="store_const", const="heads", help="for each head of Q")
    add("--index-block", type=int, nargs=2, metavar=("QUERIES", "KEYS"))
    for field in fields(attnc.Attention):
        if field.name in OPTIONS and field.name not in _SPELLED_OUT:
            add(f"--{field.name.replace('_', '-')}", **_flag_for(OPTIONS[field.name], field.type is bool))
    return parser


def _flag_for(option: Option, is_boolean: bool) -> dict[str, Any]:
    if is_boolean:
        return {"action": "store_true", "help": "takes this array" if option.array else "as in attnc.attention"}
    if option.takes is Takes.CONSTANT:
        return {"type": float, "metavar": "X", "help": "a number to compile in"}
    meaning = "a number to compile in, or 'arg' to take an argument"
    return {"type": _number_or_argument, "metavar": "X|arg", "help": meaning}


def _number_or_argument(text: str) -> float:
    try:
        return True if text == "arg" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"got {text!r}, expected a number or 'arg'") from None


def _sizes(text: str) -> Sizes:
    parts = text.split(",")
    if len(parts) != len(Sizes._fields) or not all(it.strip().isdecimal() and int(it) for it in parts):
        raise argparse.ArgumentTypeError(f"got {text!r}, expected four positive numbers: BATCH,HEADS,Q_LEN,KV_LEN")
    return Sizes(*map(int, parts))


def _window(text: str) -> Any:
    try:
        return tuple(int(side) if side else None for side in text.split(",")) if "," in text else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"got {text!r}, expected N or LEFT,RIGHT") from None


def _schedule(text: str) -> attnc.Schedule:
    keys = [it.name for it in fields(attnc.Schedule) if it.name not in ("mma", "dq", "dkv")]
    chosen: dict[str, Any] = {}
    for entry in text.split(","):
        key, _, number = entry.partition("=")
        if key != "mma" and (key not in keys or not number.isdecimal()):
            expected = f"KEY=N with a key among {', '.join(keys)}; or mma=QK+PV"
            raise argparse.ArgumentTypeError(f"got {entry!r}, expected {expected}")
        chosen[key] = number.split("+") if key == "mma" else int(number)
    try:
        return attnc.Schedule(**chosen)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


if __name__ == "__main__":
    sys.exit(main())
