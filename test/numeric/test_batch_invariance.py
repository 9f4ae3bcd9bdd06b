"""With `batch_invariant`, every way to reach a query gives the same bits. PROPERTY_DRAWS and PROPERTY_SEED apply."""

import os
import random
from itertools import accumulate

import pytest
import torch

import attnc
from support.emulator.device import Device
from support.numerics import assert_matches, ints, normal, paged, qkv

SEED = int(os.environ.get("PROPERTY_SEED", "0"))
DRAWS = int(os.environ.get("PROPERTY_DRAWS", "2"))


class Requests:
    """Sequences of `length` tokens. Each method computes some rows of them, and compares with the whole prompts'."""

    def __init__(self, rng, device, dtype, count, length, options, cache=None, **sizes):
        """`cache` is a type for K and V, or "latent" for V in K's leading columns."""
        self.rng, self.device, self.count, self.length = rng, device, count, length
        self.q, self.k, self.v = qkv(device, dtype, length, length, batch=count, **sizes)
        self.is_latent = cache == "latent"
        if self.is_latent:
            self.v = self.k[..., : self.v.shape[-1]]
        elif cache:
            self.k, self.v = self.k.to(cache), self.v.to(cache)
        self.q[:, :, 5::37] *= 3000  # Rows with huge scores take another path, which must not touch their neighbours.
        self.options = {"causal": True, "return_lse": True, "batch_invariant": True, **options}
        self.out, self.lse = attnc.attention(self.q, self.k, self.v, **self.options)

    def _pages(self, chosen, ends):
        """Pages that no query reads hold NaN."""
        k, v, table, lengths = paged(self.k[chosen], self.v[chosen], ends, self.rng.choice([1, 7, 16, 64]))
        v = k[..., : v.shape[-1]] if self.is_latent else v
        return k, v, torch.nn.functional.pad(table, (0, self.rng.choice([0, 3, 500])), value=-1), lengths

    def _chunks(self, longest):
        chosen = self.rng.choices(range(self.count), k=self.rng.randint(1, 5))
        ends = [self.rng.randint(longest, self.length) for _ in chosen]
        return chosen, [end - self.rng.choice([1, self.rng.randint(1, longest)]) for end in ends], ends

    def _packed(self, tensor, chosen, starts, ends):
        return torch.cat(
            [tensor[b, :, start:end].transpose(0, 1) for b, start, end in zip(chosen, starts, ends, strict=True)]
        )

    def _offsets(self, starts, ends):
        return ints(
            self.device, list(accumulate((end - start for start, end in zip(starts, ends, strict=True)), initial=0))
        )

    def _assert_packed(self, got, *chunks):
        assert torch.equal(got[0], self._packed(self.out, *chunks))
        assert torch.equal(got[1].T, self._packed(self.lse, *chunks))

    def decode(self):
        chosen, starts, ends = self._chunks(1)
        out, lse = attnc.paged_attention(self.q[chosen, :, starts, None], *self._pages(chosen, ends), **self.options)
        self._assert_packed((out[:, :, 0], lse[:, :, 0].T), chosen, starts, ends)

    def mixed_step(self):
        chosen, starts, ends = chunks = self._chunks(self.length // 2)
        arguments = self._packed(self.q, *chunks), *self._pages(chosen, ends)
        self._assert_packed(
            attnc.paged_attention(*arguments, q_offsets=self._offsets(starts, ends), **self.options), *chunks
        )

    def training(self):
        chosen, _, ends = self._chunks(1)
        starts = [0] * len(chosen)
        q, k, v = (self._packed(tensor, chosen, starts, ends).requires_grad_() for tensor in (self.q, self.k, self.v))
        offsets = self._offsets(starts, ends)
        self._assert_packed(attnc.varlen_attention(q, k, v, offsets, offsets, **self.options), chosen, starts, ends)


@pytest.mark.parametrize("draw", range(DRAWS), ids=lambda draw: f"seed{SEED}-draw{draw}")
def test_random_batches_chunks_and_pages(device, draw):
    rng = random.Random(f"invariance {SEED} {draw}")
    sizes = {"dim": rng.choice([40, 64, 128, 256]), "group": rng.choice([1, 4, 7])}
    heads = 2 * sizes["group"]
    options = {
        "softcap": 20.0,
        "sinks": normal(device, torch.float32, heads),
        "alibi_slopes": torch.rand(heads).to(device) / 16,
        "mask_mod": rng.choice([lambda b, h, i, j: (j + h) % 200 < 70, lambda b, h, i, j: j // 48 % 3 != 1]),
    }
    options = {name: value for name, value in options.items() if rng.random() < 0.3}
    options["schedule"] = rng.choice([None, attnc.Schedule(block_n=16)])  # Whose segments are short.
    options["window"] = rng.choice([5, 100, 300]) if draw % 2 else None
    dtype = rng.choice([torch.float32, torch.float16, torch.bfloat16])
    print(dtype, sizes, options)
    requests = Requests(rng, device, dtype, 3, rng.randint(300, 1300), options, **sizes)
    for _ in range(3):
        requests.decode()
        requests.mixed_step()
        requests.training()


LONG = {
    "window": {"dim": 32, "options": {"window": 2500}},
    "plain": {"dim": 128, "group": 4},
    "fp8": {"dim": 128, "group": 4, "cache": torch.float8_e4m3fn},
    "mla": {"dim": 576, "v_dim": 512, "group": 2, "cache": "latent"},
}


@pytest.mark.parametrize("kind", ["window", *(pytest.param(kind, marks=pytest.mark.slow) for kind in list(LONG)[1:])])
def test_long_sequences_keep_their_bits_when_split(device, kind):
    """Few queries over many keys are split among the workers, and a prompt's are not."""
    sizes = dict(LONG[kind])
    options = sizes.pop("options", {})
    splitting = options | {"schedule": attnc.Schedule(workers=64)}
    requests = Requests(random.Random(0), device, torch.bfloat16, 1, 6500, splitting, heads=1, **sizes)
    last_rows = requests.out[:, :, -3:], requests.lse[:, :, -3:]
    assert_matches(last_rows, requests.q[:, :, -3:], requests.k, requests.v, causal=True, **options)
    for _ in range(4):
        requests.decode()
        requests.mixed_step()
    if "cache" not in sizes:
        requests.training()


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_90", "sm_80", "gfx942"])
def test_on_emulated_gpus(monkeypatch, target):
    Device(monkeypatch, target)
    requests = Requests(random.Random(0), "cpu", torch.bfloat16, 1, 200, {"window": 70}, heads=1, dim=32)
    requests.decode()
    requests.mixed_step()


def test_keys_before_the_window_are_not_read(device, dtype):
    q, k, v = qkv(device, dtype, 3, 300, dim=32)
    k[:, :, :278] = v[:, :, :278] = torch.nan
    got = attnc.attention(q, k, v, causal=True, window=20, batch_invariant=True)
    assert_matches(got, q, k, v, causal=True, window=20)


def test_a_window_that_lies_past_the_last_key_reads_none(device, dtype):
    q, k, v = qkv(device, dtype, 300, 300, batch=1, dim=32)
    k[:, :, 7:] = v[:, :, 7:] = torch.nan
    options = {"causal": "top_left", "window": 2, "kv_lens": ints(device, [7]), "q_lens": ints(device, [300])}
    schedule = attnc.Schedule(block_m=64, block_n=96)
    assert_matches(attnc.attention(q, k, v, batch_invariant=True, schedule=schedule, **options), q, k, v, **options)
