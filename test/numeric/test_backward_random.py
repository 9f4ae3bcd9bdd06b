"""Gradients of the combinations that test_random.py draws, with score functions that learn.

PROPERTY_DRAWS sets how many, and PROPERTY_SEED which. A failure prints the combination.
"""

import os
import random
from dataclasses import replace

import pytest
import torch
from test_random import CALLS_PER_DRAW, SEED, draw_call, draw_variant

import attnc
from support.gradient_checks import check_gradients
from support.numerics import normal

DRAWS = int(os.environ.get("PROPERTY_DRAWS", "3"))

SCORE_MODS = [
    lambda bias: lambda score, b, h, i, j: score + bias[(i + 2 * j + h) % 37],
    lambda bias: lambda score, b, h, i, j: torch.where((i + j + b) % 3 == 0, -score, score * torch.tanh(bias[h])),
    lambda bias: lambda score, b, h, i, j: score + bias[abs(i - j + h) % 37],
]


def draw_schedule(rng, forward):
    """Odd tiles, gradients that are cut into columns, and split walks."""
    sizes = {"block_m": [8, 24, 128], "block_n": [5, 16, 112], "block_v": [24, 512], "max_splits": [1, 3]}
    shared = {"workers": 4096, "sort_mask": forward.sort_mask}
    dq, dkv = (attnc.Schedule(**shared, **{name: rng.choice(it) for name, it in sizes.items()}) for _ in range(2))
    return attnc.Schedule(**forward.tuning(), dq=dq, dkv=replace(dkv, with_dq=rng.choice([0, 1])))


@pytest.mark.parametrize("draw", range(DRAWS), ids=lambda draw: f"seed{SEED}-draw{draw}")
def test_random_combination(device, draw):
    rng = random.Random(f"backward {SEED} {draw}")
    torch.manual_seed(rng.getrandbits(32))
    variant = draw_variant(rng, device)
    options = variant["options"]
    if variant["entry"] == "paged_attention":
        variant |= {"entry": "attention", "is_mixed": False}
        options.pop("shared_prefix", None)
    if "score_mod" in options:
        options["score_mod"] = rng.choice(SCORE_MODS)
    if "schedule" in options and device == "cpu":
        options["schedule"] = draw_schedule(rng, options["schedule"])
    print(variant)
    shape_of_mask = rng.getrandbits(32)
    for _ in range(CALLS_PER_DRAW - 1):
        arguments, options = draw_call(rng, device, variant)
        # Another broadcast would be another compilation.
        if "mask" in options:
            options["mask"] = options["mask"][:1, : 1 if shape_of_mask % 2 else None]
        print([(tuple(it.shape), it.stride()) for it in arguments])
        captured = {"bias": normal(device, torch.float32, 37)}
        check_gradients(*arguments, entry=variant["entry"], captured=captured, **options)
