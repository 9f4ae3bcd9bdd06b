"""What --attn-fold-broadcast-transpose leaves, and that it gives the same numbers."""

import numpy as np
import pytest

import attnc
from attn_dialect.base import name_of
from attn_dialect.types import shape_of
from support.programs import Program, attention_in, optimized

FOLD = "attn-fold-broadcast-transpose"


def shapes_in(source):
    return [shape_of(value.type) for value in attention_in(source).ins if shape_of(value.type)]


def assert_folds_away(program, *results):
    folded = optimized(program.text(*results), FOLD)
    assert "linalg." not in folded
    program.check(folded, *results)
    return folded


def test_roles_when_only_some_operands_are_broadcast():
    program, results = Program(), []
    for broadcast in ("k", "v", "kv"):
        q, k, v = (
            program.copy(program.argument([2, 8, 8]), [0, 2, 3], [2, 2, 8, 8])
            if name in broadcast
            else program.argument([2, 2, 8, 8])
            for name in "qkv"
        )
        results.append(program.attention("bhmd,bhkd,bhkn->bhmn", q, k, v))
        roles = attention_in(optimized(program.text(results[-1]), f"{FOLD},cse")).roles()
        assert (roles.batch, roles.m) == (((0,), (1, 2)) if broadcast == "kv" else ((0, 1), (2,)))
    assert_folds_away(program, *results)


def test_a_broadcast_removes_a_whole_role():
    program = Program()
    shapes = [64, 128], [16, 128], [16, 64]
    q, k, v = (program.copy(program.argument([1, 1, *it]), [None, None, 2, 3], [8, 2, *it]) for it in shapes)
    result = program.attention("bhmd,bhkd,bhkn->bhmn", q, k, v)
    assert shapes_in(assert_folds_away(program, result)) == list(map(tuple, shapes))


def test_dynamic_broadcast_and_transpose_in_one_copy():
    program = Program()
    q = program.argument([4, 8, 4, 9, 128], [False, False, False, True, False])
    k = program.argument([4, 8, 4, 21, 128], [False, False, False, True, False])
    v = program.copy(program.argument([4, 21, 8, 128], [False, True, False, False]), [0, 4, 1, 3], [4, 8, 4, 128, 21])
    assert_folds_away(program, program.attention("bhgmd,bhgkd,bhgnk->bhgmn", q, k, v))


def repeat_kv(program, tensor, group, flat_batch=False):
    batch, heads, *rest = tensor.data.shape
    repeated = program.copy(program.unsqueeze(tensor, 1), [0, 1, None, 3, 4], [batch, heads, group, *rest])
    joined = program.collapse(repeated, [[0], [1, 2], [3], [4]])
    return program.collapse(joined, [[0, 1], [2], [3]]) if flat_batch else joined


def grouped_query(dynamic, **options):
    program, flags = Program(), [dynamic, dynamic, dynamic, False]
    q, k, v = (program.argument([2, heads, length, 16], flags) for heads, length in ((6, 9), (2, 13), (2, 13)))
    return program, program.attention(
        "bhmd,bhkd,bhkn->bhmn", q, repeat_kv(program, k, 3), repeat_kv(program, v, 3), **options
    )


@pytest.mark.parametrize("dynamic", [False, True])
def test_repeat_kv_keeps_the_band_and_the_head_index(dynamic):
    program, result = grouped_query(
        dynamic,
        attributes="band = #attn.band<right = 0>,",
        region="""%head = attn.index 1 : index
            %heads = attn.extent 1 : index
            %sum = arith.addi %head, %heads : index
            %number = arith.index_cast %sum : index to i32
            %factor = arith.sitofp %number : i32 to f32
            %new = arith.mulf %score, %factor : f32""",
        score=lambda scores, index: np.where(index("k") <= index("m"), scores * (index("h") + 6), -np.inf),
    )
    op = attention_in(assert_folds_away(program, result))
    assert [name_of(value.owner) for value in op.ins[:3]] == ["tensor.expand_shape", "", ""]
    assert len(op.roles().m) == 2


def test_repeat_kv_under_heads_that_are_joined_with_the_batch():
    program = Program()
    q, k, v = (program.argument(shape) for shape in ([12, 9, 16], [2, 2, 13, 16], [2, 2, 13, 16]))
    mask = program.copy(program.argument([9, 13], dtype=bool), [1, 2], [12, 9, 13])
    keys, values = (repeat_kv(program, it, 3, flat_batch=True) for it in (k, v))
    result = program.transpose(program.attention("bmd,bkd,bkn,bmk->bmn", q, keys, values, mask), [1, 0, 2])
    assert shapes_in(assert_folds_away(program, result)) == [(2, 2, 3, 9, 16), (2, 2, 13, 16), (2, 2, 13, 16), (9, 13)]


def test_keys_and_values_that_repeat_in_different_ways():
    program = Program()
    q, k, v = (program.argument([2, heads, 9, 16]) for heads in (6, 2, 3))
    result = program.attention("bhmd,bhkd,bhkn->bhmn", q, repeat_kv(program, k, 3), repeat_kv(program, v, 2))
    program.check(optimized(program.text(result), FOLD), result)


def test_a_folded_module_allocates_only_its_output():
    program, result = grouped_query(dynamic=False)
    lowered = attnc.compile_attention(program.text(result), target="cpu").ir("lowered")
    assert lowered.count("flow.dispatch ") == 1
    assert "linalg." not in lowered
    assert "x3x13x16" not in lowered and "x6x13x16" not in lowered
