"""Runs the pipeline for a job."""

import json
from collections.abc import Callable

from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr, TensorType
from xdsl.ir import Attribute

import attn_dialect
from attn_dialect.attention import BaseAttentionOp
from attn_dialect.base import name_of
from attn_dialect.config import Tuning
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes import text
from attn_passes.backends.direct import compile_direct
from attn_passes.backends.standalone import compile_lowered, lower
from attn_passes.pipeline import run_stages
from attn_passes.schedules import SelectSchedule
from attn_passes.targets import target_named
from attn_passes.tiling.space import is_tiled
from attnc.compiler.build import FUNCTION_NAME, build
from attnc.compiler.job import Files, Job, Source
from attnc.description import Schedule
from attnc.signature import Parameter, Signature


def produce(job: Job, report: Callable[[str, object], None]) -> Files:
    """`report` hears what a crash report needs: each "stage" that begins, and the "input" once it is built."""
    program, target = job.program, target_named(job.target)
    module = text.read(program.data, program.name) if isinstance(program, Source) else build(program)
    if not isinstance(program, Source):
        report("input", str(module).encode())
    files = {}
    for stage in run_stages(module, SelectSchedule(job.target, job.queries, job.split, job.rows)):
        report("stage", f"pass after '{stage}'")
        if job.product == "stages":
            files[stage] = text.write(module).encode()
        if stage == "folded" and job.schedule:
            _apply(job.schedule, module, job.target)
    if not any(name_of(op) in ("attn.grid", "hal.executable.source") for op in module.walk()):
        raise ValueError("the module holds no attention op")
    if job.product == "stages":
        return files

    if job.product == "runnable":
        functions = _signatures(module) if isinstance(program, Source) else {FUNCTION_NAME: program.signature}
        files["functions.json"] = json.dumps(functions).encode()
        report("stage", "code generation")
        if direct := compile_direct(module, target, job.strided):
            return files | {
                "plan.json": json.dumps(direct.plan).encode(),
                "code": direct.code,
                "asm": direct.asm.encode(),
            }
    report("stage", "lowering")
    lowered = lower(module, target)
    if job.product == "lowered":
        return {"lowered": lowered.encode()}
    report("stage", "IREE")
    binary = compile_lowered(lowered, target)
    return files | {"module.vmfb": binary.vmfb, "asm": binary.asm.encode()}


def _apply(schedule: Schedule, module: ModuleOp, target: str) -> None:
    if schedule.mma:
        raise ValueError(f"mma: got {schedule.mma}, expected None, since {target} has no choice of matrix instructions")
    if tuning := schedule.tuning():
        attentions = [op for op in module.walk() if isinstance(op, BaseAttentionOp) and not is_tiled(op)]
        if not attentions:
            raise ValueError(f"schedule: got {tuning}, expected None, since no attention is left to tile")
        for op in attentions:
            Tuning(**tuning).write_to(op)
        attn_dialect.verify(module)


def _signatures(module: ModuleOp) -> dict[str, Signature]:
    signatures = {}
    for op in module.body.ops:
        details = op.attributes | op.properties
        name, type_ = details.get("sym_name"), details.get("function_type")
        is_public = details.get("sym_visibility", StringAttr("public")) == StringAttr("public")
        if is_public and isinstance(name, StringAttr) and isinstance(type_, FunctionType):
            signatures[name.data] = Signature(
                tuple(_parameter(f"arg{number}", it) for number, it in enumerate(type_.inputs)),
                tuple(_parameter(f"result{number}", it) for number, it in enumerate(type_.outputs)),
            )
    if not signatures:
        raise ValueError("the module has no public function to call")
    return signatures


def _parameter(name: str, type_: Attribute) -> Parameter:
    axes = tuple(None if size == DYNAMIC else size for size in shape_of(type_))
    return Parameter(name, str(element_of(type_)), axes if isinstance(type_, TensorType) else None)
