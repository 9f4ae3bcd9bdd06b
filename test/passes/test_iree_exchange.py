"""Imported ops mean what IREE's say, and exported ones give our numbers under stock IREE.

The truth is always NumPy's float64: stock IREE is wrong for some inputs, and for which depends on the vector width.
"""

import iree.compiler
import iree.runtime
import numpy as np
import pytest

import attnc
from attn_passes.backends.iree import QUOTED_LINKER
from attn_passes.targets.cpus import host_cpu
from attnc import reference
from support.programs import Program, Tensor, affine_map, assert_holds, optimized

HOST = host_cpu().llvm_name
PLAIN, MASKED = "bmd,bkd,bkn->bmn", "bmd,bkd,bkn,mk->bmn"
IREE = "iree_linalg_ext.attention"
CAPPED = {"region": "%new = math.tanh %score : f32", "score": lambda scores, _: np.tanh(scores)}


def by_distance(index_op, key):
    """Subtracts the distance, and hides the keys that are ahead."""
    return {
        "region": f"""%i = {index_op} 1 : index
            %j = {index_op} {key} : index
            %difference = arith.subi %i, %j : index
            %number = arith.index_cast %difference : index to i32
            %distance = arith.sitofp %number : i32 to f32
            %biased = arith.subf %score, %distance : f32
            %behind = arith.cmpi sle, %j, %i : index
            %hidden = arith.constant 0xFF800000 : f32
            %new = arith.select %behind, %biased, %hidden : f32""",
        "score": lambda scores, at: np.where(at("k") <= at("m"), scores - (at("m") - at("k")), -np.inf),
    }


def qkv(program, queries=40, keys=24):
    return [program.argument([2, length, 16]) for length in (queries, keys, keys)]


def under_stock_iree(source, program, cpu=HOST):
    module = iree.compiler.compile_str(
        source, target_backends=["llvm-cpu"], extra_args=[f"--iree-llvmcpu-target-cpu={cpu}", QUOTED_LINKER]
    )
    results = iree.runtime.load_vm_flatbuffer(module, driver="local-task").main(*program.inputs())
    return [np.array(it.to_host()) for it in (results if isinstance(results, tuple) else [results])]


def test_import_takes_the_region_in_natural_units():
    program, first = Program(), np.eye(4)[:1]
    q, k, v = (program.argument([1, *it.shape], data=it[None]) for it in (4 * first, 4 * first.T @ first, first.T))
    result = program.attention(PLAIN, q, k, v, op=IREE, **CAPPED)
    np.testing.assert_allclose(result.data, 0.475200, atol=1e-6)
    program.check(program.text(result), result)


def test_import_of_indices_and_of_integer_and_packed_masks():
    program = Program()
    inputs, flags = qkv(program), program.random.random([40, 24]) < 0.7
    packed = program.argument([120], dtype=np.int8, data=np.packbits(flags, bitorder="little"))
    packed_type = "tensor<40x24xi1, #iree_encoding.packed_storage>"

    class Packed(Tensor):
        type = packed_type

    bits = Packed(
        program.emit(f"flow.tensor.bitcast {packed.name} : {packed.type} -> {packed_type}"), flags, (False,) * 2
    )
    results = [
        program.attention(PLAIN, *inputs, op=IREE, **by_distance("iree_linalg_ext.index", 2)),
        program.attention(MASKED, *inputs, program.argument([40, 24], dtype=np.int8, data=flags), op=IREE),
        program.attention(MASKED, *inputs, bits, op=IREE),
    ]
    program.check(program.text(*results), *results)


