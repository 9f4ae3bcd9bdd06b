"""Runs the pipeline for a job."""

import json
from collections.abc import Callable, Mapping

from xdsl.dialects.builtin import ModuleOp

import attn_dialect
from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import CONFIG, KEY_CONFIG, Tuning
from attn_dialect.base import name_of
from attn_passes.backends.direct import compile_direct
from attn_passes.backends.requests import Request, ask
from attn_passes.conversion import text
from attn_passes.pipeline import run_stages, with_gpu_kernels
from attn_passes.targets import target_named
from attn_passes.targets.calls import ScheduleClass
from attn_passes.targets.schedules import SelectSchedule
from attn_passes.transforms.tiling.space import is_tiled
from attnc._frontend.build import FUNCTION_NAME, build
from attnc._runtime.compiler.job import Files, Job, Source
from attnc.description import Schedule


def produce(job: Job, report: Callable[[str, object], None]) -> Files:
    """`report` hears what a crash report needs: each "stage" that begins, and the "input" once it is built."""
    program, target = job.program, target_named(job.target)
    if isinstance(program, Source):
        # Only here, to keep them out of the first call of `attention`.
        from attnc._frontend.models.lowering import read_model
        from attnc._frontend.models.lowering.interface import protect_arguments, take_storage_for_results
        from attnc._frontend.models.lowering.weightless import without_weights

        if job.product == "weightless":
            return {"module.mlirbc": without_weights(program, job.weights[0][1])}
        module, functions, left, needs = read_model(program)
    else:
        module, functions, left, needs = build(program), {FUNCTION_NAME: program.signature}, [], {}
        report("input", str(module).encode())
    files, taken = {}, 0
    selection = SelectSchedule(job.target, **{name: getattr(job, name) for name in ScheduleClass._fields})
    for stage in run_stages(module, selection):
        report("stage", f"pass after '{stage}'")
        if edit := dict(job.edits).get(stage):
            text.read_into(module, edit, f"<{stage}>")
        if job.product == "stages":
            files[stage] = text.write(module).encode()
            if stage == job.last_stage:
                return files
        if stage == "imported":
            taken = sum(isinstance(op, BaseAttentionOp) for op in module.walk())
        if stage == "folded" and job.schedule:
            _apply(job.schedule, module)
        if stage == "scheduled" and job.product == "schedule":
            (attention,) = (op for op in module.walk() if isinstance(op, BaseAttentionOp))
            return {"schedule.json": json.dumps(_chosen(attention)).encode()}
    if not any(name_of(op) in ("attn.grid", "attn_gpu.kernel", "hal.executable.source") for op in module.walk()):
        raise ValueError("\n".join(["the module holds no attention" + " that attnc can take:" * bool(left), *left]))
    if job.product == "stages":
        return files
    if job.product == "gpu":
        return {"gpu": text.write(with_gpu_kernels(module, target)).encode()}

    if job.product == "runnable":
        if not functions:
            raise ValueError("the module has no public function to call")
        files |= needs
        files["attention.json"] = json.dumps([taken, left]).encode()
        files["functions.json"] = json.dumps(functions).encode()
        report("stage", "code generation")
        is_all_ours = not isinstance(program, Source) and not job.edits
        if direct := compile_direct(module, target, job.strided, job.with_asm, required=is_all_ours):
            return files | {
                "plan.json": json.dumps(direct.plan).encode(),
                "code": direct.code,
                "asm": direct.asm.encode(),
            }
    report("stage", "lowering")
    from attn_passes.backends.standalone import compile_lowered, lower

    if isinstance(program, Source):
        protect_arguments(module)
        if job.product == "runnable" and not target.cpu:
            take_storage_for_results(module)
    lowered = lower(module, target, locations=job.product != "lowered")
    if job.product == "lowered":
        return {"lowered": lowered.encode()}
    report("stage", "IREE")
    binary = compile_lowered(lowered, target, job.weights)
    return files | {"module.vmfb": binary.vmfb, "asm": binary.asm.encode()}


def _chosen(op: BaseAttentionOp) -> Mapping[str, object]:
    """The fields of its `Schedule`."""
    if isinstance(op, AttentionBackwardOp):
        return {"dq": Tuning.of(op).chosen(), "dkv": Tuning.of(op, KEY_CONFIG).chosen()}
    return Tuning.of(op).chosen()


def _apply(schedule: Schedule, module: ModuleOp) -> None:
    qk, pv = schedule.mma or (None, None)
    requests = {name: it for name in ("mma", "k_pack") if (it := getattr(schedule, name))}
    if (tuning := schedule.tuning()) or requests:
        attentions = [op for op in module.walk() if isinstance(op, BaseAttentionOp) and not is_tiled(op)]
        if not attentions:
            raise ValueError(f"schedule: got {tuning | requests}, expected None, since no attention is left to tile")
        for op in attentions:
            ask(op, Request(qk, schedule.k_pack), Request(pv, None))
            if not isinstance(op, AttentionBackwardOp):
                Tuning(**tuning).write_to(op)
    for op in (op for op in module.walk() if isinstance(op, AttentionBackwardOp)):
        for name, part in ((CONFIG, schedule.dq), (KEY_CONFIG, schedule.dkv)):
            Tuning(**part.tuning() if part else {}).write_to(op, name)
    attn_dialect.verify(module)
