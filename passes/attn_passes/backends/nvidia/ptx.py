"""Single PTX instructions. Shared-memory addresses are plain 32-bit words."""

import re
from collections.abc import Sequence

from iree.compiler import ir

from attn_passes.backends.emit import Word, bitcast, create, integer

WARP = 32
WARPGROUP = 128
Operand = ir.Value | Word | int

_CONSTRAINTS = {"i1": "b", "i16": "h", "i32": "r", "i64": "l", "f32": "f", "!llvm.ptr": "l", "!llvm.ptr<1>": "l"}


def asm(
    text: str,
    inputs: Sequence[Operand] = (),
    outputs: Sequence[ir.Type] = (),
    updated: Sequence[ir.Value] = (),
    pure: bool = False,
    only_if: Word | None = None,
) -> list[ir.Value]:
    """Returns the outputs, then the updated registers. `$n` counts through those and then the inputs.

    `only_if` predicates a single instruction.
    """
    values = [it if isinstance(it, ir.Value) else Word(it).value for it in inputs]
    types = [*outputs, *(value.type for value in updated)]
    if only_if is not None:
        text = f"@${len(types) + len(values)} {text}"
        values.append(only_if.value)
    constraints = [f"={_CONSTRAINTS[str(type_)]}" for type_ in types]
    constraints += [_CONSTRAINTS[str(value.type)] for value in values]
    constraints += [str(len(outputs) + position) for position in range(len(updated))]
    attributes: dict[str, ir.Attribute] = {
        "asm_string": ir.StringAttr.get(re.sub(r"\s+", " ", text)),
        "constraints": ir.StringAttr.get(",".join(constraints if pure else [*constraints, "~{memory}"])),
    }
    if not pure:
        attributes["has_side_effects"] = attributes["convergent"] = ir.UnitAttr.get()
    if len(types) < 2:
        return list(create("llvm.inline_asm", [*values, *updated], types, **attributes).results)
    struct = ir.Type.parse(f"!llvm.struct<({', '.join(map(str, types))})>")
    whole = create("llvm.inline_asm", [*values, *updated], [struct], **attributes).result
    return [
        create("llvm.extractvalue", [whole], [type_], position=ir.DenseI64ArrayAttr.get([position])).result
        for position, type_ in enumerate(types)
    ]


def slots(first: int, count: int) -> str:
    return ", ".join(f"${number}" for number in range(first, first + count))


def compute(instruction: str, *inputs: Operand, result: ir.Type | None = None) -> ir.Value:
    """An instruction with one result, f32 by default, and no other effect."""
    return asm(f"{instruction} {slots(0, len(inputs) + 1)};", inputs, [result or ir.F32Type.get()], pure=True)[0]


def intrinsic(name: str, *inputs: ir.Value) -> ir.Value:
    """Unlike inline PTX, LLVM can fold it and hoist it. The result has the inputs' type."""
    sizes = {"operandSegmentSizes": f"array<i32: {len(inputs)}, 0>", "op_bundle_sizes": "array<i32>"}
    return create("llvm.call_intrinsic", inputs, [inputs[0].type], intrin=f'"llvm.{name}"', **sizes).result


def special(register: str) -> Word:
    return Word(create(f"nvvm.read.ptx.sreg.{register}", [], [integer(32)]).result)


def address_bits(pointer: ir.Value) -> Word:
    return Word(create("llvm.ptrtoint", [pointer], [integer(64)]).result)


def opaque(word: Word) -> Word:
    """The same value, hidden from LLVM, which would otherwise hoist all that follows from it into spare registers."""
    return Word(asm("mov.b32 $0, $1;", [word], [integer(32)])[0])


def end_basic_block() -> None:
    """A branch that is never taken. ptxas would otherwise move each load down to its use, to save registers."""
    asm("{ .reg .pred p; .reg .b32 sm; again: mov.u32 sm, %smid; setp.eq.u32 p, sm, -1; @p bra again; }")


def shuffle(value: ir.Value, kind: str, lane: Word | int) -> ir.Value:
    """`kind` is "idx", to read that lane, or "bfly", to read the lane whose number differs in those bits."""
    if value.type == integer(64):
        low, high = (Word(shuffle(half.to(32).value, kind, lane)) for half in (Word(value), Word(value) >> 32))
        return (low.to(64, signed=False) | high.to(64) << 32).value
    operands = [Word(-1).value, value, Word(lane).value, Word(WARP - 1).value]
    return create("nvvm.shfl.sync", operands, [value.type], kind=f"#nvvm.shfl_kind<{kind}>").result


def uniform(word: Word) -> Word:
    """Shows ptxas that all lanes agree, which lets it use uniform registers and branches."""
    return Word(shuffle(word.value, "idx", 0))


def any_lane(flag: Word) -> Word:
    return Word(
        create("nvvm.vote.sync", [Word(-1).value, flag.value], [integer(1)], kind="#nvvm.vote_sync_kind<any>").result
    )


def pack_halves(low: ir.Value, high: ir.Value, half_type: str) -> ir.Value:
    """Rounds two f32 to "f16" or "bf16", in one register."""
    return compute(f"cvt.rn.{half_type}x2.f32", high, low, result=integer(32))


def pack_words(elements: Sequence[ir.Value]) -> list[ir.Value]:
    """Elements of up to 32 bits, as the registers that hold them in memory order."""
    count, words = 32 // elements[0].type.width, []
    for first in range(0, len(elements), count):
        vector = create("llvm.mlir.poison", [], [ir.VectorType.get([count], elements[0].type)]).result
        for position, element in enumerate(elements[first : first + count]):
            vector = create("llvm.insertelement", [vector, element, Word(position).value], [vector.type]).result
        words.append(bitcast(vector, integer(32)))
    return words


def load_if(condition: Word, address: ir.Value, bits: int, count: int = 1) -> list[ir.Value]:
    """`count` adjacent integers from global memory, or zeros."""
    register = max(bits, 16)
    clear = " ".join(f"mov.b{register} ${number}, 0;" for number in range(count))
    text = f"{clear} @${count + 1} ld.global{_vector(count)}.b{bits} {{{slots(0, count)}}}, [${count}];"
    return [Word(it).to(bits).value for it in asm(text, [address, condition], [integer(register)] * count, pure=True)]


def store(space: str, address: Operand, values: Sequence[ir.Value], only_if: Word | None = None) -> None:
    """Adjacent elements, in one instruction."""
    bits = max(values[0].type.width, 8)
    words = [Word(bitcast(it, integer(it.type.width))).to(max(bits, 16), signed=False) for it in values]
    asm(
        f"st.{space}{_vector(len(words))}.b{bits} [$0], {{{slots(1, len(words))}}};", [address, *words], only_if=only_if
    )


def _vector(count: int) -> str:
    return f".v{count}" if count > 1 else ""


class Variable:
    """A word that can be assigned, whatever the control flow. Make it in the entry block, and LLVM gives it a register."""

    def __init__(self, initial: int = 0) -> None:
        pointer, word = ir.Type.parse("!llvm.ptr"), ir.TypeAttr.get(integer(32))
        self._cell = create("llvm.alloca", [Word(1).value], [pointer], elem_type=word).result
        self.set(Word(initial))

    def get(self) -> Word:
        return Word(create("llvm.load", [self._cell], [integer(32)]).result)

    def set(self, word: Word) -> None:
        create("llvm.store", [word.value, self._cell])
