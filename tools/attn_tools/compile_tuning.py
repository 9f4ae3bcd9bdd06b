"""attn-compile --autotune: random arguments of given sizes for a description."""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

import attnc
from attn_passes.targets import target_named
from attnc._frontend import arrays
from attnc._frontend.options import OPTIONS
from attnc._frontend.signature import Parameter
from attnc._frontend.variant import key_names, variant_of
from attnc._runtime import machine
from attnc._runtime.tuning.search import Tuned, autotune

PAGE_SIZE = 16
_SCALARS = {"scale": None, "dropout_p": 0.1, "seed": 0}
"""For those that the description leaves to the call."""


class Sizes(NamedTuple):
    batch: int
    heads: int
    q_len: int
    kv_len: int


def tune(description: attnc.Attention, sizes: Sizes, target: str | None, start: attnc.Schedule | None) -> Tuned:
    """Times on this machine, so it must have the target."""
    device = _device_for(target or machine.default_target())
    options = {it.name: getattr(description, it.name) for it in fields(description) if it.name in OPTIONS}
    options = {name: value for name, value in options.items() if value is not False}
    lengths = _axis_lengths(description, sizes)
    for parameter in variant_of(description, {}).signature.parameters:
        if not parameter.axes:
            options[parameter.name] = _SCALARS[parameter.name]
        else:
            array = arrays.converted(_contents(parameter, lengths, sizes), parameter.type)
            options[parameter.name] = array if device is None else arrays.to_torch(array, device)
    inputs = [options.pop(name) for name in ("q", *key_names(description.kind))]
    return autotune(*inputs, schedule=start, **options)


def _device_for(name: str) -> int | None:
    if name == "cpu":
        return None
    if not target_named(name).cpu:
        import torch

        for device in range(torch.cuda.device_count()):
            if machine.target_of(device) == name:
                return device
    raise ValueError(f"--autotune: got the target {name}, expected cpu or a GPU of this machine, to time on")


def _axis_lengths(description: attnc.Attention, sizes: Sizes) -> dict[Any, int]:
    if sizes.heads % description.group_size:
        raise ValueError(f"--autotune: got {sizes.heads} heads, expected a multiple of {description.group_size}")
    packed, pages = sizes.batch if description.kind == "varlen" else 1, -(-sizes.kv_len // PAGE_SIZE)
    return sizes._asdict() | {
        "batch + 1": sizes.batch + 1,
        "kv_heads": sizes.heads // description.group_size,
        "q_len": packed * sizes.q_len,
        "kv_len": pages * PAGE_SIZE if description.kind == "paged" else packed * sizes.kv_len,
        "pages": sizes.batch * pages,
        "max_pages": pages,
        "page_size": PAGE_SIZE,
    }


def _contents(parameter: Parameter, lengths: dict[Any, int], sizes: Sizes) -> np.ndarray:
    random = np.random.default_rng(list(parameter.name.encode()))
    shape: list[Any] = [lengths.get(axis, axis) for axis in parameter.kept_axes()]
    match parameter.name:
        case "q_offsets" | "kv_offsets":
            return np.arange(sizes.batch + 1) * (sizes.q_len if parameter.name == "q_offsets" else sizes.kv_len)
        case "q_lens" | "kv_lens":
            return np.full(shape, sizes.q_len if parameter.name == "q_lens" else sizes.kv_len)
        case "page_table":
            return random.permutation(lengths["pages"]).reshape(shape)
        case "alibi_slopes" | "q_scale" | "k_scale" | "v_scale":
            return random.uniform(0.01, 1, shape)
    normal = random.standard_normal(shape, np.float32)
    return normal > -1 if parameter.type == "i1" else normal
