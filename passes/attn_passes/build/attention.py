"""An attn.attention from an equation, as `einsum` takes one."""

from collections.abc import Callable

from xdsl.dialects.builtin import DenseArrayBase, f32, i32, i64
from xdsl.ir import Attribute

from attn_dialect.attn.attention import AttentionOp
from attn_dialect.attn.band import Band, BandAttr
from attn_dialect.attn.indexed import indexing_maps
from attn_dialect.attn.regions import IndexOp
from attn_passes.build.control import attn_region
from attn_passes.build.insertion import insert
from attn_passes.build.linalg import sizes_of
from attn_passes.build.tensors import empty
from attn_passes.build.values import Val, cast, value_of

Position = Callable[[str], Val]
"""Gives the position along the dimension with that letter, as an i32."""


def attention(
    equation: str,
    *tensors: Val,
    scale: Val | float,
    band: Band | None = None,
    sequence: str | None = None,
    score: Callable[[Val, Position], Val] = lambda score, _: score,
    visible: Callable[[Position], Val] | None = None,
) -> Val:
    """`equation` has a letter for each axis of Q, K, V, an optional mask and the output: "bmd,bkd,bkn->bmn".

    `sequence` holds the letters that count queries and keys, where a band has a choice.
    """
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    axes = inputs.split(",")
    ranks = [len(tensor.shape) for tensor in tensors]
    if not arrow or len(axes) not in (3, 4) or list(map(len, axes)) != ranks:
        raise ValueError(f"{equation!r} must be 'q,k,v->out' or 'q,k,v,mask->out', for tensors of ranks {ranks}")
    holders = {letter: (tensor, own.index(letter)) for own, tensor in zip(axes, tensors, strict=True) for letter in own}
    letters = list(holders)

    def dims(own: str) -> tuple[int, ...]:
        if unknown := set(own) - set(letters):
            raise ValueError(f"no input of {equation!r} has the dimension {min(unknown)!r}")
        return tuple(map(letters.index, own))

    def position(letter: str) -> Val:
        return cast(Val(insert(IndexOp.along(*dims(letter))).result), i32)

    attributes: dict[str, Attribute | None] = {
        "indexing_maps": indexing_maps(len(letters), [dims(own) for own in (*axes[:3], "", *axes[3:], output)]),
        "band": BandAttr(band) if band else None,
        "sequence_dims": DenseArrayBase.from_list(i64, dims(sequence)) if sequence else None,
    }
    sizes = [sizes_of(tensor.ssa, [axis])[0] for tensor, axis in map(holders.__getitem__, output)]
    out = empty(sizes, tensors[0].element)
    op = AttentionOp.of(
        [out.type],
        attributes,
        ins=[value.ssa for value in (*tensors[:3], value_of(scale, f32), *tensors[3:])],
        outs=[out],
        score=attn_region([f32], lambda value: [score(value.named("score"), position)]),
        visible=attn_region([], lambda: [visible(position)]) if visible else None,
    )
    insert(op).verify(verify_nested_ops=False)
    return Val(op.results[0])
