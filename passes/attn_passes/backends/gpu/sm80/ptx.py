"""Single PTX instructions. Shared-memory addresses are plain 32-bit words."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from iree.compiler import ir

from attn_passes.backends.emit import Word, bitcast, create, integer

WARP = 32
WARPGROUP = 128
Operand: TypeAlias = ir.Value | Word | int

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


def special(register: str) -> Word:
    return Word(create(f"nvvm.read.ptx.sreg.{register}", [], [integer(32)]).result)


def address_bits(pointer: ir.Value) -> Word:
    return Word(create("llvm.ptrtoint", [pointer], [integer(64)]).result)


def shared_address(pointer: ir.Value) -> Word:
    return Word(create("llvm.ptrtoint", [pointer], [integer(32)]).result)


def opaque(word: Word) -> Word:
    """See `Isa.opaque`."""
    return Word(asm("mov.b32 $0, $1;", [word], [integer(32)])[0])


def shuffle(value: ir.Value, kind: str, lane: Word | int) -> ir.Value:
    """Of 32 bits. `kind` is "idx", to read that lane, or "bfly", to read the lane that differs in those bits."""
    operands = [Word(-1).value, value, Word(lane).value, Word(WARP - 1).value]
    return create("nvvm.shfl.sync", operands, [value.type], kind=f"#nvvm.shfl_kind<{kind}>").result


def uniform(word: Word) -> Word:
    """Shows ptxas that all lanes agree, which lets it use uniform registers and branches."""
    return Word(shuffle(word.value, "idx", 0))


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


def load_shared(address: Word, count: int) -> list[ir.Value]:
    """Adjacent words, in one instruction."""
    return asm(f"ld.shared{_vector(count)}.b32 {{{slots(0, count)}}}, [${count}];", [address], [integer(32)] * count)


def copy_chunk(to: Word, source: ir.Value, exists: Word) -> None:
    """Starts to copy 16 bytes, or zeros, from global to shared memory."""
    size = exists.choose(Word(16).value, Word(0).value)
    # With a cache policy, CUDA 13.0's ptxas makes an illegal instruction of some of these.
    asm("cp.async.cg.shared.global.L2::128B [$0], [$1], 16, $2;", [to, source, size])


def _vector(count: int) -> str:
    return f".v{count}" if count > 1 else ""


class Variable:
    """A word that can be assigned, whatever the control flow. Made in the entry block, it gets a register."""

    def __init__(self, initial: int = 0) -> None:
        pointer, word = ir.Type.parse("!llvm.ptr"), ir.TypeAttr.get(integer(32))
        self._cell = create("llvm.alloca", [Word(1).value], [pointer], elem_type=word).result
        self.set(Word(initial))

    def get(self) -> Word:
        return Word(create("llvm.load", [self._cell], [integer(32)]).result)

    def set(self, word: Word) -> None:
        create("llvm.store", [word.value, self._cell])
