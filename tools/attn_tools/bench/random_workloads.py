"""Draws workloads like those of real models, at sizes that no schedule was tuned on."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from random import Random
from typing import Any

from attn_tools.bench.workloads import Workload

_HEADS = (
    *((12, 12, 64), (16, 16, 64), (16, 16, 72), (32, 32, 80), (32, 32, 96), (24, 24, 128), (40, 40, 128)),
    *((14, 2, 64), (32, 4, 64), (64, 8, 64), (24, 8, 128), (28, 4, 128), (32, 8, 128), (40, 8, 128), (64, 8, 128)),
    *((8, 1, 256), (8, 4, 256), (16, 8, 256)),
)
"""Query heads, KV heads and head size."""
_DECODER_HEADS = [heads for heads in _HEADS if heads[2] % 16 == 0]
_TYPES = {"cuda": ("bf16", "bf16", "f16"), "cpu": ("f32", "f32", "bf16")}
_MOST_TOKENS = {"cuda": 16384, "cpu": 1024}
"""Of a call's queries. Decoding reads up to eight times as many keys."""
_USUAL_SUITES = ("prefill", "decode", "encoder", "variant", "prefill", "chunk")
_ENGINE_STEPS = ("decode", "mixed", "mla", "speculative", "chunk", "fp8", "window")
_PAGE_SIZES = (1, 16, 16, 16, 32, 64, 128, 256)
RANDOM_SUITES = (*dict.fromkeys(_USUAL_SUITES), "serving", "training")


def random_workloads(count: int, seed: int, device: str, suites: Sequence[str] = ()) -> list[Workload]:
    """The suites take turns. The first of a longer list are the same."""
    draw = _Draw(seed, device)
    drawn = [draw.workload(suite) for _, suite in zip(range(count), cycle(suites or _USUAL_SUITES))]
    return [replace(workload, name=f"{number}-{workload.name}") for number, workload in enumerate(drawn)]


class _Draw:
    def __init__(self, seed: int, device: str) -> None:
        self.random = Random(seed)
        self.types = _TYPES[device]
        self.most = _MOST_TOKENS[device]
        self.engine_steps = cycle(_ENGINE_STEPS)

    def workload(self, suite: str) -> Workload:
        if suite == "serving":
            return self._engine_step(next(self.engine_steps))
        if suite == "training":
            return self._training_step()
        heads = self.random.choice([heads for heads in _HEADS if suite != "encoder" or heads[0] == heads[1]])
        if suite == "decode":
            lengths = self._decoding(self.random.choice((1, 1, 1, self._between(2, 8))), most_sequences=64)
        else:
            lengths = self._chunks() if suite == "chunk" else self._prompts()
        workload = self._plain(suite, heads, lengths, is_causal=suite != "encoder")
        if suite != "variant":
            return workload
        window, documents = self._between(32, workload.kv_len / 2), self._between(2, 12)
        options = {"window": window, "softcap": 30, "sinks": 1, "alibi": 1, "documents": documents}
        option = self.random.choice(list(options))
        return _with(workload, **{option: options[option]})

    def _engine_step(self, kind: str) -> Workload:
        heads, page_size = self.random.choice(_DECODER_HEADS), self.random.choice(_PAGE_SIZES)
        if kind == "mla":
            heads = self.random.choice((16, 32, 64, 128)), 1, 576
        has_chunks = kind in ("chunk", "mixed") or (kind == "window" and self.random.random() < 0.5)
        if has_chunks:
            lengths = self._chunks()
        else:
            q_len = self._between(2, 8) if kind == "speculative" else self.random.choice((1, 1, 1, 2))
            lengths = self._decoding(q_len, most_sequences=256)
        workload = _with(replace(self._plain("serving", heads, lengths), layout="bshd"), page_size=page_size)
        if not has_chunks and workload.batch > 1 and self.random.random() < 0.5:
            workload = _with(workload, ragged=1)
        if kind == "mixed":
            decodes, _, decode_len = self._decoding(1, most_sequences=256)
            return _with(workload, decodes=decodes, decode_len=decode_len)
        if kind == "mla":
            return replace(workload, v_head_dim=512, v_in_k=1)
        if kind == "fp8":
            return _with(workload, kv_dtype="fp8")
        if kind == "window":
            return _with(replace(workload, causal=1), window=self._between(32, workload.kv_len / 2))
        return workload

    def _training_step(self) -> Workload:
        heads, is_causal = self.random.choice(_DECODER_HEADS), self.random.random() < 0.75
        return replace(self._plain("training", heads, self._prompts(), is_causal), layout="bshd", backward=1)

    def _plain(self, suite: str, heads: Sequence[int], lengths: Sequence[int], is_causal: bool = True) -> Workload:
        q_heads, kv_heads, head_dim = heads
        batch, q_len, kv_len = lengths
        name = f"b{batch}-h{q_heads}/{kv_heads}-q{q_len}-k{kv_len}-d{head_dim}"
        sizes = batch, q_heads, kv_heads, q_len, kv_len, head_dim
        return Workload(suite, name, self.random.choice(self.types), *sizes, causal=int(is_causal and q_len > 1))

    # Each of these gives the sequences, their queries and their keys.

    def _prompts(self) -> tuple[int, int, int]:
        length = self._between(128, self.most)
        return self._between(max(self.most / 8 / length, 1), self.most // length), length, length

    def _chunks(self) -> tuple[int, int, int]:
        q_len = self._between(32, self.most / 8)
        return self._between(1, 4), q_len, q_len + self._between(self.most / 16, self.most)

    def _decoding(self, q_len: int, most_sequences: int) -> tuple[int, int, int]:
        kv_len = self._between(256, 4 * self.most)
        return self._between(1, min(most_sequences, 8 * self.most // kv_len)), q_len, kv_len

    def _between(self, least: float, most: float) -> int:
        return round(math.exp(self.random.uniform(math.log(least), math.log(most))))


def _with(workload: Workload, **options: Any) -> Workload:
    """The name shows them too."""
    name = "-".join([workload.name, *(f"{option}{value}" for option, value in options.items())])
    return replace(workload, name=name, **options)
