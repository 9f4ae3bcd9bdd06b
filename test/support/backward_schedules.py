"""The schedule that a backward call takes by default."""

import json

import attnc
from attn_passes.targets import TARGETS
from attnc._frontend.schedule_class import schedule_class
from attnc._frontend.training_variants import backward_variant
from attnc._runtime.compiler.products import produce
from attnc.compiled import job_for


def default_dkv_schedule(dim, length, device=None):
    """For 64 causal heads on Hopper."""
    job, _ = job_for(attnc.Attention(dim, "bf16", causal=True), "sm_90", None, None)
    variant = backward_variant(job.program, "qkv")
    sizes = {"batch": 4, "kv_heads": 16, "q_len": length, "kv_len": length}
    options = schedule_class(variant, sizes, TARGETS["sm_90"], device=device)._asdict()
    files = produce(job._replace(program=variant, product="schedule", **options), lambda *_: None)
    return json.loads(files["schedule.json"])["dkv"]
