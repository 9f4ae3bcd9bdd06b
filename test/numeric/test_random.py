"""Random combinations of options, sizes and strides.

PROPERTY_DRAWS sets how many, and PROPERTY_SEED which. A failure prints the combination.
"""

import os
import random
from itertools import accumulate

import numpy as np
import pytest
import torch

import attnc
from support.numerics import TYPES, VIEWS, check, ints, normal, packed, paged, qkv, quantised

SEED = int(os.environ.get("PROPERTY_SEED", "0"))
DRAWS = int(os.environ.get("PROPERTY_DRAWS", "20"))
CALLS_PER_DRAW = 3
FP8_TYPES = [torch.float8_e4m3fn, torch.float8_e5m2]

BIAS = np.cos(np.arange(37, dtype=np.float32))
SCORE_MODS = [
    lambda score, b, h, i, j: score + BIAS[(i + 2 * j + h) % 37],
    lambda score, b, h, i, j: np.where((i + j + b) % 3 == 0, -score, score * 0.5),
]
MASK_MODS = [
    lambda b, h, i, j: (j <= i) | (j < 20 * b),
    lambda b, h, i, j: i // 48 == j // 100,
    lambda b, h, i, j: (j + h) % 4 != 0,
]


def draw_variant(rng, device):
    """What is compiled in. Options that hold arrays are only named here."""
    dim = rng.choice([8, 24, 33, 40, 64, 64, 80, 96, 128, 128, 160, 256])
    causal = rng.choice([False, True, True, "top_left"])
    size = rng.choice([1, 2, 17, 64, 129, 300])
    plain = {
        "window": size if causal else (size, rng.choice([0, 3, 70, None])),
        "scale": rng.choice([-0.1, 0.0, 0.05, 0.2]),
        "softcap": rng.choice([1.0, 20.0]),
        "score_mod": rng.choice(SCORE_MODS),
        "mask_mod": rng.choice(MASK_MODS),
        "schedule": draw_schedule(rng, device),
        "batch_invariant": True,
    }
    entry = rng.choice(["attention", "attention", "varlen_attention", "paged_attention", "paged_attention"])
    if entry == "paged_attention":
        plain["shared_prefix"] = True
    arrays = ["sinks", "alibi_slopes", "q_lens"]
    arrays += {"attention": ["kv_lens", "mask", "dropout_p"], "paged_attention": ["mask"]}.get(entry, ["kv_lens"])
    return {
        "entry": entry,
        "is_mixed": entry == "paged_attention" and rng.random() < 0.6,
        "formats": _some(rng, {"out": rng.choice(list(VIEWS)), "fp8": rng.choice(FP8_TYPES), "rope": dim // 4}),
        "type": rng.choice(list(TYPES) if device == "cpu" else ["f16", "bf16"]),
        "sizes": {"dim": dim, "v_dim": rng.choice([dim, dim, 16, 72]), "group": rng.choice([1, 1, 2, 3, 8])},
        "q_lengths": rng.choice([(1, 1), (2, 16), (17, 200), (17, 200)]),
        "views": [rng.choice(list(VIEWS)) for _ in "qkv"],
        "mask_type": rng.choice([torch.bool, torch.float32]),
        "options": {"causal": causal, "return_lse": rng.random() < 0.5} | _some(rng, plain),
        "arrays": list(_some(rng, dict.fromkeys(arrays))),
    }


def draw_schedule(rng, device):
    """Split keys, a lagging maximum and a sorted mask; on the CPU, which takes any, also odd tiles."""
    tiles = {"block_m": rng.choice([8, 24, 128]), "block_n": rng.choice([5, 16, 112])}
    splits = {"max_splits": rng.choice([2, 5]), "workers": 4096, "pool_shares": rng.choice([0, 1])}
    splits["merge_tree"] = rng.choice([0, int(device != "cpu")])
    others = {"rescale_slack": rng.choice([0, 8]), "sort_mask": 1 + splits["pool_shares"]}
    return attnc.Schedule(**splits, **others, **(tiles if device == "cpu" else {}))


def _some(rng, options):
    return {name: value for name, value in options.items() if rng.random() < 0.3}


def draw_call(rng, device, variant):
    batch, heads, q_len = rng.randint(2, 3), 2, rng.randint(*variant["q_lengths"])
    kv_len = rng.choice([rng.randint(2, 70), rng.randint(71, 250), rng.randint(251, 450)])
    lengths = [rng.randint(0, kv_len) for _ in range(batch - 1)] + [kv_len]
    dtype, sizes = TYPES[variant["type"]], {"heads": heads, **variant["sizes"]}
    if variant["entry"] == "varlen_attention":
        shift = rng.randint(0, q_len)
        q_lengths = [q_len - shift, q_len + shift, q_len][:batch]
        arguments = packed(device, dtype, q_lengths, lengths, **sizes)
        lengths = [rng.randint(0, length) for length in lengths]
    else:
        q_lengths = [q_len] * batch
        arguments = qkv(device, dtype, q_len, kv_len, batch=batch, **sizes)
    always = {}
    if variant["entry"] == "paged_attention":
        page_size = rng.choice([1, 7, 16, 48])
        arguments = arguments[0], *paged(*arguments[1:], lengths, page_size)
        kv_len = arguments[3].shape[1] * page_size
        shared = min(length for length in lengths if length) // page_size
        arguments[3][:, :shared] = arguments[3][-1, :shared].clone()
    if variant["is_mixed"]:
        q_lengths = [rng.choice([0, 1, 1, rng.randint(1, q_len), q_len]) for _ in range(batch)]
        always["q_offsets"] = ints(device, list(accumulate(q_lengths, initial=rng.choice([0, 0, 3]))))
        q_len = batch * q_len + 3
        arguments = normal(device, dtype, q_len, heads * sizes["group"], sizes["dim"]), *arguments[1:]

    q_heads = heads * sizes["group"]
    bias = normal(device, torch.float32, rng.choice([1, 1 if always else batch]), q_heads, q_len, kv_len)
    available = {
        "sinks": {"sinks": 2 * normal(device, torch.float32, q_heads)},
        "alibi_slopes": {"alibi_slopes": torch.rand(rng.choice([(q_heads,), (batch, q_heads)])).to(device) / 16},
        "q_lens": {"q_lens": ints(device, [rng.randint(0, length) for length in q_lengths])},
        "kv_lens": {"kv_lens": ints(device, lengths)},
        "mask": {"mask": bias > -0.5 if variant["mask_type"] == torch.bool else bias},
        "dropout_p": {"dropout_p": rng.choice([0.1, 0.5]), "seed": rng.getrandbits(63)},
    }
    options = {name: value for group in variant["arrays"] for name, value in available[group].items()}
    is_packed = variant["entry"] == "varlen_attention"
    if len(arguments[0]) == len(arguments[1]) if is_packed else q_len == kv_len:
        options |= available["q_lens"]  # Or the padding may be ambiguous.
    return list(arguments), variant["options"] | options | always


def in_formats(variant, arguments):
    """Q, K and V as attnc gets them, and the options that go with those. `arguments` get the values that FP8 holds."""
    formats, (q, k, v), options = variant["formats"], arguments[:3], {}
    if "fp8" in formats:
        (k, options["k_scale"]), (v, options["v_scale"]) = (quantised(tensor, formats["fp8"]) for tensor in (k, v))
        arguments[1:3] = k.float() * options["k_scale"], v.float() * options["v_scale"]
    if rope := formats.get("rope"):
        (q, options["q_rope"]), (k, options["k_rope"]) = ((whole[..., :-rope], whole[..., -rope:]) for whole in (q, k))
    q, k, v = (VIEWS[name](tensor) for name, tensor in zip(variant["views"], (q, k, v), strict=True))
    if "v_in_k" in formats:
        v = k[..., : v.shape[-1]]
        arguments[2] = arguments[1][..., : v.shape[-1]]
        if "fp8" in formats:
            options["v_scale"] = options["k_scale"]
    if "out" in formats:
        options["out"] = VIEWS[formats["out"]](q.new_full((*q.shape[:-1], v.shape[-1]), torch.nan))
    return [q, k, v], options


@pytest.mark.parametrize("draw", range(DRAWS), ids=lambda draw: f"seed{SEED}-draw{draw}")
def test_random_combination(device, draw):
    rng = random.Random(f"{SEED} {draw}")
    torch.manual_seed(rng.getrandbits(32))
    variant = draw_variant(rng, device)
    if rng.random() < 0.2:  # As in MLA.
        variant["formats"]["v_in_k"] = True
        variant["sizes"] |= rng.choice([{}, {"dim": 576, "v_dim": 512}])
    print(variant)
    for _ in range(CALLS_PER_DRAW):
        arguments, options = draw_call(rng, device, variant)
        inputs, formats = in_formats(variant, arguments)
        print([(tuple(tensor.shape), tensor.stride()) for tensor in inputs])
        check(*arguments, entry=variant["entry"], inputs=inputs, formats=formats, **options)
