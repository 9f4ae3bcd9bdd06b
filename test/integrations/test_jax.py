"""attnc.jax, against JAX's own attention in float64. It runs on JAX's default device."""

import os
from functools import partial

import numpy as np
import pytest

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp

import attnc.jax
from attnc import reference
from support.dropout_reference import keep_mask

ours, theirs = attnc.jax.dot_product_attention, jax.nn.dot_product_attention


def normal(*shapes, dtype=np.float32):
    random = np.random.default_rng(0)
    return [jnp.asarray(random.standard_normal(shape), dtype) for shape in shapes]


def assert_close(got, expected, tolerance=5e-5):
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for pair in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(*(np.asarray(array, np.float64) for array in pair), atol=tolerance, rtol=tolerance)


def in_f64(function, *inputs):
    with jax.enable_x64():
        return jax.tree.map(np.asarray, function(*(np.asarray(array, np.float64) for array in inputs)))


def with_gradients(function):
    def both(*inputs):
        out, pull_back = jax.vjp(function, *inputs)
        return out, pull_back(jnp.cos(out))

    return both


GROUPED = (2, 20, 4, 32), (2, 30, 2, 32), (2, 30, 2, 32)
LENGTHS = {"query_seq_lengths": np.array([20, 9], np.int32), "key_value_seq_lengths": np.array([25, 12], np.int32)}


@pytest.mark.parametrize(
    "options",
    [
        {"is_causal": True, "local_window_size": (5, 2), "scale": 0.3},
        pytest.param({"local_window_size": 4, **LENGTHS}, marks=pytest.mark.slow),
    ],
    ids=["causal", "padded"],
)
def test_dot_product_attention_under_jit_and_grad(options):
    inputs = normal(*GROUPED)
    got = jax.jit(with_gradients(partial(ours, **options)))(*inputs)
    assert_close(got, in_f64(with_gradients(partial(theirs, **options)), *inputs))


def test_a_bias_gets_its_gradient_beside_a_mask():
    *inputs, scores = normal(*GROUPED, (4, 20, 30), (2, 1, 1, 30))
    got = jax.jit(lambda mask: with_gradients(partial(ours, mask=mask))(*inputs))(scores > 0)
    assert_close(got, in_f64(with_gradients(partial(theirs, mask=scores > 0)), *inputs))


@pytest.mark.slow
def test_a_traced_scale_gets_its_gradient():
    def scaled(attend):
        return with_gradients(lambda q, k, v, scale: attend(q, k, v, scale=scale))

    inputs = *normal(*GROUPED), jnp.float32(0.2)
    assert_close(jax.jit(scaled(ours))(*inputs), in_f64(scaled(theirs), *inputs))


@pytest.mark.slow
def test_no_batch_axis_and_the_residual_in_bf16():
    inputs = normal(*(shape[1:] for shape in GROUPED), dtype=jnp.bfloat16)
    got = ours(*inputs, return_residual=True)
    assert [array.dtype for array in got] == [jnp.bfloat16] * 2
    assert_close(got, in_f64(partial(theirs, return_residual=True), *inputs), 3e-2)


def test_vmap_of_grad_is_one_call_for_each_pass():
    inputs = normal((3, *GROUPED[0]), *GROUPED[1:])

    def mapped(attend):
        causal = partial(attend, is_causal=True, local_window_size=(5, 2))
        return jax.vmap(with_gradients(causal), in_axes=(0, None, None))

    assert "while" not in jax.jit(mapped(ours)).lower(*inputs).as_text()
    assert_close(jax.jit(mapped(ours))(*inputs), in_f64(mapped(theirs), *inputs))


@pytest.mark.slow
def test_a_function_reads_traced_arrays_and_sees_its_own_batch_under_vmap():
    def by_function(q, k, v, table):
        return attnc.jax.attention(
            q, k, v, layout="bshd", score_mod=lambda score, b, h, q_idx, kv_idx: score + jnp.tanh(table[b, kv_idx])
        )

    def by_bias(q, k, v, table):
        return theirs(q, k, v, jnp.tanh(table)[:, None, None])

    inputs = normal(*GROUPED, (3, 2, 30))
    mapped = [jax.vmap(with_gradients(attend), in_axes=(None, None, None, 0)) for attend in (by_function, by_bias)]
    for _ in range(3):  # A function that is met again is remembered, but its tracers must not be.
        with jax.checking_leaks():
            jax.eval_shape(partial(mapped[0]), *inputs)
    assert_close(jax.jit(mapped[0])(*inputs), in_f64(mapped[1], *inputs))


