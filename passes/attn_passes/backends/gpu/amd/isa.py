"""AMD's instruction set, through LLVM's intrinsics."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from iree.compiler import ir

from attn_dialect.gpu.interleave import INTERLEAVE
from attn_dialect.gpu.kernel import KernelOp
from attn_passes.backends import emit
from attn_passes.backends.emit import Word, create, integer
from attn_passes.backends.gpu.lowering.entry import Entry
from attn_passes.backends.gpu.lowering.isa import Formula, Isa, times
from attn_passes.backends.gpu.lowering.words import elements_of, intrinsic
from attn_passes.backends.kernel import Convention, Kernel

FP8_NAMES = {"e4m3": "fp8", "e4m3fnuz": "fp8", "e5m2": "bf8", "e5m2fnuz": "bf8"}
"""In instructions, where they mean whichever kind the chip has."""
_SMALL_TANH = 2**-5
"""Below this, tanh(x) is x to 11 bits."""


@dataclass
class Amdgcn(Isa):
    warp: int
    converts_bf16: bool
    """Whether an instruction rounds to it."""
    formats: Collection[str]
    """Those that it multiplies, and so can convert."""

    def entry(self, op: KernelOp, kernel: Kernel, convention: Convention) -> Entry:
        # This stops LLVM's vectorizer, which would undo the order, and whose packed floats cannot run beside an MFMA.
        unvectorized = ['passthrough = ["noimplicitfloat"]'] * any(
            INTERLEAVE in inner.attributes for inner in op.walk()
        )
        return Entry(op, kernel, convention, self.warp, ["rocdl.kernel", *unvectorized])

    def thread(self) -> Word:
        return Word(create("rocdl.workitem.id.x", [], [integer(32)]).result)

    def cta(self) -> Word:
        return Word(create("rocdl.workgroup.id.x", [], [integer(32)]).result)

    def barrier(self) -> None:
        release, acquire = "5 : i64", "4 : i64"
        create("llvm.fence", ordering=release, syncscope='"workgroup"')
        create("rocdl.s.barrier")
        create("llvm.fence", ordering=acquire, syncscope='"workgroup"')

    def any_lane(self, flag: Word) -> Word:
        return Word(intrinsic("amdgcn.ballot", flag.value, result=integer(self.warp))).compare("ne", 0)

    def opaque(self, word: Word) -> Word:
        attributes = {"asm_string": '""', "constraints": '"=v,0"', "has_side_effects": "unit"}
        return Word(create("llvm.inline_asm", [word.value], [integer(32)], **attributes).result)

    def keep_loads_here(self) -> None:
        sizes = {"operandSegmentSizes": "array<i32: 1, 0>", "op_bundle_sizes": "array<i32>"}
        create("llvm.call_intrinsic", [Word(0).value], intrin='"llvm.amdgcn.sched.barrier"', **sizes)

    def exp2(self, value: ir.Value) -> ir.Value:
        return intrinsic("amdgcn.exp2", value)

    def shuffle_word(self, value: ir.Value, kind: str, lane: Word | int) -> ir.Value:
        bits = emit.bitcast(value, integer(32))
        if (self.warp, kind, lane) == (32, "bfly", 16):
            # Each lane reads the one at its own place in the other half, without a trip through shared memory.
            selectors, flags = (Word(0x76543210).value, Word(0xFEDCBA98 - 2**32).value), [Word(0, 1).value] * 2
            return emit.bitcast(intrinsic("amdgcn.permlanex16", bits, bits, *selectors, *flags), value.type)
        source = self.thread() % self.warp ^ lane if kind == "bfly" else Word(lane)
        return emit.bitcast(intrinsic("amdgcn.ds.bpermute", (source * 4).value, bits), value.type)

    def pack_halves(self, low: ir.Value, high: ir.Value, half_type: str) -> ir.Value:
        if half_type != "bf16" or self.converts_bf16:
            return super().pack_halves(low, high, half_type)
        upper_halves = Word(0x07060302).value
        return intrinsic("amdgcn.perm", _ready_to_cut(high), _ready_to_cut(low), upper_halves)

    def widen_fp8(self, word: Word, format_: str) -> list[ir.Value]:
        if format_ not in self.formats or format_ == "e5m2":  # That is only a shift.
            return super().widen_fp8(word, format_)
        singles, halves = (ir.VectorType.get([2], type_) for type_ in (ir.F32Type.get(), ir.F16Type.get()))
        name = f"amdgcn.cvt.pk.f32.{FP8_NAMES[format_]}"
        pairs = (elements_of(intrinsic(name, word.value, Word(high, 1).value, result=singles)) for high in (0, 1))
        return [emit.bitcast(intrinsic("amdgcn.cvt.pkrtz", *pair, result=halves), integer(32)) for pair in pairs]

    def approximations(self, is_coarse: bool) -> dict[str, Formula]:
        table = super().approximations(is_coarse)
        table["math.log"] = lambda xs: intrinsic("log", *xs)
        if is_coarse:
            table["math.tanh"] = self._tanh
        return table

    def _tanh(self, operands: Sequence[ir.Value]) -> ir.Value:
        """1 − 2 / (e^2x + 1), which cancels near zero."""
        [x], single = operands, ir.F32Type.get()
        one, minus_two, small = (emit.constant(it, single) for it in (1, -2, _SMALL_TANH))
        total = create("arith.addf", [self.exp2(times(x, 2 * math.log2(math.e))), one], [single]).result
        is_small = create("arith.cmpf", [intrinsic("fabs", x), small], [integer(1)], predicate="4 : i64")  # olt
        return Word(is_small.result).choose(x, intrinsic("fma", intrinsic("amdgcn.rcp", total), minus_two, one))


def _ready_to_cut(value: ir.Value) -> ir.Value:
    """Bits whose upper half is the nearest bf16, in two instructions where LLVM takes five. A tie goes away from zero.

    It adds half of the bf16's last place as a float, which keeps an infinity and a NaN what they are.
    """
    sign_and_exponent = Word(emit.bitcast(value, integer(32))) & -(2**23)
    power_of_two = emit.bitcast(sign_and_exponent.value, value.type)
    return emit.bitcast(intrinsic("fma", power_of_two, emit.constant(2**-8, value.type), value), integer(32))
