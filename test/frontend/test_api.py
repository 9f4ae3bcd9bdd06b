"""How calls take their arguments, and what `compile_attention` gives. The options' numbers are tested elsewhere."""

import dataclasses
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import attnc
from attn_dialect.attn.config import TUNING_KEYS
from attn_passes.targets import TARGETS
from attnc import reference
from attnc._frontend import bound_calls
from attnc._frontend.calls import DISPATCHERS
from attnc._frontend.schedule_class import schedule_class
from attnc._frontend.variant import variant_of
from support.api_helpers import assert_close, inputs, mlir, mlir_inputs, python


def kernels_fetched():
    info = attnc.cache_info()
    return info.compilations + info.disk_hits


def mlir_reference(q, k, v, scale=0.5):
    return reference.attention(q[None], k[None], v[None], scale=scale).out[0]


def test_lengths_batches_and_scales_share_a_kernel():
    attnc.attention(*inputs(queries=320, keys=320), causal=True)
    before = kernels_fetched()
    for batch, length, scale in [(1, 256, None), (3, 192, 0.3), (2, 128, np.float32(2))]:
        arrays = inputs(batch, batch, length, length)
        got = attnc.attention(*arrays, causal=True, scale=scale)
        assert_close(got, reference.attention(*arrays, causal=True, scale=scale).out)
    assert kernels_fetched() == before


def test_only_few_tiles_with_many_keys_are_split():
    variant = variant_of(attnc.Attention(128, "bf16", group_size=4), {})

    def chosen(batch, q_len, kv_len):
        sizes = {"batch": batch, "kv_heads": 8, "q_len": q_len, "kv_len": kv_len}
        return schedule_class(variant, sizes, TARGETS["sm_90"])

    assert chosen(1, 1, 32768).split
    assert chosen(1, 40, 1500).split
    assert not chosen(1, 1, 100).split
    assert not chosen(4, 4096, 4096).split


def test_a_chunk_of_a_long_prompt_gets_the_shortest_tiles_that_fit_one_wave():
    variant = variant_of(attnc.Attention(64, "bf16", group_size=8, causal=True), {})
    sizes = {"batch": 3, "kv_heads": 4, "q_len": 192, "kv_len": 2200}
    assert schedule_class(variant, sizes, TARGETS["sm_90"]).rows == 192


def test_tiles_follow_an_encoders_length_but_not_a_prompts():
    def rows(batch, length, **options):
        sizes = {"batch": batch, "kv_heads": 12, "q_len": length, "kv_len": length}
        return schedule_class(variant_of(attnc.Attention(64, "bf16", **options), {}), sizes, TARGETS["sm_90"]).rows

    assert [rows(128, length) for length in (128, 197, 257, 384)] == [128, 256, 64, 192]
    for batch in (1, 4, 16):
        assert len({rows(batch, length, causal=True) for length in (320, 256, 192, 128)}) == 1


class Foreign:
    """An array of a library that attnc does not know."""

    def __init__(self, array):
        self.array = array
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __array_namespace__(self):
        return Foreign

    @staticmethod
    def from_dlpack(array):
        return Foreign(np.from_dlpack(array))


def test_results_are_of_the_queries_library():
    arrays = inputs()
    expected = reference.attention(*arrays).out
    for make, unwrap, kind in [
        (np.asarray, np.asarray, np.ndarray),
        (torch.from_numpy, np.asarray, torch.Tensor),
        (Foreign, lambda it: it.array, Foreign),
    ]:
        for _ in range(2):
            out = attnc.attention(*map(make, arrays))
            assert type(out) is kind
            assert_close(unwrap(out), expected)


def test_arrays_whose_memory_is_not_plain():
    q, k, v = inputs()
    records = np.zeros(k.shape, [("tag", "u1"), ("value", "f4")])
    records["value"] = k
    assert_close(attnc.attention(q, records["value"], v), reference.attention(q, k, v).out)
    lazily_negated = torch._neg_view(torch.from_numpy(v))
    assert_close(attnc.attention(q, k, lazily_negated), reference.attention(q, k, -v).out)


def freed(tensor):
    view = torch.stack([tensor, tensor])[1]
    view.untyped_storage().resize_(0)
    return view


def test_a_tensor_with_no_memory_is_refused_after_a_like_one_ran():
    q, k, v = map(torch.from_numpy, inputs())
    attnc.attention(q, k, v)
    attnc.attention(torch._efficientzerotensor(q.shape), k, v)
    with pytest.raises(ValueError, match="q: got a tensor with no memory"):
        attnc.attention(freed(q), k, v)


def test_a_window_that_hides_nothing():
    arrays = inputs()
    expected = reference.attention(*arrays, causal=True).out
    assert_close(attnc.attention(*arrays, causal=True, window=10**12), expected)
    assert_close(attnc.attention(*arrays, window=(None, 0)), expected)


