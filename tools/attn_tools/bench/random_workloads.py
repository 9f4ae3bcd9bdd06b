"""Draws workloads like those of real models, at sizes that no schedule was tuned on."""

import math
from dataclasses import replace
from random import Random

from attn_tools.bench.workloads import Workload

_HEADS = (
    *((12, 12, 64), (16, 16, 64), (16, 16, 72), (32, 32, 80), (32, 32, 96), (24, 24, 128), (40, 40, 128)),
    *((14, 2, 64), (32, 4, 64), (64, 8, 64), (24, 8, 128), (28, 4, 128), (32, 8, 128), (40, 8, 128), (64, 8, 128)),
    *((8, 1, 256), (8, 4, 256), (16, 8, 256)),
)
"""Query heads, KV heads and head size."""
_TYPES = {"cuda": ("bf16", "bf16", "f16"), "cpu": ("f32", "f32", "bf16")}
_MOST_TOKENS = {"cuda": 16384, "cpu": 1024}
"""Of a call's queries. Decoding reads up to eight times as many keys."""
_SUITES = ("prefill", "decode", "encoder", "variant", "prefill", "chunk")


def random_workloads(count: int, seed: int, device: str) -> list[Workload]:
    """The first of a longer list are the same."""
    random = Random(seed)
    return [_draw(random, _SUITES[number % len(_SUITES)], number, device) for number in range(count)]


def _draw(random: Random, suite: str, number: int, device: str) -> Workload:
    def between(least: float, most: float) -> int:
        return round(math.exp(random.uniform(math.log(least), math.log(most))))

    most = _MOST_TOKENS[device]
    q_heads, kv_heads, head_dim = random.choice([it for it in _HEADS if suite != "encoder" or it[0] == it[1]])
    if suite == "decode":
        q_len, kv_len = random.choice((1, 1, 1, between(2, 8))), between(256, 4 * most)
        batch = between(1, min(64, 8 * most // kv_len))
    elif suite == "chunk":
        q_len = between(32, most / 8)
        batch, kv_len = between(1, 4), q_len + between(most / 16, most)
    else:
        q_len = kv_len = between(128, most)
        batch = between(max(most / 8 / q_len, 1), most // q_len)
    sizes = batch, q_heads, kv_heads, q_len, kv_len, head_dim
    name = f"{number}-b{batch}-h{q_heads}/{kv_heads}-q{q_len}-k{kv_len}-d{head_dim}"
    workload = Workload(suite, name, random.choice(_TYPES[device]), *sizes, int(suite != "encoder" and q_len > 1))
    if suite != "variant":
        return workload
    options = {"window": between(32, kv_len / 2), "softcap": 30, "sinks": 1, "alibi": 1, "documents": between(2, 12)}
    option = random.choice(list(options))
    return replace(workload, name=f"{name}-{option}{options[option]}", **{option: options[option]})  # type: ignore[arg-type]
