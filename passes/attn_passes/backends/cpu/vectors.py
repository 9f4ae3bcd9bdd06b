"""Builds vector code and counted loops. Loop counters have 64 bits, like the addresses that they feed."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from iree.compiler import ir

from attn_passes.backends.emit import Word, constant, create, integer, load, loop, store
from attn_passes.backends.fp8 import with_element
from attn_passes.build.values import FLOAT_PREDICATES, INT_PREDICATES

Index = Word | int
Operand: TypeAlias = ir.Value | float


def f32() -> ir.Type:
    return ir.F32Type.get()


def vector_of(lanes: int, element: ir.Type) -> ir.Type:
    return ir.VectorType.get([lanes], element)


def lanes_of(vector: ir.Value) -> int:
    return int(vector.type.shape[0])


def element_type(value: ir.Value) -> ir.Type:
    return value.type.element_type if isinstance(value.type, ir.VectorType) else value.type


def splat(scalar: ir.Value, lanes: int) -> ir.Value:
    return create("vector.broadcast", [scalar], [vector_of(lanes, scalar.type)]).result


def like(model: ir.Value, operand: Operand) -> ir.Value:
    """A number or a scalar, in the form of `model`."""
    value = constant(operand, element_type(model)) if isinstance(operand, int | float) else operand
    needs_lanes = isinstance(model.type, ir.VectorType) and not isinstance(value.type, ir.VectorType)
    return splat(value, lanes_of(model)) if needs_lanes else value


def zeros(lanes: int) -> ir.Value:
    return splat(constant(0, f32()), lanes)


def lane_numbers(lanes: int, bits: int = 32) -> ir.Value:
    numbers = f"dense<{list(range(lanes))}> : vector<{lanes}xi{bits}>"
    return create("arith.constant", [], [vector_of(lanes, integer(bits))], value=numbers).result


def apply(name: str, first: ir.Value, *others: Operand, to: ir.Type | None = None, **attributes: str) -> ir.Value:
    """An elementwise op. `to` is the result's element type, where it is not the first operand's."""
    result = first.type if to is None else with_element(first.type, to)
    return create(name, [first, *(like(first, other) for other in others)], [result], **attributes).result


def compare(predicate: str, a: ir.Value, b: Operand) -> ir.Value:
    on_integers = isinstance(element_type(a), ir.IntegerType)
    name, numbers = ("arith.cmpi", INT_PREDICATES) if on_integers else ("arith.cmpf", FLOAT_PREDICATES)
    return apply(name, a, b, to=integer(1), predicate=f"{numbers[predicate]} : i64")


def select(condition: ir.Value, if_true: ir.Value, if_false: Operand) -> ir.Value:
    return create("arith.select", [condition, if_true, like(if_true, if_false)], [if_true.type]).result


def first_lanes(count: Index, lanes: int) -> ir.Value:
    """Flags that are set in the lanes before `count`."""
    return compare("lt", lane_numbers(lanes), Word(count).to(32).value)


def as_bits(flags: ir.Value) -> Word:
    return Word(create("llvm.bitcast", [flags], [integer(lanes_of(flags))]).result)


def first_lane(vector: ir.Value) -> ir.Value:
    return create("llvm.extractelement", [vector, Word(0).value], [element_type(vector)]).result


def shuffle(a: ir.Value, b: ir.Value, picks: Sequence[int]) -> ir.Value:
    result = vector_of(len(picks), element_type(a))
    return create("llvm.shufflevector", [a, b], [result], mask=ir.DenseI32ArrayAttr.get(list(picks))).result


def resized(vector: ir.Value, lanes: int) -> ir.Value:
    """Cut to `lanes`, or filled up with zeros."""
    have = lanes_of(vector)
    return vector if have == lanes else shuffle(vector, like(vector, 0), [min(i, have) for i in range(lanes)])


def transposed(vectors: Sequence[ir.Value]) -> list[ir.Value]:
    """Of a square: interleaving vector i with vector i + n/2, log2(n) times over, swaps rows and lanes."""
    lanes, half = len(vectors), len(vectors) // 2
    halves = [[start + i // 2 + i % 2 * lanes for i in range(lanes)] for start in (0, half)]
    for _ in range(lanes.bit_length() - 1):
        vectors = [shuffle(vectors[i], vectors[i + half], picks) for i in range(half) for picks in halves]
    return list(vectors)


def folded(vector: ir.Value, lanes: int, combine: Callable[[ir.Value, ir.Value], ir.Value]) -> ir.Value:
    """Combines its halves until `lanes` are left."""
    while (half := lanes_of(vector) // 2) >= lanes:
        vector = combine(*(shuffle(vector, vector, range(start, start + half)) for start in (0, half)))
    return vector


def add(a: ir.Value, b: ir.Value) -> ir.Value:
    return apply("arith.addf", a, b)


def four_sums(a: ir.Value, b: ir.Value, c: ir.Value, d: ir.Value) -> ir.Value:
    """The sum of each one's lanes. Shuffles within groups of four lanes are the cheapest, so those come first."""
    lanes = lanes_of(a)

    def mix(x: ir.Value, y: ir.Value, *patterns: tuple[int, ...]) -> ir.Value:
        picks = ([group + i % 4 + i // 4 * lanes for group in range(0, lanes, 4) for i in it] for it in patterns)
        return add(*(shuffle(x, y, it) for it in picks))

    ab, cd = (mix(x, y, (0, 4, 1, 5), (2, 6, 3, 7)) for x, y in ((a, b), (c, d)))
    return folded(mix(ab, cd, (0, 1, 4, 5), (2, 3, 6, 7)), 4, add)


def intrinsic(name: str, operands: Sequence[ir.Value], result: ir.Type) -> ir.Value:
    return call_intrinsic(name, operands, [result]).result


def call_intrinsic(name: str, operands: Sequence[ir.Value], results: Sequence[ir.Type] = ()) -> ir.Operation:
    segments = f"array<i32: {len(operands)}, 0>"
    details = {"intrin": f'"llvm.{name}"', "operandSegmentSizes": segments, "op_bundle_sizes": "array<i32>"}
    return create("llvm.call_intrinsic", operands, results, **details)


def as_pointer(address: ir.Value) -> ir.Value:
    pointer = "!llvm.ptr" if address.type == integer(64) else f"vector<{lanes_of(address)}x!llvm.ptr>"
    return create("llvm.inttoptr", [address], [ir.Type.parse(pointer)]).result


def as_address(pointer: ir.Value) -> Word:
    return Word(create("llvm.ptrtoint", [pointer], [integer(64)]).result)


def read(pointer: ir.Value, element: ir.Type, lanes: int | None = None) -> ir.Value:
    """Nothing is assumed to be aligned, since a caller's array need not be."""
    return load(pointer, element if lanes is None else vector_of(lanes, element), 1)


def write(value: ir.Value, pointer: ir.Value) -> None:
    store(value, pointer, 1)


def wide(index: Index) -> Word:
    return Word(index, 64).to(64)


def least(a: Index, b: Index) -> Index:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else wide(a).apply("minsi", wide(b))


def fold(stop: Index, carried: Sequence[ir.Value], body: Callable[..., Any], step: int = 1) -> list[ir.Value]:
    """`carried = body(i, *carried)` for i in range(0, stop, step). A body that carries nothing may return None."""
    return list(loop(wide(0), wide(stop), carried, lambda *values: body(*values) or [], wide(step)).results)


def repeat(stop: Index, body: Callable[[Word], None], step: int = 1) -> None:
    fold(stop, [], body, step)


def chunks(size: int, step: int, body: Callable[..., Any], carried: Sequence[ir.Value] = ()) -> list[ir.Value]:
    """`carried = body(start, count, *carried)` for each `step` elements, and then for the rest; `count` is an int."""
    whole = size - size % step
    if whole:
        carried = fold(whole, carried, lambda start, *values: body(start, step, *values), step)
    return list(body(wide(whole), size - whole, *carried) or [] if whole < size else carried)
