"""A kernel's function: its arguments, its scratch memory, and the items of one workgroup."""

from contextlib import nullcontext

from iree.compiler import ir, passmanager
from xdsl.dialects.builtin import bf16

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError
from attn_dialect.types import bytes_of, element_of, tile_shape
from attn_passes.backends.arguments import Arguments, read_direct, read_standalone, word_count
from attn_passes.backends.cpu import amx
from attn_passes.backends.cpu.numbers import from_memory, is_narrow, memory_type
from attn_passes.backends.cpu.program import Program
from attn_passes.backends.cpu.scratch import CACHE_LINE, COLUMNS, ROWS, Scratch
from attn_passes.backends.cpu.storage import Storage, is_tile
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import as_pointer, least, read, repeat, wide
from attn_passes.backends.emit import Word, advance, bitcast, constant, create, integer
from attn_passes.backends.iree import pipeline_layout
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.targets.cpus import MAX_SCRATCH, Cpu

NO_PIPELINE = "translation_info = #iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline>"

_STANDALONE = "func.func @{}() attributes {{{}}} {{ return }}"
_DIRECT = """func.func private @{}(%arguments: !llvm.ptr, %workgroup: i64, %scratch: !llvm.ptr)
    attributes {{{}, no_inline}} {{ return }}"""


def build(kernel: Kernel, cpu: Cpu, convention: Convention) -> KernelCode:
    ops = list(kernel.grid.body.walk())
    matmul_rows = [tile_shape(op.result.type)[ROWS] for op in ops if isinstance(op, MatmulOp)]
    along = ROWS if max(matmul_rows, default=0) > cpu.few_rows else COLUMNS
    # Items with no matmul are short, so several share the cost of starting a workgroup.
    items = 1 if matmul_rows else 8 if any(is_tile(it) for op in ops for it in op.results) else 64

    loaded = [op.result.type for op in ops if isinstance(op, LoadOp)]
    widest_row = max((tile_shape(it)[COLUMNS] * bytes_of(it) for it in loaded), default=1)

    module = ir.Module.parse((_DIRECT if convention.direct else _STANDALONE).format(kernel.name, NO_PIPELINE))
    body = module.body.operations[0].regions[0].blocks[0]
    with ir.InsertionPoint.at_block_terminator(body):
        if convention.direct:
            block, workgroup, start = body.arguments
            words = (read(advance(block, 8 * number), integer(64)) for number in range(word_count(kernel, convention)))
            arguments = read_direct(kernel, convention, block.type, words)
        else:
            details = {"operandSegmentSizes": "array<i32: 0, 0>", "alignment": "64"}
            memory = create("memref.alloc", [], [_local_memory(0)], **details).result
            index = create("hal.interface.workgroup.id", [], [ir.IndexType.get()], dimension="0 : index").result
            arguments, workgroup, start = _read_bindings(kernel, convention), _as_word(index).value, _pointer_to(memory)
        scratch = Scratch(start, cpu.lanes, along, widest_row)
        values = Values(cpu, Storage(kernel.grid, along), scratch, arguments.buffers)
        values.splits_floats = bool(Tuning.of(kernel.grid).bf16_split)
        for scalar, value in arguments.scalars.items():
            if is_narrow(scalar.type):
                value = from_memory(bitcast(value, memory_type(scalar.type)), scalar.type)
            values.scalars[scalar] = value
        program = Program(values)
        program.emit(kernel.prelude)

        first = Word(workgroup) * items

        def run_item(number: Word) -> None:
            values.scalars[kernel.grid.body.block.args[0]] = (first + number).to(32).value
            program.emit(kernel.grid.body.ops)

        count = 1 if items == 1 else least(wide(Word(arguments.scalars[kernel.grid.count])) - first, items)
        has_bf16 = values.splits_floats or any(element_of(it) == bf16 for it in loaded)
        may_use_amx = cpu.amx and along == ROWS and has_bf16
        with amx.configured(scratch, asks_permission=not convention.direct) if may_use_amx else nullcontext():
            repeat(count, run_item)

    # A vector may be read a little past the last tile, and its surplus lanes ignored.
    size = scratch.size + 2 * CACHE_LINE
    if size > MAX_SCRATCH:
        raise OpError(kernel.grid, f"needs {size} bytes for its tiles; the limit is {MAX_SCRATCH}: use smaller ones")
    if not convention.direct:
        memory.set_type(_local_memory(size))
    # Sharing constants and addresses halves the IR that each of IREE's passes walks.
    passmanager.PassManager.parse("builtin.module(canonicalize,cse)").run(module.operation)
    return KernelCode(module, items_per_workgroup=items, launch={"cpu": cpu.name, "scratch": size})


def _local_memory(size: int) -> ir.Type:
    return ir.Type.parse(f"memref<{size}xi8, #iree_codegen.workgroup_local>")


def _as_word(index: ir.Value) -> Word:
    return Word(create("arith.index_cast", [index], [integer(64)]).result)


def _pointer_to(memref: ir.Value) -> ir.Value:
    index = create("memref.extract_aligned_pointer_as_index", [memref], [ir.IndexType.get()]).result
    return as_pointer(_as_word(index).value)


def _read_bindings(kernel: Kernel, convention: Convention) -> Arguments:
    writes = [buffer in kernel.destinations for buffer in kernel.buffers]
    constants = word_count(kernel, convention)
    layout = pipeline_layout(writes, constants)
    words = [
        create("hal.interface.constant.load", [], [integer(32)], layout=layout, ordinal=f"{number} : index").result
        for number in range(constants)
    ]

    def binding(number: int) -> ir.Value:
        details = {"layout": layout, "binding": f"{number} : index", "operandSegmentSizes": "array<i32: 1, 0>"}
        start = constant(0, ir.IndexType.get())
        return create("hal.interface.binding.subspan", [start], [ir.Type.parse("memref<1xi8>")], **details).result

    return read_standalone(kernel, [_pointer_to(binding(number)) for number in range(len(writes))], iter(words))
