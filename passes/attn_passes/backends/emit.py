"""Builds scalar and vector code with MLIR's bindings, at their current insertion point."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from iree.compiler import ir
from xdsl.ir import Attribute

from attn_dialect.types import bits_of, element_of, is_float
from attn_passes.build.values import INT_PREDICATES

_DYNAMIC_GEP_INDEX = -(2**31)


@contextmanager
def mlir_context() -> Iterator[None]:
    with ir.Context() as context, ir.Location.unknown():
        context.allow_unregistered_dialects = True
        context.enable_multithreading(False)  # A forked child would wait for its parent's threads.
        yield


def integer(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)


def machine_type(type_: Attribute) -> ir.Type:
    """The type that holds one element. `index` is i64, and an 8-bit float is its bits, since LLVM has no such type."""
    element = element_of(type_)
    return ir.Type.parse(str(element)) if is_float(element) and bits_of(element) > 8 else integer(bits_of(element))


def create(
    name: str, operands: Sequence[ir.Value] = (), results: Sequence[ir.Type] = (), **attributes: ir.Attribute | str
) -> ir.Operation:
    """Any op; an attribute may be given as its text."""
    parsed = {key: ir.Attribute.parse(it) if isinstance(it, str) else it for key, it in attributes.items()}
    return ir.Operation.create(name, list(results), list(operands), parsed)


def constant(number: float, type_: ir.Type) -> ir.Value:
    is_integer = isinstance(type_, ir.IntegerType | ir.IndexType)
    attribute = ir.IntegerAttr.get(type_, int(number)) if is_integer else ir.FloatAttr.get(type_, number)
    return create("arith.constant", [], [type_], value=attribute).result


class Word:
    """An integer value with operators. Python ints take its type; `//`, `%` and `>>` are unsigned."""

    def __init__(self, value: "ir.Value | int | Word", bits: int = 32) -> None:
        raw = value.value if isinstance(value, Word) else value
        self.value: ir.Value = constant(raw, integer(bits)) if isinstance(raw, int) else raw

    def _other(self, other: "Word | int") -> ir.Value:
        return other.value if isinstance(other, Word) else constant(other, self.value.type)

    def apply(self, name: str, other: "Word | int") -> "Word":
        return Word(create(f"arith.{name}", [self.value, self._other(other)], [self.value.type]).result)

    def compare(self, predicate: str, other: "Word | int") -> "Word":
        number = ir.IntegerAttr.get(integer(64), INT_PREDICATES[predicate])
        return Word(create("arith.cmpi", [self.value, self._other(other)], [integer(1)], predicate=number).result)

    def to(self, bits: int, signed: bool = True) -> "Word":
        width = self.value.type.width
        name = "trunci" if bits < width else "extsi" if signed else "extui"
        return self if bits == width else Word(create(f"arith.{name}", [self.value], [integer(bits)]).result)

    def choose(self, if_true: ir.Value, if_false: ir.Value) -> ir.Value:
        return create("arith.select", [self.value, if_true, if_false], [if_true.type]).result

    def __add__(self, other: "Word | int") -> "Word":
        return self if isinstance(other, int) and other == 0 else self.apply("addi", other)

    def __mul__(self, other: "Word | int") -> "Word":
        return self if isinstance(other, int) and other == 1 else self.apply("muli", other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Word | int") -> "Word":
        return self.apply("subi", other)

    def __floordiv__(self, other: "Word | int") -> "Word":
        return self.apply("divui", other)

    def __mod__(self, other: "Word | int") -> "Word":
        return self.apply("remui", other)

    def __and__(self, other: "Word | int") -> "Word":
        return self.apply("andi", other)

    def __or__(self, other: "Word | int") -> "Word":
        return self.apply("ori", other)

    def __xor__(self, other: "Word | int") -> "Word":
        return self.apply("xori", other)

    def __lshift__(self, other: "Word | int") -> "Word":
        return self.apply("shli", other)

    def __rshift__(self, other: "Word | int") -> "Word":
        return self.apply("shrui", other)

    def __lt__(self, other: "Word | int") -> "Word":
        return self.compare("lt", other)

    def __ge__(self, other: "Word | int") -> "Word":
        return self.compare("ge", other)


def bitcast(value: ir.Value, type_: ir.Type) -> ir.Value:
    return value if value.type == type_ else create("llvm.bitcast", [value], [type_]).result


def advance(pointer: ir.Value, by_bytes: Word | int) -> ir.Value:
    return create(
        "llvm.getelementptr",
        [pointer, Word(by_bytes).value],
        [pointer.type],
        rawConstantIndices=ir.DenseI32ArrayAttr.get([_DYNAMIC_GEP_INDEX]),
        elem_type=ir.TypeAttr.get(integer(8)),
    ).result


def load(pointer: ir.Value, type_: ir.Type, alignment: int, **attributes: str) -> ir.Value:
    return create("llvm.load", [pointer], [type_], alignment=f"{alignment} : i64", **attributes).result


def atomic_add(value: ir.Value, pointer: ir.Value) -> ir.Value:
    """Of integers, and in no order with accesses to other places. Gives what was there."""
    return create("llvm.atomicrmw", [pointer, value], [value.type], bin_op="1 : i64", ordering="2 : i64").result


def store(value: ir.Value, pointer: ir.Value, alignment: int) -> None:
    create("llvm.store", [value, pointer], alignment=f"{alignment} : i64")


Body = Callable[..., Sequence[ir.Value]]


def _fill(region: ir.Region, types: Sequence[ir.Type], body: Body) -> list[ir.Value]:
    block = region.blocks.append(*types)
    with ir.InsertionPoint(block):
        values = list(body(*block.arguments))
        create("scf.yield", values)
    return values


def loop(
    start: Word | int, stop: Word | int, carried: Sequence[ir.Value], body: Body, step: Word | int = 1
) -> ir.Operation:
    """`carried = body(Word(i), *carried)` for i in range(start, stop, step)."""
    bounds, types = [Word(bound).value for bound in (start, stop, step)], [value.type for value in carried]
    op = ir.Operation.create("scf.for", types, [*bounds, *carried], regions=1)
    _fill(op.regions[0], [bounds[0].type, *types], lambda i, *values: body(Word(i), *values))
    return op


def loop_while(carried: Sequence[ir.Value], head: Callable[..., tuple[Word, Sequence[ir.Value]]], body: Body) -> None:
    """`goes_on, values = head(*carried)`, and as long as it does, `carried = body(*values)`."""
    draft = ir.Operation.create("scf.while", [], [], regions=1)
    block = draft.regions[0].blocks.append(*(value.type for value in carried))
    with ir.InsertionPoint(block):
        goes_on, values = head(*block.arguments)
        create("scf.condition", [goes_on.value, *values])
    types = [value.type for value in values]
    op = ir.Operation.create("scf.while", types, list(carried), regions=2)
    block.append_to(op.regions[0])
    draft.erase()
    _fill(op.regions[1], types, body)


def branch(condition: Word, types: Sequence[ir.Type], then: Body, otherwise: Body) -> list[ir.Value]:
    op = ir.Operation.create("scf.if", list(types), [condition.value], regions=2)
    for region, body in zip(op.regions, (then, otherwise), strict=True):
        _fill(region, [], body)
    return list(op.results)


def branch_like(condition: Word, then: Body, otherwise: Body) -> list[ir.Value]:
    """A branch whose results have the types of what `then` gives, which need not be known before it is built."""
    draft = ir.Operation.create("scf.if", [], [condition.value], regions=2)
    types = [value.type for value in _fill(draft.regions[0], [], then)]
    op = ir.Operation.create("scf.if", types, [condition.value], regions=2)
    draft.regions[0].blocks[0].append_to(op.regions[0])
    draft.erase()
    _fill(op.regions[1], [], otherwise)
    return list(op.results)


@contextmanager
def when(condition: Word) -> Iterator[None]:
    op = ir.Operation.create("scf.if", [], [condition.value], regions=2)
    with ir.InsertionPoint(op.regions[0].blocks.append()):
        yield
        create("scf.yield")
