"""Writes reference.md from the source. Run it after changing an op, a pass or a docstring of theirs."""

import ast
import inspect
from itertools import pairwise
from pathlib import Path

from xdsl.ir import TypeAttribute
from xdsl.irdl import OptionalDef

from attn_dialect import Attn
from attn_dialect.attn.config import LIMITS, MAX_TILE, Tuning
from attn_dialect.attribute_names import SCHEDULE_ATTRIBUTES, SEGMENTS
from attn_dialect.gpu import AttnGpu
from attn_passes.conversion.text.syntax import OP_CLASSES, Syntax
from attn_tools.opt.steps import PASSES, options_of

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Ops and passes

`docs/generate_reference.py` writes this page from the source. The [tutorial](tutorial.md) shows the ops at work, and
[attn-opt](attn-opt.md) runs the passes.

## Dimension roles

An attention has one indexing map for each operand, in the operands' order. Each map lists distinct dimensions. The
operands that hold a dimension give its role, and each role may have any number of dimensions.

| Role | Held by |
| --- | --- |
| M | Q and the output |
| K1 | Q and K |
| K2 | K and V |
| N | V and the output |
| batch | the output, with any other choice of Q, K and V |

## Ops

In the syntax, `?` marks what is optional, and each `(...)` holds `%values : types`.

An attribute that an op does not list is an error. A tag of your own needs a dialect prefix, as in `my.tag`, or a place
in `qk_attrs` or `pv_attrs`, from where it lands on `attn.matmul`. There, only near misses of its names are refused."""


def syntax_of(op):
    syntax = Syntax.of(op)
    if syntax.is_dimension:
        return f"{op.name} dim : index"
    words = [op.name, "{attributes}?"]
    for position, (name, (least, _)) in enumerate(syntax.clauses.items()):
        bare = position == 0 and syntax.bare_first_clause
        clause = f"%{name} : type" if bare else f"{name}(...)"
        words.append(clause if least or name in ("ins", "outs", "at") else f"({clause})?" if bare else f"{clause}?")
    words += [f"({name} {{...}})?" if position else "{...}" for position, name in enumerate(syntax.regions)]
    return " ".join(words + ["-> types"] * bool(op.get_irdl_definition().results))


def op_section(op):
    attributes = [
        f"`{name}`" + (" (optional)" if isinstance(it, OptionalDef) else "")
        for name, it in op.get_irdl_definition().attributes.items()
        if name != SEGMENTS
    ]
    attributes += [f"`{name}` (optional)" for name in SCHEDULE_ATTRIBUTES.get(op.name, ())]
    listed = [f"Attributes: {', '.join(attributes)}."] if attributes else []
    return [f"### `{op.name}`", f"```\n{syntax_of(op)}\n```", inspect.getdoc(op), *listed]


def attribute_section(kind):
    return [f"### `{'!' if issubclass(kind, TypeAttribute) else '#'}{kind.name}`", inspect.getdoc(kind)]


def schedule_keys():
    body = ast.parse(inspect.getsource(Tuning)).body[0].body
    for field, following in pairwise(body):
        if isinstance(field, ast.AnnAssign):
            least, most = LIMITS.get(field.target.id, (1, MAX_TILE))
            yield f"| `{field.target.id}` | {least} to {most} | {' '.join(following.value.value.split())} |"


def pass_section(kind):
    options = [f"`{name}=<{type_}>`" for name, type_ in options_of(kind).items()]
    return [f"### `--{kind.name}`", inspect.getdoc(kind), *([f"Options: {', '.join(options)}."] if options else [])]


def reference():
    config = [
        "| Key | Value | Meaning |",
        "| --- | --- | --- |",
        "| `qk_attrs`, `pv_attrs` | a dictionary | Attributes for the two matmuls. |",
        "| `use_exp2` | `true` or `false` | From IREE: tells the import the units of an online maximum. |",
        *schedule_keys(),
    ]
    paragraphs = [
        INTRODUCTION,
        *(part for op in OP_CLASSES.values() for part in op_section(op)),
        "## Attributes",
        *(part for kind in (*Attn.attributes, *AttnGpu.attributes) for part in attribute_section(kind)),
        "### `decomposition_config`",
        "An optional dictionary. Any other key is an error. The schedule's keys change the speed, never the meaning.",
        "\n".join(config),
        "### `tuned_config`",
        "The same keys, and `warp_size`, as tuned for some GPU. `--attn-select-schedule` adopts it or sets it aside:\n"
        "see [tuned IR](attn-opt.md#tuned-ir).",
        "## Passes",
        *(part for kind in PASSES.values() for part in pass_section(kind)),
    ]
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
