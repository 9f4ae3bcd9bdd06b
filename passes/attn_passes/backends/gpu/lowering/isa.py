"""What differs between the vendors' instruction sets."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from iree.compiler import ir
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation

from attn_dialect.base import name_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.types import element_of
from attn_passes.backends import emit, fp8
from attn_passes.backends.elementwise import Elementwise
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import FNUZ_NAMES
from attn_passes.backends.gpu.lowering.entry import Entry, zeros
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import intrinsic, load_adjacent, pack_words, store_adjacent, vector_of
from attn_passes.backends.kernel import Convention, Kernel

Formula = Callable[[Sequence[ir.Value]], ir.Value]


def times(value: ir.Value, factor: float) -> ir.Value:
    return emit.create("arith.mulf", [value, emit.constant(factor, value.type)], [value.type]).result


class Isa(ABC):
    """The methods that have a body here are plain LLVM, which a vendor may improve on."""

    warp: int
    """Lanes that run together."""
    hides_whole_addresses = False
    """LLVM would hoist the positions of an mma layout's rows out of the loops, where they would fill the registers.

    So the thread's number is made `opaque`: once for each load or store if this is set, or else once for each row.
    """

    @abstractmethod
    def entry(self, op: KernelOp, kernel: Kernel, convention: Convention) -> Entry: ...

    @abstractmethod
    def thread(self) -> Word: ...

    @abstractmethod
    def cta(self) -> Word: ...

    def cluster_rank(self) -> Word:
        raise ValueError("this target has no clusters")

    @abstractmethod
    def barrier(self) -> None:
        """Orders the whole CTA's accesses to shared memory."""

    @abstractmethod
    def any_lane(self, flag: Word) -> Word: ...

    @abstractmethod
    def opaque(self, word: Word) -> Word:
        """The same value, hidden from LLVM, which would hoist all that follows from it into spare registers."""

    @abstractmethod
    def keep_loads_here(self) -> None:
        """Stops the scheduler from moving earlier loads down to their uses, which it would do to save registers."""

    @abstractmethod
    def exp2(self, value: ir.Value) -> ir.Value:
        """The hardware's own, which flushes tiny results to zero."""

    @abstractmethod
    def shuffle_word(self, value: ir.Value, kind: str, lane: Word | int) -> ir.Value: ...

    def reduce_lanes(self, kind: str, word: Word) -> Word | None:
        """The "add", "max" or "min" of an i32 in all lanes, if one instruction gives it."""
        return None

    def shuffle_address(self, address: ir.Value, lane: Word) -> ir.Value:
        """That lane's."""
        bits = emit.create("llvm.ptrtoint", [address], [emit.integer(64)]).result
        return emit.create("llvm.inttoptr", [self.shuffle(bits, "idx", lane)], [address.type]).result

    def shuffle(self, value: ir.Value, kind: str, lane: Word | int) -> ir.Value:
        """`kind` is "idx", to read that lane, or "bfly", to read the lane whose number differs in those bits."""
        width = value.type.width
        if width == 32:
            return self.shuffle_word(value, kind, lane)
        bits = Word(emit.bitcast(value, emit.integer(width)))
        low = Word(self.shuffle_word(bits.to(32).value, kind, lane)).to(width, signed=False)
        if width == 64:
            low |= Word(self.shuffle_word((bits >> 32).to(32).value, kind, lane)).to(64) << 32
        return emit.bitcast(low.value, value.type)

    def load_if(self, condition: Word, address: ir.Value, bits: int, count: int = 1) -> list[ir.Value]:
        """`count` adjacent integers from global memory, or zeros. Reading those from memory too needs no branch."""
        return load_adjacent(condition.choose(address, zeros()), bits, count)

    def store_if(self, condition: Word, address: ir.Value, values: Sequence[ir.Value]) -> None:
        """Adjacent elements, to global memory in one instruction."""
        with emit.when(condition):
            store_adjacent(address, values)

    def add_if(self, condition: Word, address: ir.Value, term: ir.Value) -> None:
        """Atomically, to an i64 in global memory."""
        add, monotonic = "1 : i64", "2 : i64"
        with emit.when(condition):
            emit.create("llvm.atomicrmw", [address, term], [term.type], bin_op=add, ordering=monotonic)

    def ones_from(self, bit: Word) -> Word:
        """A word with that bit and all higher ones set. As an effect, it keeps LLVM from flattening a branch."""
        return self.opaque(Word((bit < 32).choose((Word(-1) << bit).value, Word(0).value)))

    def pack_halves(self, low: ir.Value, high: ir.Value, half_type: str) -> ir.Value:
        """Rounds two f32 to "f16" or "bf16", in one register."""
        return emit.bitcast(
            vector_of([self.narrow(it, ir.Type.parse(half_type)) for it in (low, high)]), emit.integer(32)
        )

    def combine(self, name: str, a: ir.Value, b: ir.Value) -> ir.Value:
        """With the `arith` op of that name."""
        return emit.create(name, [a, b], [a.type]).result

    def narrow(self, value: ir.Value, to: ir.Type) -> ir.Value:
        """IREE expands arith.truncf to bf16 into a dozen instructions."""
        return emit.create("llvm.fptrunc", [value], [to]).result

    def widen_fp8(self, word: Word, format_: str) -> list[ir.Value]:
        """Four 8-bit floats, such as "e4m3", as two words of f16. This is `fp8.widen_fp8`, on two at a time."""
        if name := next((name for name, short in FNUZ_NAMES.items() if short == format_), None):
            codes = [(word >> shift).to(8).value for shift in range(0, 32, 8)]
            return pack_words([fp8.widen_fp8(code, name, ir.F16Type.get()) for code in codes])
        spread = [half & 0xFF | (half & 0xFF00) << 8 for half in (word, word >> 16)]
        if format_ == "e5m2":
            return [(pair << 8).value for pair in spread]
        halves, words = ir.VectorType.get([2], ir.F16Type.get()), []
        rebias = emit.bitcast(Word(0x5C005C00).value, halves)  # 256, twice
        for pair in spread:
            magnitude = pair & 0x007F007F
            # Only NaN has all seven bits set, and so carries into the eighth, which fills the f16's exponent.
            moved = (magnitude | (magnitude + 0x00010001) & 0x00800080) << 7 | (pair & 0x00800080) << 8
            product = emit.create("arith.mulf", [emit.bitcast(moved.value, halves), rebias], [halves]).result
            words.append(emit.bitcast(product, emit.integer(32)))
        return words

    def approximations(self, is_coarse: bool) -> dict[str, Formula]:
        """For ops in f32 that have the `afn` flag. Each is good to a few units in the last place.

        With `is_coarse`, 11 bits are enough.
        """
        return {"math.exp": lambda xs: self.exp2(times(xs[0], math.log2(math.e)))}

    def elementwise(self, op: Operation, operands: Sequence[Tile], is_coarse: bool) -> Tile:
        general = Elementwise(op)
        if not operands:
            return Tile([[general([])]])
        if name_of(op) == "arith.truncf" and general.element.width >= 16:
            return Tile.map(lambda xs: self.narrow(xs[0], general.element), operands)
        if name_of(op) in ("arith.minimumf", "arith.maximumf"):
            return Tile.map(lambda xs: _keeping_nan(general(xs), *xs), operands)
        if name_of(op) in ("arith.minnumf", "arith.maxnumf"):
            return Tile.map(lambda xs: self.combine(name_of(op), *xs), operands)
        if element_of(op.results[0].type) != f32:
            return Tile.map(general, operands)
        formulas = self.approximations(is_coarse) if "afn" in str(op.properties.get("fastmath")) else {}
        formulas["math.exp2"] = lambda xs: self.exp2(xs[0])
        formulas["math.fma"] = lambda xs: intrinsic("fma", *xs)
        formulas["math.absf"] = lambda xs: intrinsic("fabs", *xs)
        return Tile.map(formulas.get(name_of(op), general), operands)


def _keeping_nan(extreme: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """IREE lowers these two ops to the instructions that ignore a NaN."""
    unordered = emit.create("arith.cmpf", [a, b], [emit.integer(1)], predicate="14 : i64").result
    return Word(unordered).choose(emit.constant(math.nan, a.type), extreme)
