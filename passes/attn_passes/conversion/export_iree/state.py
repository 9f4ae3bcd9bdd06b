"""The work on a softmax state that stock IREE lacks or gets wrong, done in linalg."""

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.attention import OnlineAttentionOp
from attn_dialect.attn.indexed import Indexed
from attn_dialect.attn.state import STATE, FinalizeOp
from attn_dialect.types import element_of
from attn_passes.build.insertion import replace
from attn_passes.build.linalg import generic, sizes_of
from attn_passes.build.tensors import empty, size_along
from attn_passes.build.values import Val, cast, constant_of
from attn_passes.transforms.convert_to_online import EMPTY_STATE, restart_online
from attn_passes.transforms.decompose.softmax import State


def start_from_empty_state(op: OnlineAttentionOp) -> None:
    """Folds the keys into an empty f32 state, and merges the op's own state in afterwards.

    IREE tiles the output's columns, and all of a row's tiles update one max and one sum in place. So each tile after
    the first reads what the one before it left. Only a constant state escapes this: each tile fills its own.
    """
    if tuple(map(constant_of, op.outs)) == EMPTY_STATE and all(element_of(out.type) == f32 for out in op.outs):
        return
    given = [op.indexed()[name] for name in STATE]
    sizes = {dim: size_along(op, dim) for dim in given[0].dims}
    restarted = restart_online(op, op.rank, [part.dims for part in given], sizes)
    added = [Indexed(result, part.dims) for result, part in zip(restarted.results, given, strict=True)]
    replace(op, [_merged(given, added, position) for position in range(len(STATE))])


def _merged(given: list[Indexed], added: list[Indexed], position: int) -> SSAValue:
    """One part of the merged state. It depends on that part and on the max of each side."""
    part = given[position]
    element = element_of(part.value.type)

    def body(*elements: Val) -> Val:
        given_part, given_max, added_part, added_max, _ = (cast(value, f32) for value in elements)
        merged = State(given_part, given_max, given_part).merge(State(added_part, added_max, added_part))
        return cast(merged[position], element)

    out = Indexed(empty(sizes_of(part.value), element), part.dims)
    return generic([part, given[1], added[position], added[1]], out, body)


def export_finalize(op: FinalizeOp) -> list[SSAValue]:
    operands = op.indexed()

    def result(position: int, name: str) -> SSAValue:
        read = ["max", "sum", "sinks"] if name == "lse" else ["accumulator", "max", "sum", "sinks", "output_scale"]
        names = [operand for operand in read if operand in operands]

        def body(*elements: Val) -> Val:
            given = {key: cast(element, f32) for key, element in zip(names, elements, strict=False)}
            state = State(given.get("accumulator", given["sum"]), given["max"], given["sum"])
            final = state.finalize(given.get("sinks"), given.get("output_scale"))[position]
            return cast(final, element_of(operands[name].value.type))

        return generic([operands[key] for key in names], operands[name], body)

    return [result(position, name) for position, name in enumerate(("output", "lse")[: len(op.outs)])]