def test_empty_tables_are_never_read():
    q, k, v = inputs()
    no_pages = np.zeros((0, 4, 2, 16), np.float32)
    assert not attnc.paged_attention(q, no_pages, no_pages, np.zeros((2, 0), np.int32), np.zeros(2, np.int32)).any()
    packed = [it[0].swapaxes(0, 1) for it in (q, k, v)]
    assert not attnc.varlen_attention(*packed, [0], [0], kv_lens=[]).any()
    nothing, places = torch.zeros(0), torch.arange(32)
    out = attnc.attention(q, k, v, score_mod=lambda score, b, h, i, j: score + nothing[places[i] * j])
    assert_close(out, reference.attention(q, k, v).out)


def test_a_missing_seed_is_drawn_at_each_call():
    arrays = list(map(torch.from_numpy, inputs()))
    torch.manual_seed(1)
    first, second = (attnc.attention(*arrays, dropout_p=0.5) for _ in range(2))
    torch.manual_seed(1)
    assert torch.equal(attnc.attention(*arrays, dropout_p=0.5), first)
    assert not torch.equal(first, second)
    by_seed = [attnc.attention(*arrays, dropout_p=0.5, seed=seed) for seed in (2**64 - 1, -1, 5)]
    assert torch.equal(by_seed[0], by_seed[1])
    assert not torch.equal(by_seed[0], by_seed[2])


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_a_call_notices_how_it_differs_from_the_one_before():
    q, k, v = torch.randn(3, 1, 2, 16, 16)
    for other in (q.mT, q[:, :, :9], q._neg_view(), torch._efficientzerotensor(q.shape), torch.nn.Parameter(q), k):
        attnc.attention(q, k, v)
        out = attnc.attention(other, k, v)
        assert out.requires_grad == other.requires_grad
        torch.testing.assert_close(out, ((other.double() @ k.double().mT / 4).softmax(-1) @ v.double()).float())
    freed = q.clone()
    freed.untyped_storage().resize_(0)
    for other in (freed, q.half(), q.to_sparse(), torch.nested.as_nested_tensor([*q])):
        attnc.attention(q, k, v)
        with pytest.raises((ValueError, TypeError, RuntimeError)):
            attnc.attention(other, k, v)


def test_calls_keep_no_arrays_and_few_bindings(monkeypatch):
    monkeypatch.setattr(bound_calls, "MAX_BOUND_CALLS", 8)
    for keys in range(30, 50):
        arrays = inputs(keys=keys)
        attnc.attention(*arrays)
    assert len(DISPATCHERS["dense"]._bound) <= 8
    alive = [weakref.ref(array) for array in arrays]
    del arrays
    gc.collect()
    assert not any(it() is not None for it in alive)


def test_calls_from_several_threads():
    def check(keys):
        arrays = inputs(keys=keys % 7 + 20)
        assert_close(attnc.attention(*arrays), reference.attention(*arrays).out)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(100)))


def test_a_schedule_has_every_tuning_key():
    assert {field.name for field in dataclasses.fields(attnc.Schedule)} == {*TUNING_KEYS, "k_pack", "mma", "dq", "dkv"}


def test_a_description_takes_arrays_in_order_or_by_name():
    kernel = attnc.compile_attention(attnc.Attention(16, causal=True, sinks=True, group_size=2), "cpu")
    q, k, v = inputs(heads=4, kv_heads=2)
    sinks = np.arange(4.0)
    expected = reference.attention(q, k, v, causal=True, sinks=sinks).out
    assert_close(kernel(q, k, v, sinks), expected)
    assert_close(kernel(q, v=v, k=k, sinks=torch.arange(4, dtype=torch.bfloat16)), expected)
    assert_close(kernel(np.asfortranarray(q), k, v, sinks), expected)


def test_a_compiled_function_is_never_stale():
    bias, factor = torch.zeros(23), 1.0

    def score_mod(score, b, h, q_idx, kv_idx):
        return score * factor + bias[kv_idx]

    kernel, arrays = attnc.compile_attention(attnc.Attention(16, score_mod=score_mod), "cpu"), inputs()
    kernel(*arrays)
    bias = torch.randn(23)
    assert_close(kernel(*arrays), reference.attention(*arrays, mask=bias.numpy()).out)
    factor = 2.0
    with pytest.raises(ValueError, match="score_mod no longer does what was compiled"):
        kernel(*arrays)


@pytest.mark.parametrize("stage", ["imported", "online", "tiled", "decomposed", "lowered"])
def test_each_stage_compiles(stage):
    text = attnc.compile_attention(mlir(), "cpu").ir(stage)
    assert_close(attnc.compile_attention(text, "cpu")(*mlir_inputs()), mlir_reference(*mlir_inputs()))


