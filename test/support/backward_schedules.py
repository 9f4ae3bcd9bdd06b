"""The schedule that a backward call takes by default, and the memory that it then needs."""

import json

import numpy as np

import attnc
from attn_passes.targets import TARGETS
from attnc._frontend.schedule_class import schedule_class
from attnc._frontend.training_variants import backward_variant
from attnc._runtime.compiler.products import produce
from attnc._runtime.launch.plan import Layout, Plan
from attnc.compiled import job_for


def _backward_job(description, target, sizes, device=None):
    job, _ = job_for(description, target, None, None)
    variant = backward_variant(job.program, "qkv")
    return job._replace(program=variant, **schedule_class(variant, sizes, TARGETS[target], device=device)._asdict())


def default_dkv_schedule(dim, length, device=None):
    """For 64 causal heads on Hopper."""
    sizes = {"batch": 4, "kv_heads": 16, "q_len": length, "kv_len": length}
    job = _backward_job(attnc.Attention(dim, "bf16", causal=True), "sm_90", sizes, device)
    return json.loads(produce(job._replace(product="schedule"), lambda *_: None)["schedule.json"])["dkv"]


def planned_workspace_bytes(description, target, batch, kv_heads, length):
    """What the launcher would allocate beside the gradients. Nothing runs."""
    sizes = {"batch": batch, "kv_heads": kv_heads, "q_len": length, "kv_len": length}
    job = _backward_job(description, target, sizes)._replace(with_asm=False)
    sizes["heads"] = kv_heads * job.program.signature.group_size
    layouts = [
        None if parameter.axes is None else Layout.contiguous([sizes.get(axis, axis) for axis in parameter.kept_axes()])
        for parameter in job.program.signature.parameters
    ]
    call = Plan(json.loads(produce(job, lambda *_: None)["plan.json"])).evaluate(layouts)
    return call.lay_out_workspace(lambda type_: np.dtype("f2" if type_ == "bf16" else "f4"))[1]
