"""attn-opt's command line. As in mlir-opt, passes are flags that apply in order, with options after `=`."""

import argparse
import re
import textwrap
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from attn_tools.opt.plugins import passes_in
from attn_tools.opt.steps import PASSES, TIDYING, Passes, Step, options_of, parse_pipeline, step_named

SWITCHES = {
    "split-input-file": "treat the parts between `// -----` lines as separate inputs",
    "verify-diagnostics": "succeed if the diagnostics are those of the `expected-error` comments",
    "mlir-print-op-generic": "print all ops in generic form, which iree-opt and mlir-opt read",
    "mlir-print-local-scope": "spell out attributes instead of naming them at the top",
    "mlir-print-ir-before-all": "print the IR to standard error before each pass",
    "mlir-print-ir-after-all": "print the IR to standard error after each pass",
    "mlir-print-debuginfo": "print each op's place in the source",
    "mlir-timing": "print the time of each pass to standard error",
    "emit-bytecode": "write MLIR's bytecode instead of text",
    "allow-unregistered-dialect": "accepted for mlir-opt's sake; unknown ops always pass through",
}


LISTS = {
    "mlir-print-ir-before": ("PASS,...", "print the IR to standard error before these passes"),
    "mlir-print-ir-after": ("PASS,...", "print the IR to standard error after these passes"),
    "load-pass-plugin": ("FILE", "run this Python file, and offer the passes that it defines"),
}
"""Flags that take a value, and may be repeated."""


def _pass_list() -> str:
    summaries = {name: (kind.__doc__ or "").split("\n")[0] for name, kind in PASSES.items()} | TIDYING
    lines = ['passes, applied in order; options go as in --attn-tile="block-m=16 block-n=32":']
    for name, summary in summaries.items():
        options = options_of(PASSES[name]) if name in PASSES else {}
        lines.append(" ".join([f"  --{name}", *(f"[{key}=<{type_}>]" for key, type_ in options.items())]))
        lines += textwrap.wrap(summary, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join([*lines, "", "The passes of MLIR and IREE work in the same way."])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def parse_flags(arguments: Sequence[str]) -> argparse.Namespace:
    """`steps` holds the passes, and `dumps` where to print the IR. Raises ValueError for a bad command line."""
    parser = _Parser(
        prog="attn-opt",
        usage="attn-opt [options] [passes] [input]",
        description="Runs passes on MLIR that holds attention.",
        epilog=_pass_list(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("input", nargs="?", default="-", help="text or bytecode; standard input by default")
    parser.add_argument("-o", dest="output", default="-", metavar="FILE", help="standard output by default")
    parser.add_argument("--pass-pipeline", metavar="TEXT", help="'builtin.module(a, b{option=1}, func.func(c))'")
    for name, meaning in SWITCHES.items():
        parser.add_argument(f"--{name}", action="store_true", help=meaning)
    for name, (value, meaning) in LISTS.items():
        parser.add_argument(f"--{name}", action="append", default=[], metavar=value, help=meaning)
    parser.add_argument("--version", action="version", version=f"attn-opt {version('attnc')}")

    # LLVM's tools take long flags with one dash too. Passes are set aside, because argparse takes any argument with a
    # space in it for a file.
    known = {"pass-pipeline", "version", "help", "h", "o", *SWITCHES, *LISTS}
    passes, rest = [], []
    for argument in arguments:
        flag = re.fullmatch(r"--?([a-z][\w-]*)(?:=(.*))?", argument, re.DOTALL)
        if flag and flag[1] not in known:
            passes.append((flag[1], flag[2] or ""))
        else:
            rest.append(f"--{argument.lstrip('-')}" if flag and len(flag[1]) > 1 else argument)
    flags = parser.parse_args(rest)
    if flags.emit_bytecode and flags.split_input_file:
        raise ValueError("--emit-bytecode cannot be used together with --split-input-file")
    offered = _with_plugins(flags.load_pass_plugin)
    flags.steps = [step_named(name, options, passes=offered) for name, options in passes]
    if flags.pass_pipeline is not None:
        if passes:
            raise ValueError("--pass-pipeline cannot be used together with passes as flags")
        flags.steps = parse_pipeline(flags.pass_pipeline, offered)
    flags.dumps = {
        "Before": _dumped(flags.steps, flags.mlir_print_ir_before, flags.mlir_print_ir_before_all),
        "After": _dumped(flags.steps, flags.mlir_print_ir_after, flags.mlir_print_ir_after_all),
    }
    return flags


def _with_plugins(paths: Sequence[str]) -> Passes:
    passes = dict(PASSES)
    for path in paths:
        for name, kind in passes_in(path).items():
            if passes.setdefault(name, kind) is not kind:
                raise ValueError(f"{path} defines the pass '{name}', which exists already")
    return passes


def _dumped(steps: Sequence[Step], lists: Sequence[str], everywhere: bool) -> set[str]:
    """The names of the passes around which the IR is printed."""
    running = {step.name for step in steps}
    named = {name for names in lists for name in names.split(",")}
    if idle := named - running:
        raise ValueError(f"cannot print the IR around '{min(idle)}', which is not among the passes to run")
    return running if everywhere else named