def test_a_schedule_reaches_the_tiles():
    model = attnc.compile_attention(mlir(), "cpu", schedule=attnc.Schedule(block_n=3))
    assert "tensor<3x8xf32>" in model.ir("tiled")
    assert_close(model(*mlir_inputs()), mlir_reference(*mlir_inputs()))
    with pytest.raises(ValueError, match="no attention is left to tile"):
        attnc.compile_attention(model.ir("tiled"), "cpu", schedule=attnc.Schedule(block_n=4))


def test_other_work_and_several_functions_run_through_iree(tmp_path):
    path = tmp_path / "two functions é.mlir"
    path.write_text(mlir("plain", scale=0.25) + mlir("residual", plus_q=True), "utf-8-sig", newline="\r\n")
    model, (q, k, v) = attnc.compile_attention(path, "cpu"), mlir_inputs()
    assert_close(model.function("plain")(q, k, v), mlir_reference(q, k, v, 0.25))
    out = model.function("residual")(torch.from_numpy(q), np.asfortranarray(k), v)
    assert isinstance(out, torch.Tensor)
    assert_close(out, mlir_reference(q, k, v) + q)
    with pytest.raises(TypeError, match="the module has the functions plain, residual"):
        model(q, k, v)
    with pytest.raises(ValueError, match="must be as long as"):
        model.function("plain")(q, k, v[:, :6])


PAGED_WITH_OFFSETS = """
func.func @f(%q: tensor<?x4xf32>, %k: tensor<?x16x4xf32>, %s: f32, %offsets: tensor<?xi32>, %table: tensor<?x?xi32>)
    -> tensor<?x4xf32> {
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (m, k)>, affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>, affine_map<(b, m, k, l, n) -> ()>, affine_map<(b, m, k, l, n) -> (b)>,
      affine_map<(b, m, k, l, n) -> (b, l)>, affine_map<(b, m, k, l, n) -> (m, n)>]}
      ins(%q, %k, %k, %s : tensor<?x4xf32>, tensor<?x16x4xf32>, tensor<?x16x4xf32>, f32)
      query_offsets(%offsets : tensor<?xi32>) page_table(%table : tensor<?x?xi32>) outs(%q : tensor<?x4xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}"""


def test_mlir_needs_a_row_of_the_page_table_for_each_packed_sequence():
    model, random = attnc.compile_attention(PAGED_WITH_OFFSETS, "cpu"), np.random.default_rng(0)
    q, k = random.standard_normal((2, 4), np.float32), random.standard_normal((3, 16, 4), np.float32)
    table = np.int32([[2], [0], [1]])
    expected = reference.attention(q[:, None, None], k[[2, 0], None], k[[2, 0], None], scale=1.0).out
    assert_close(model(q, k, 1.0, np.int32([0, 1, 2]), table), expected[:, 0, 0])
    with pytest.raises(ValueError, match="page_table has too few entries"):
        model(q, k, 1.0, np.int32([0, 1, 2]), table[:1])
    with pytest.raises(ValueError, match="query_offsets is empty"):
        model(q, k, 1.0, np.int32([]), table)
    static = PAGED_WITH_OFFSETS.replace("<?x?xi32>", "<1x?xi32>")
    for entries, message in (3, "too few for the 2 sequences"), (0, "query_offsets is empty"):
        with pytest.raises(ValueError, match=message):
            attnc.compile_attention(static.replace("<?xi32>", f"<{entries}xi32>"), "cpu")


def test_a_forked_child_runs_a_module_through_iree():
    code = f"""if True:
        import os, numpy as np, attnc
        model, ones = attnc.compile_attention({mlir(plus_q=True)!r}, "cpu"), np.ones((2, 5, 8), np.float32)
        model(ones, ones, ones)
        if not (child := os.fork()):
            raise SystemExit(not np.allclose(model(ones, ones, ones), 2))
        print(os.waitpid(child, 0)[1])
    """
    assert python(code) == "0"


@pytest.mark.parametrize("shape", [(23,), (2, 1, 1, 23), (20, 1), (2, 2, 20, 23)])
def test_masks_broadcast_in_numpys_default_type(shape):
    arrays, mask = inputs(), np.random.default_rng(0).standard_normal(shape)
    assert_close(attnc.attention(*arrays, mask=mask), reference.attention(*arrays, mask=mask).out)


def test_hopper_compiles_without_a_gpu():
    kernel = attnc.compile_attention(attnc.Attention(head_dim=128, dtype="bf16", causal=True, sinks=True), "sm_90")
    assert "wgmma.mma_async" in kernel.asm()
    q = torch.zeros(1, 1, 4, 128, dtype=torch.bfloat16)
    with pytest.raises(
        ValueError, match=r"got arrays on the CPU \(cpu\), expected arrays on the module's target, sm_90"
    ):
        kernel(q, q, q, [0.0])
