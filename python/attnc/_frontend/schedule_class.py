"""Describes a call to the targets, which sort it into a class with a schedule of its own."""

import math
from collections.abc import Mapping

from attn_passes.targets import Target
from attn_passes.targets.backward_calls import backward_class
from attn_passes.targets.calls import FEW_QUERIES, MANY, Call, ScheduleClass, forward_class, has_few_scores
from attn_passes.targets.kept_ds import LEAST_HOPPER_BANDWIDTH
from attnc._frontend.signature import Parameter
from attnc._frontend.variant import Variant
from attnc._runtime import machine
from attnc.description import FP8_TYPES

_SHORT_STEP = 256
"""Among this many tokens, a chunk of a prompt is too short to be worth tall tiles."""
_KEYS_IN_A_CHUNK = 8
"""Of a 16-bit mask, in the 16 bytes at which TMA wants a row to start."""


def schedule_class(
    variant: Variant, sizes: Mapping[str, int], target: Target, device: int | None = None
) -> ScheduleClass:
    if variant.kind in ("merge", "block_table"):
        return ScheduleClass()
    is_backward = variant.training is not None and variant.training.part == "backward"
    call = _call(variant, sizes)
    found = (backward_class if is_backward else forward_class)(call, target)
    if found.keep_ds and target.backend == "hopper" and device is not None:
        found = found._replace(slow_memory=machine.bandwidth_per_sm(device) < LEAST_HOPPER_BANDWIDTH)
    if variant.is_mixed_batch or variant.batch_invariant:  # They have merges of their own.
        found = found._replace(many_parts=False, few_sequences=False)
    has_boolean_mask = any(it.name == "mask" and it.type == "i1" for it in variant.signature.parameters)
    if has_boolean_mask and not target.cpu and not variant.batch_invariant:
        found = found._replace(few_scores=has_few_scores(call))
    is_odd = target.backend == "hopper" and call.queries > FEW_QUERIES and sizes["kv_len"] % _KEYS_IN_A_CHUNK
    return found._replace(odd_bias=True) if is_odd and call.has_bias else found


def _is_bias(parameter: Parameter) -> bool:
    """Whether it may have a row of 16-bit numbers for each query."""
    axes = parameter.kept_axes()
    has_rows = "q_len" in axes if parameter.name == "mask" else parameter.name.startswith("score_mod") and len(axes) > 1
    return has_rows and parameter.type in ("f16", "bf16")


def _likely_queries(tokens: int, sequences: int) -> int:
    """What to schedule a mixed batch for. Its offsets may be on a GPU, so this goes by its shapes."""
    mean = math.ceil(tokens / max(sequences, 1))
    return mean if mean <= FEW_QUERIES and tokens <= max(sequences, _SHORT_STEP) else MANY


def _call(variant: Variant, sizes: Mapping[str, int]) -> Call:
    queries, keys = sizes["q_len"], sizes["kv_len"]
    if variant.kind == "varlen":
        queries, keys = (math.ceil(total / max(sizes["batch"], 1)) for total in (queries, keys))
    if variant.is_mixed_batch:
        queries = _likely_queries(queries, sizes["batch"])
    left, right = variant.reach
    parameters = {parameter.name: parameter for parameter in variant.signature.parameters}
    q, k = variant.signature.parameters[:2]
    has_mask_mod = "mask_mod" in dict(variant.graphs)
    has_mask_rows = "mask" in parameters and "q_len" in parameters["mask"].kept_axes()
    output = (variant.training.primal if variant.training else variant.signature).results[0]
    heads, group = sizes["batch"] * sizes["kv_heads"], variant.signature.group_size
    elements = heads * (group * queries * q.last_size + keys * (q.last_size + output.last_size))
    return Call(
        heads=heads,
        group=group,
        queries=queries,
        keys=keys,
        head_dim=max(q.last_size, output.last_size),
        window=None if left is None or right is None else left + right,
        is_triangular=left is None and (right is not None or has_mask_mod),
        is_encoder=right is None and not has_mask_rows and not has_mask_mod,
        is_dense=variant.kind == "dense",
        is_ragged=variant.kind != "dense" or "kv_lens" in parameters,
        has_fp8_keys=k.type in FP8_TYPES,
        is_invariant=variant.batch_invariant,
        has_mask_mod=has_mask_mod,
        sequences=sizes["batch"],
        has_bias=any(map(_is_bias, variant.signature.parameters)),
        learns_mask=any(result.name == "d_mask" for result in variant.signature.results),
        input_bytes=elements * (4 if q.type == "f32" else 2),
    )
