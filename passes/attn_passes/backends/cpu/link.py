"""Links direct kernels with `work`, the function that each thread calls. It takes workgroups until none is left.

Its argument is the address of a *launch*, which is 64-bit words:

    0  how many workgroups have been taken     3  the kernel's number of workgroups
    1  how many threads have come              4  the address of the first thread's scratch memory
    2  the kernel's number                     5  the bytes from there to the next thread's

The kernel's arguments follow from word 10, so that they share no cache line with the first two, which start at zero.
"""

from iree.compiler import ir

from attn_passes.backends.cpu.function import NO_PIPELINE
from attn_passes.backends.iree import pipeline_layout
from attn_passes.backends.kernel import KernelCode
from attn_passes.targets.cpus import Cpu

LAYOUT = (True,), 2
"""Of both exports: a binding that they ignore, and two constants, which are the halves of an address."""

_WORK = """
llvm.func internal @work(%launch: !llvm.ptr) attributes {{{attributes}, no_inline}} {{
  %one = arith.constant 1 : i64
  %words = llvm.getelementptr %launch[2] : (!llvm.ptr) -> !llvm.ptr, i64
  %fixed = llvm.load %words : !llvm.ptr -> !llvm.array<4 x i64>
  %kernel = llvm.extractvalue %fixed[0] : !llvm.array<4 x i64>
  %workgroups = llvm.extractvalue %fixed[1] : !llvm.array<4 x i64>
  %first_scratch = llvm.extractvalue %fixed[2] : !llvm.array<4 x i64>
  %scratch_bytes = llvm.extractvalue %fixed[3] : !llvm.array<4 x i64>
  %arguments = llvm.getelementptr %launch[10] : (!llvm.ptr) -> !llvm.ptr, i64

  %threads = llvm.getelementptr %launch[1] : (!llvm.ptr) -> !llvm.ptr, i64
  %thread = llvm.atomicrmw add %threads, %one monotonic : !llvm.ptr, i64
  %offset = arith.muli %thread, %scratch_bytes : i64
  %own_scratch = arith.addi %first_scratch, %offset : i64
  %scratch = llvm.inttoptr %own_scratch : i64 to !llvm.ptr

  %callers_mode = llvm.inline_asm has_side_effects "{read_mode}", "=r,~{{memory}}" : () -> i64
  %mode = arith.constant {mode} : i64
  llvm.inline_asm has_side_effects "{write_mode}", "r,~{{memory}}" %mode : (i64) -> ()
  %case = arith.index_cast %kernel : i64 to index
  scf.while : () -> i64 {{
    %next = llvm.atomicrmw add %launch, %one monotonic : !llvm.ptr, i64
    %exists = arith.cmpi slt, %next, %workgroups : i64
    scf.condition(%exists) %next : i64
  }} do {{
  ^bb0(%workgroup: i64):
    scf.index_switch %case {cases} default {{}}
    scf.yield
  }}
  llvm.inline_asm has_side_effects "{write_mode}", "r,~{{memory}}" %callers_mode : (i64) -> ()
  llvm.return
}}
"""
_CASE = """
    case {number} {{
      func.call @{name}(%arguments, %workgroup, %scratch) : (!llvm.ptr, i64, !llvm.ptr) -> ()
      scf.yield
    }}"""
_FLOAT_MODES = {
    "x86_64": {
        "read_mode": "pushq $$0; stmxcsr (%rsp); popq $0",
        "write_mode": "pushq $0; ldmxcsr (%rsp); popq $0",
        "mode": 0x9FC0,
    },
    "aarch64": {"read_mode": "mrs $0, fpcr", "write_mode": "msr fpcr, $0", "mode": 1 << 24},
}
"""Whoever owns the thread, kernels round to nearest and count subnormals as zero."""

_EXPORT = """
func.func @{name}() attributes {{{attributes}}} {{
  %low = hal.interface.constant.load layout({layout}) ordinal(0) : i32
  %high = hal.interface.constant.load layout({layout}) ordinal(1) : i32
  %halves = vector.from_elements %low, %high : vector<2xi32>
  %word = llvm.bitcast %halves : vector<2xi32> to i64
  %address = llvm.inttoptr %word : i64 to !llvm.ptr
  {body}
  return
}}
"""
EXPORTS = {
    "call_work": "llvm.call @work(%address) : (!llvm.ptr) -> ()",
    "find_work": "%work = llvm.mlir.addressof @work : !llvm.ptr\nllvm.store %work, %address : !llvm.ptr, !llvm.ptr",
}
"""The first lets IREE's threads call `work`, and the second stores its address for all others."""


def linked(kernels: dict[str, KernelCode], cpu: Cpu) -> KernelCode:
    """Moves the kernels' functions into one module with `work` and the exports."""
    cases = "".join(_CASE.format(number=number, name=name) for number, name in enumerate(kernels))
    layout = pipeline_layout(*LAYOUT)
    parts = [f"func.func private @{name}(!llvm.ptr, i64, !llvm.ptr)" for name in kernels]
    parts.append(_WORK.format(attributes=NO_PIPELINE, cases=cases, **_FLOAT_MODES[cpu.architecture]))
    parts += [_EXPORT.format(name=name, attributes=NO_PIPELINE, layout=layout, body=EXPORTS[name]) for name in EXPORTS]
    module = ir.Module.parse("\n".join(parts))
    for declaration, code in zip(list(module.body.operations), kernels.values(), strict=False):
        declaration.erase()
        module.body.append(code.module.body.operations[0])
    return KernelCode(module)
