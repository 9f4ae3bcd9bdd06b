"""Indexing maps and score regions that have broken other compilers, written as MLIR."""

import numpy as np
import pytest
import torch

import attnc
from support.numerics import TARGETS, TYPES, assert_matches, assert_rounds_to, counting, normal

PLAIN_MAPS = ["b, h, m, k1", "b, h, k2, k1", "b, h, k2, n", "b, h, m, n"]


def tensor(*shape):
    return f"tensor<{'x'.join(map(str, shape))}xTYPE>"


def broadcast(name, source, shape, dimensions):
    """Makes %name from the argument %name_in."""
    return f"""
      %{name}_init = tensor.empty() : {shape}
      %{name} = linalg.broadcast ins(%{name}_in : {source}) outs(%{name}_init : {shape}) dimensions = {dimensions}"""


def program(types, sources=None, *, prelude="", dims="b, h, m, k1, k2, n", maps=PLAIN_MAPS, region="", config=""):
    """`types` are those of Q, K, V and the output. `sources` are the arguments that `prelude` makes an input from."""
    sources = sources or {}
    arguments = [
        f"%{name}_in: {sources[name]}" if name in sources else f"%{name}: {type_}"
        for name, type_ in zip("qkv", types, strict=False)
    ]
    maps = ", ".join(f"affine_map<({dims}) -> ({it})>" for it in (*maps[:3], "", maps[3]))
    return f"""
    func.func @main({", ".join(arguments)}) -> {types[3]} {{
      {prelude}
      %scale = arith.constant 1.0 : f32
      %init = tensor.empty() : {types[3]}
      %out = attn.attention {{indexing_maps = [{maps}], decomposition_config = {{{config}}}}}
          ins(%q, %k, %v, %scale : {", ".join(types[:3])}, f32) outs(%init : {types[3]}) {{
      ^bb0(%score: f32):
        {region or "attn.yield %score : f32"}
      }} -> {types[3]}
      return %out : {types[3]}
    }}"""


@pytest.fixture
def compile_(device, dtype):
    type_ = next(name for name, it in TYPES.items() if it == dtype)
    return lambda text: attnc.compile_attention(text.replace("TYPE", type_), target=TARGETS[device])


@pytest.mark.parametrize("narrow", ["k", "v", "kv"])
def test_roles_survive_a_folded_broadcast(device, dtype, compile_, narrow):
    full, source = tensor(2, 2, 8, 8), tensor(2, 8, 8)
    prelude = "".join(broadcast(name, source, full, [1]) for name in narrow)
    model = compile_(program([full] * 4, dict.fromkeys(narrow, source), prelude=prelude))
    assert "linalg.broadcast" not in model.ir("decomposed")
    inputs = {name: normal(device, dtype, 2, 1 if name in narrow else 2, 8, 8) for name in "qkv"}
    out = model(*(it.squeeze(1) for it in inputs.values()))
    assert_matches(out, *(it.expand(2, 2, 8, 8) for it in inputs.values()), scale=1.0)


def test_a_broadcast_that_removes_a_whole_role(device, dtype, compile_):
    shapes = {"q": (64, 128), "k": (16, 128), "v": (16, 64)}
    sources = {name: tensor(*shape) for name, shape in shapes.items()}
    types = [tensor(8, 2, *shape) for shape in (*shapes.values(), (64, 64))]
    prelude = "".join(broadcast(name, sources[name], type_, [0, 1]) for name, type_ in zip("qkv", types, strict=False))
    inputs = [normal(device, dtype, *shape) / 2 for shape in shapes.values()]
    out = compile_(program(types, sources, prelude=prelude))(*inputs)
    assert (out == out[0, 0]).all()
    assert_matches(out, *(it.expand(8, 2, *it.shape) for it in inputs), scale=1.0)


