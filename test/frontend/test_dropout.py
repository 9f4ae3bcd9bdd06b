"""Dropout's generator: the kernel draws the bits of the NumPy copy, and those pass for independent coin flips."""

import numpy as np
import pytest
import torch

import attnc
from support.dropout_reference import keep_mask
from support.numerics import assert_rounds_to

SIGMAS = 5


@pytest.mark.parametrize("schedule", [None, attnc.Schedule(block_n=32, pack=1)])
def test_the_kernel_draws_the_same_bits_and_rescales(device, dtype, schedule):
    """With equal scores and the identity for V, the output is the weights."""
    v = torch.eye(96, device=device, dtype=dtype).expand(2, 2, 96, 96)
    q = torch.zeros(2, 4, 150, 96, device=device, dtype=dtype)
    for seed, p in ((0, 0.1), (2**64 - 1, 0.5), (-(2**40), 0.9), (7, 1e-9), (7, 1.0)):
        out = attnc.attention(q, v, v, dropout_p=p, seed=seed, schedule=schedule)
        kept = keep_mask(seed, p, 2, 4, 150, 96)
        assert_rounds_to(out, kept / (96 * (1 - p)) if p < 1 else 0)


def signs(seed, p=0.5, shape=(2, 4, 512, 1024)):
    """Draws with mean 0 and variance 1."""
    return ((keep_mask(seed, p, *shape) - (1 - p)) / np.sqrt(p * (1 - p))).astype(np.float32)


def assert_centred(draws):
    assert abs(draws.mean(dtype=np.float64)) * np.sqrt(draws.size) < SIGMAS


def assert_standard_normal(sums):
    """Too even is as wrong as too uneven."""
    assert abs(np.mean(sums**2) - 1) * np.sqrt(sums.size / 2) < SIGMAS
    assert abs(sums).max() < np.sqrt(2 * np.log(sums.size)) + 1.5


@pytest.mark.parametrize("p", [0.01, 0.1, 0.5, 0.9])
def test_rows_and_columns_keep_their_share(p):
    draws = signs(1, p)
    assert_centred(draws)
    assert_standard_normal(draws.sum(axis=3) / np.sqrt(1024))
    assert_standard_normal(draws.sum(axis=(0, 1, 2)) / np.sqrt(8 * 512))


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_neighbours_along_every_axis_are_independent(p):
    draws = signs(0, p)
    for axis, length in enumerate(draws.shape):
        along = np.moveaxis(draws, axis, 0)
        for lag in (it for it in (1, 2, 3, 4, 5, 8, 16, 64, 256) if it < length):
            assert_centred(along[lag:] * along[:-lag])


def test_the_corners_of_a_rectangle_are_independent():
    """A generator that only combined a row's bits with a column's would fail here."""
    draws = signs(0)
    for lag in (1, 2, 64):
        pairs = draws[:, :, lag:] * draws[:, :, :-lag]
        assert_centred(pairs[..., lag:] * pairs[..., :-lag])
        assert_centred(draws[..., 2 * lag :] * draws[..., lag:-lag] * draws[..., : -2 * lag])


def test_no_two_rows_or_columns_are_alike():
    draws = signs(3, shape=(1, 1, 1024, 1024))[0, 0]
    for vectors in (draws, draws.T):
        assert_standard_normal((vectors @ vectors.T / np.sqrt(1024))[np.triu_indices(1024, 1)])
    rows = np.packbits(keep_mask(3, 0.5, 2, 4, 2**15, 64)).view(np.uint64)
    assert len(np.unique(rows)) == len(rows)


def test_close_seeds_are_independent():
    first = signs(0, shape=(2, 2, 256, 256))
    for seed in (1, 2, 2**31, 2**32, 2**32 + 1, 2**63):
        other = signs(seed, shape=first.shape)
        assert_centred(first * other)
        assert_centred(first[0] * other[1])
