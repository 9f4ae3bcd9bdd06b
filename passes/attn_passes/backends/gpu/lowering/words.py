"""Small pieces of LLVM that every vendor understands."""

from collections.abc import Sequence

from iree.compiler import ir

from attn_passes.backends.emit import Word, bitcast, create, integer, load, store


def intrinsic(name: str, *inputs: ir.Value, result: ir.Type | None = None) -> ir.Value:
    """Unlike inline assembly, LLVM can fold it and hoist it. By default the result has the first input's type."""
    sizes = {"operandSegmentSizes": f"array<i32: {len(inputs)}, 0>", "op_bundle_sizes": "array<i32>"}
    return create("llvm.call_intrinsic", inputs, [result or inputs[0].type], intrin=f'"llvm.{name}"', **sizes).result


def vector_of(elements: Sequence[ir.Value]) -> ir.Value:
    vector = create("llvm.mlir.poison", [], [ir.VectorType.get([len(elements)], elements[0].type)]).result
    for position, element in enumerate(elements):
        vector = create("llvm.insertelement", [vector, element, Word(position).value], [vector.type]).result
    return vector


def elements_of(vector: ir.Value) -> list[ir.Value]:
    type_ = ir.VectorType(vector.type)
    positions = (Word(position).value for position in range(type_.shape[0]))
    return [create("llvm.extractelement", [vector, it], [type_.element_type]).result for it in positions]


def pack_words(elements: Sequence[ir.Value]) -> list[ir.Value]:
    """Elements of up to 32 bits, as the registers that hold them in memory order."""
    count = 32 // elements[0].type.width
    return [bitcast(vector_of(elements[at : at + count]), integer(32)) for at in range(0, len(elements), count)]


def load_adjacent(address: ir.Value, bits: int, count: int) -> list[ir.Value]:
    """Integers, in one access that is aligned to its size."""
    type_ = ir.VectorType.get([count], integer(bits)) if count > 1 else integer(bits)
    value = load(address, type_, bits // 8 * count)
    return elements_of(value) if count > 1 else [value]


def store_adjacent(address: ir.Value, values: Sequence[ir.Value]) -> None:
    store(vector_of(values) if len(values) > 1 else values[0], address, values[0].type.width // 8 * len(values))
