"""NVIDIA's instruction set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from attn_dialect.gpu.kernel import KernelOp
from attn_passes.backends.emit import Word, create, integer
from attn_passes.backends.gpu.lowering.isa import Formula, Isa, times
from attn_passes.backends.gpu.lowering.words import intrinsic
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm80.entry import CudaEntry
from attn_passes.backends.kernel import Convention, Kernel

_EXTREMES = {"arith.maxnumf": "nvvm.fmax.f", "arith.minnumf": "nvvm.fmin.f"}


class Cuda(Isa):
    """Only what a vendor must supply. The portable route uses this, so that CUDA runs the code that AMD gets."""

    warp = ptx.WARP

    def entry(self, op: KernelOp, kernel: Kernel, convention: Convention) -> CudaEntry:
        return CudaEntry(op, kernel, convention)

    def thread(self) -> Word:
        return ptx.special("tid.x")

    def cta(self) -> Word:
        return ptx.special("ctaid.x")

    def barrier(self) -> None:
        ptx.asm("bar.sync 0;")

    def any_lane(self, flag: Word) -> Word:
        operands = [Word(-1).value, flag.value]
        return Word(create("nvvm.vote.sync", operands, [integer(1)], kind="#nvvm.vote_sync_kind<any>").result)

    def opaque(self, word: Word) -> Word:
        return ptx.opaque(word)

    def keep_loads_here(self) -> None:
        """ptxas moves nothing across an event for the performance monitor, which costs one issue slot."""
        ptx.asm("pmevent 0;")

    def exp2(self, value: ir.Value) -> ir.Value:
        return intrinsic("nvvm.ex2.approx.ftz", value)

    def combine(self, name: str, a: ir.Value, b: ir.Value) -> ir.Value:
        """For an extreme IREE would call libdevice, and reading that library takes a seventh of its time."""
        if name in _EXTREMES and a.type == ir.F32Type.get():
            return intrinsic(_EXTREMES[name], a, b)
        return super().combine(name, a, b)

    def shuffle_word(self, value: ir.Value, kind: str, lane: Word | int) -> ir.Value:
        return ptx.shuffle(value, kind, lane)


@dataclass
class Ptx(Cuda):
    converts_fp8: bool

    def reduce_lanes(self, kind: str, word: Word) -> Word:
        """Unlike a shuffle's, its result is uniform to ptxas, and so is a loop that it bounds."""
        return Word(ptx.asm(f"redux.sync.{kind}.s32 $0, $1, -1;", [word], [integer(32)])[0])

    def load_if(self, condition: Word, address: ir.Value, bits: int, count: int = 1) -> list[ir.Value]:
        return ptx.load_if(condition, address, bits, count)

    def store_if(self, condition: Word, address: ir.Value, values: Sequence[ir.Value]) -> None:
        ptx.store("global", address, values, condition)

    def add_if(self, condition: Word, address: ir.Value, term: ir.Value) -> None:
        ptx.asm("red.global.add.u64 [$0], $1;", [address, term], only_if=condition)

    def pack_halves(self, low: ir.Value, high: ir.Value, half_type: str) -> ir.Value:
        return ptx.compute(f"cvt.rn.{half_type}x2.f32", high, low, result=integer(32))

    def widen_fp8(self, word: Word, format_: str) -> list[ir.Value]:
        if not self.converts_fp8 or format_.endswith("fnuz"):
            return super().widen_fp8(word, format_)
        return [ptx.compute(f"cvt.rn.f16x2.{format_}x2", it.to(16), result=integer(32)) for it in (word, word >> 16)]

    def approximations(self, is_coarse: bool) -> dict[str, Formula]:
        table = super().approximations(is_coarse)
        table["math.log2"] = lambda xs: ptx.compute("lg2.approx.f32", *xs)
        table["math.log"] = lambda xs: times(ptx.compute("lg2.approx.f32", *xs), math.log(2))
        table["arith.divf"] = lambda xs: intrinsic("nvvm.div.full", *xs)
        if is_coarse:
            table["math.tanh"] = lambda xs: ptx.compute("tanh.approx.f32", *xs)
        return table

    def ones_from(self, bit: Word) -> Word:
        """PTX clamps a shift's distance, where LLVM would call a long one undefined."""
        return Word(ptx.asm("shl.b32 $0, -1, $1;", [bit], [integer(32)])[0])