@pytest.mark.slow
def test_within_shard_map():
    mesh = jax.make_mesh((1,), ("batch",), axis_types=(jax.sharding.AxisType.Auto,))
    spec = jax.sharding.PartitionSpec("batch")
    inputs = normal(*GROUPED)
    sharded = jax.shard_map(partial(ours, scale=0.3), mesh=mesh, in_specs=spec, out_specs=spec)
    assert_close(jax.jit(with_gradients(sharded))(*inputs), in_f64(with_gradients(partial(theirs, scale=0.3)), *inputs))


@pytest.mark.slow
def test_dropout_takes_a_traced_seed():
    q, k, v = normal(*[(1, 2, 20, 32)] * 3)
    dropped = jax.jit(lambda seed: attnc.jax.attention(q, k, v, dropout_p=0.5, seed=seed))
    for seed in jax.random.bits(jax.random.key(0), (2,)):
        kept = keep_mask(int(seed), 0.5, 1, 2, 20, 20)
        assert_close(dropped(seed), reference.attention(*map(np.asarray, (q, k, v)), dropout_p=0.5, kept=kept).out)
    with pytest.raises(ValueError, match="seed: got None"):
        attnc.jax.attention(q, k, v, dropout_p=0.5)


@pytest.mark.slow
def test_packed_sequences_and_pages():
    q, pages = normal((12, 2, 32), (3, 4, 2, 32))
    keys, offsets = pages.reshape(12, 2, 32), jnp.array([0, 4, 12])
    expected = jnp.concatenate([theirs(q[part], keys[part], keys[part]) for part in (slice(4), slice(4, 12))])
    assert_close(jax.jit(attnc.jax.varlen_attention)(q, keys, keys, offsets, offsets), expected, 5e-3)
    paged = jax.jit(partial(attnc.jax.paged_attention, q_offsets=offsets))
    assert_close(paged(q, pages, pages, jnp.array([[0, 0], [1, 2]]), jnp.array([4, 8])), expected, 5e-3)


def test_a_bad_call_is_refused_while_tracing():
    q, k, v = normal(GROUPED[0], GROUPED[1], (2, 31, 2, 32))
    with pytest.raises(ValueError, match=r"v: got shape \[2, 31, 2, 32\]"):
        jax.eval_shape(ours, q, k, v)
    times = 1.7e9 + np.arange(30.0)
    with pytest.raises(TypeError, match="jax_enable_x64"):
        attnc.jax.attention(q, k, k, layout="bshd", score_mod=lambda score, b, h, i, j: score + (times[j] - times[i]))


def test_gradients_at_ties_are_jaxs():
    kinks = [jnp.abs, jax.nn.relu, jax.nn.leaky_relu, jax.nn.softplus, jax.nn.log_sigmoid, jax.nn.celu]
    kinks += [
        lambda x: jnp.clip(x, 0, 1),
        lambda x: jax.lax.clamp(-1.0, x, 0.0),
        lambda x: jnp.logaddexp(x, 0.0),
        lambda x: jax.nn.hard_tanh(x + 1),
        lambda x: jax.nn.hard_sigmoid(x - 3),
        lambda x: jax.nn.relu6(x + 6),
    ]

    def by_function(q, k, v, table):
        def score_mod(score, b, h, i, j):
            return score + sum(jnp.where(h == head, kink(table[h, j]), 0) for head, kink in enumerate(kinks))

        return attnc.jax.attention(q, k, v, score_mod=score_mod, layout="bshd")

    def by_bias(q, k, v, table):
        return theirs(q, k, v, jnp.stack([kink(row) for kink, row in zip(kinks, table, strict=True)])[:, None])

    inputs = *normal(*[(1, 8, len(kinks), 16)] * 3), jnp.zeros((len(kinks), 8))
    assert_close(with_gradients(by_function)(*inputs), in_f64(jax.jit(with_gradients(by_bias)), *inputs))


def test_numpys_64_bit_integers_are_not_wrapped():
    q, k, v = normal(*[(1, 2, 8, 16)] * 3)
    options = {"dropout_p": 0.5, "seed": np.int64(2**40 + 1)}
    assert_close(attnc.jax.attention(q, k, v, **options), attnc.attention(q, k, v, **options))
    with pytest.raises(ValueError, match="key_indices: got an integer that JAX would wrap"):
        attnc.jax.attention(q, k, v, key_indices=np.array([3, np.iinfo(np.int64).min]))