def online_program(columns, dynamic=False):
    """IREE's online op on a given state, and its results by float64. The maximum is in base 2."""
    program = Program()
    shapes = [2, 40, 16], [2, 24, 16], [2, 24, columns], [2, 40, columns], [2, 40]
    for shape in shapes:
        program.argument(shape, [dynamic, dynamic, False][: len(shape)])
    program.argument([2, 40], [dynamic] * 2, data=program.random.random([2, 40]))
    q, k, v, accumulator, maximum, total = (array.astype(float) for array in program.inputs())
    scores = 0.25 * np.log2(np.e) * q @ k.swapaxes(1, 2)
    new_max = np.maximum(maximum, scores.max(-1))
    weights, rescale = np.exp2(scores - new_max[..., None]), np.exp2(maximum - new_max)
    expected = accumulator * rescale[..., None] + weights @ v, new_max, total * rescale + weights.sum(-1)

    maps = ", ".join(affine_map("bmdkn", dims) for dims in ("bmd", "bkd", "bkn", "", "bmn", "bm", "bm"))
    types = [argument.type for argument in program.arguments]
    state = ", ".join(types[3:])
    source = f"""func.func @main({", ".join(f"%a{i}: {type_}" for i, type_ in enumerate(types))}) -> ({state}) {{
      %scale = arith.constant 0.25 : f32
      %r:3 = iree_linalg_ext.online_attention <indexing_maps = [{maps}]>
          ins(%a0, %a1, %a2, %scale : {", ".join(types[:3])}, f32)
          outs(%a3, %a4, %a5 : {state}) {{ ^bb0(%s: f32): iree_linalg_ext.yield %s : f32 }} -> {state}
      return %r#0, %r#1, %r#2 : {state}
    }}"""
    return program, source, [Tensor("", part.astype(np.float32), ()) for part in expected]


def test_import_of_the_online_state():
    program, source, expected = online_program(16)
    program.check(source, *expected)


@pytest.mark.parametrize(("cpu", "columns", "dynamic"), [(HOST, 64, False), ("generic", 256, False), (HOST, 72, True)])
def test_export_of_an_online_state_wider_than_any_vector(cpu, columns, dynamic):
    program, source, expected = online_program(columns, dynamic)
    assert_holds(under_stock_iree(optimized(source, "attn-import-iree, attn-export-iree"), program, cpu), expected)


@pytest.mark.parametrize(("low", "spelled"), [(-np.inf, "0xFF800000"), (np.finfo(np.float32).min, "0xFF7FFFFF")])
def test_export_of_a_region_that_hides_whole_rows_by_value(low, spelled):
    program = Program()
    q, k, v = qkv(program)
    q.data[:, :5] = 0
    region = f"""%one = arith.constant 1.0 : f32
        %low = arith.constant {spelled} : f32
        %shown = arith.cmpf ogt, %score, %one : f32
        %new = arith.select %shown, %score, %low : f32"""
    result = program.attention(PLAIN, q, k, v, region=region, score=lambda scores, _: np.where(scores > 1, scores, low))
    assert_holds(under_stock_iree(optimized(program.text(result), "attn-export-iree"), program), [result])


def test_export_compensates_for_iree():
    program = Program()
    inputs, bias = qkv(program), program.random.standard_normal([40, 24])
    bias[0], bias[1] = -np.inf, np.finfo(np.float32).min
    results = [
        program.attention(PLAIN, *inputs, **CAPPED),
        program.attention(PLAIN, *inputs, **by_distance("attn.index", 3)),
        program.attention(MASKED, *inputs, program.argument([40, 24], data=bias)),
        # The first 16 queries see no key.
        program.attention(
            MASKED,
            *inputs,
            program.argument([40, 24], dtype=bool),
            attributes="band = #attn.band<left = 5, right = 0, align = end>,",
            score=lambda scores, at: np.where(abs(at("m") - 16 - at("k") - 2.5) < 3, scores, -np.inf),
        ),
    ]
    exported = optimized(program.text(*results), "attn-export-iree")
    assert exported.count(IREE) == len(results)
    assert_holds(under_stock_iree(exported, program), results)
    program.check(exported, *results)


def test_export_of_sinks_and_the_lse():
    kernel = attnc.compile_attention(attnc.Attention(80, causal=True, sinks=True, return_lse=True), target="cpu")
    program = Program()
    for shape in ([1, 2, 12, 80], [1, 2, 8, 80], [1, 2, 8, 80], [2]):
        program.argument(shape)
    *arrays, sinks = program.inputs()
    expected = [Tensor("", it.astype(np.float32), ()) for it in reference.attention(*arrays, causal=True, sinks=sinks)]
    assert_holds(under_stock_iree(optimized(kernel.ir("imported"), "attn-export-iree"), program), expected)