def test_a_dynamic_broadcast_and_transpose(device, dtype, compile_):
    source, wide, turned = tensor(4, "?", 8, 128), tensor(4, "?", 8, 4, 128), tensor(4, 8, 4, 128, "?")
    prelude = f"""
      %one = arith.constant 1 : index
      %keys = tensor.dim %v_in, %one : {source}
      %wide_init = tensor.empty(%keys) : {wide}
      %wide = linalg.broadcast ins(%v_in : {source}) outs(%wide_init : {wide}) dimensions = [3]
      %v_init = tensor.empty(%keys) : {turned}
      %v = linalg.transpose ins(%wide : {wide}) outs(%v_init : {turned}) permutation = [0, 2, 3, 4, 1]"""
    queries = tensor(4, 8, 4, 5, 128)
    maps = ["b, h, g, m, k1", "b, h, g, k2, k1", "b, h, g, n, k2", "b, h, g, m, n"]
    types = [queries, tensor(4, 8, 4, "?", 128), turned, queries]
    model = compile_(program(types, {"v": source}, prelude=prelude, dims="b, h, g, m, k1, k2, n", maps=maps))
    assert "linalg." not in model.ir("decomposed")
    for keys in (3, 150):
        q, k = (normal(device, dtype, 4, 8, 4, length, 128) / 2 for length in (5, keys))
        v = normal(device, dtype, 4, keys, 8, 128)
        by_head = q.flatten(1, 2), k.flatten(1, 2), v.transpose(1, 2).repeat_interleave(4, dim=1)
        assert_matches(model(q, k, v).flatten(1, 2), *by_head, scale=1.0)


def test_two_key_dimensions(device, dtype, compile_):
    types = [tensor(1, 1, 64), tensor(1, 3, 16, 64), tensor(1, 3, 16, 64), tensor(1, 1, 64)]
    maps = ["b, m, k1", "b, outer, k2, k1", "b, outer, k2, n", "b, m, n"]
    q, k, v = (normal(device, dtype, *shape) / 2 for shape in [(1, 1, 64), (1, 3, 16, 64), (1, 3, 16, 64)])
    out = compile_(program(types, dims="b, m, k1, outer, k2, n", maps=maps))(q, k, v)
    assert_matches(out[None], q[None], k.view(1, 1, 48, 64), v.view(1, 1, 48, 64), scale=1.0)


CAUSAL_REGION = """
    %i = attn.index 2 : index
    %j = attn.index 4 : index
    %visible = arith.cmpi sle, %j, %i : index
    %hidden = arith.constant 0xFF800000 : f32
    %masked = arith.select %visible, %score, %hidden : f32
    attn.yield %masked : f32"""


@pytest.mark.parametrize("stage", ["imported", "online", "tiled", "decomposed"])
def test_indices_stay_absolute_with_tiles_of_three(stage):
    text = program([tensor(1, 1, 8, 16)] * 4, region=CAUSAL_REGION, config="block_m = 3, block_n = 3")
    at_stage = attnc.compile_attention(text.replace("TYPE", "f32"), target="cpu").ir(stage)
    out = attnc.compile_attention(at_stage, target="cpu")(*counting("cpu", torch.float32, 8, 8))
    assert_rounds_to(out, np.arange(8)[:, None] / 2)


def test_indices_stay_absolute_with_the_default_tiles(device, dtype, compile_):
    model = compile_(program([tensor(1, 1, 300, 16)] * 4, region=CAUSAL_REGION))
    assert_rounds_to(model(*counting(device, dtype, 300, 300)), np.arange(300)[:, None] / 2)


def test_the_region_sees_the_score_in_natural_units(device, dtype, compile_):
    one, four = tensor(1, 1, 1, 16), tensor(1, 1, 4, 16)
    model = compile_(program([one, four, four, one], region="%t = math.tanh %score : f32\n attn.yield %t : f32"))
    q, k, _ = counting(device, dtype, 1, 4)
    v = torch.zeros_like(k)
    q[0, 0, 0, 0], k[0, 0, 0, 0], v[0, 0, 0] = 1, 4, 1
    assert_rounds_to(model(q, k, v), 0.475200)
