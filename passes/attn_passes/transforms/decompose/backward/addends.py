"""Lets tensor cores add a value to each column of a tile: as ones, times a few bf16 terms whose sum is that value."""

from collections.abc import Sequence

from xdsl.dialects.builtin import bf16, f32
from xdsl.ir import SSAValue

from attn_dialect.gpu.shared import Addend
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, column_numbers, matmul
from attn_passes.build.values import Int, Val, broadcast, cast, compare, constant, select


def room_for_terms(sizes: Sequence[Int]) -> SSAValue:
    return empty([*sizes, Addend.TERMS], bf16)


def store_terms(values: Val, at: Sequence[Int], live: Int, into: SSAValue) -> None:
    """Three terms hold an f32 exactly, and the others are zero."""
    first = _rounded(values)
    rest = select(compare("eq", values, first), 0.0, values - first)  # An infinity leaves none.
    second = _rounded(rest)
    terms = constant(0, f32)
    for column, term in enumerate((first, second, rest - second)):
        terms = select(compare("eq", column_numbers(Addend.TERMS), column), term, terms)
    _access(at, live).store(terms, into)


def in_each_row(terms: SSAValue, at: Sequence[Int], shape: Sequence[int]) -> Val:
    """A tile whose columns hold the values from that position on."""
    rows, columns = shape
    ones = broadcast(constant(1, f32), [rows, Addend.TERMS])
    return matmul(ones, _access(at).load(terms, [columns, Addend.TERMS]).named("terms"), None, True, {})


def _access(at: Sequence[Int], live: Int | None = None) -> Access:
    return Access([*at, 0], [len(at) - 1], columns=[len(at)], live=live)


def _rounded(values: Val) -> Val:
    return cast(cast(values, bf16), f32)
