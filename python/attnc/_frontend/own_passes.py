"""A user's passes run in the user's process, on the text of a stage.

So they need no pickling and a debugger reaches them, and the cache is keyed by what they make, not by what they are.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

import attn_dialect
from attn_dialect.base import OpError
from attn_passes.conversion import text
from attn_passes.pipeline import STAGES
from attnc._frontend.checks import mismatch, one_of, shown
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.compiler.job import InvalidProgram, Job


def with_passes(job: Job, passes: Mapping[str, ModulePass | Sequence[ModulePass]]) -> Job:
    """The job, with the IR that the passes make of each stage that they follow."""
    if not isinstance(passes, Mapping):
        raise TypeError(mismatch("passes", shown(passes), "a dict from stages to passes, as in {'folded': [MyPass()]}"))
    after = {one_of("a key of passes", stage, STAGES): _listed(given) for stage, given in passes.items()}
    for stage in (stage for stage in STAGES if after.get(stage)):
        source = files_for(job._replace(product="stages", last_stage=stage))[stage]
        job = job._replace(edits=(*job.edits, (stage, _applied(after[stage], source, stage))))
    return job


def _listed(given: object) -> list[ModulePass]:
    passes: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    for candidate in passes:
        if not isinstance(candidate, ModulePass):
            raise TypeError(mismatch("passes", shown(candidate), "an instance of xdsl.passes.ModulePass"))
    return passes


def _applied(passes: Sequence[ModulePass], source: bytes, stage: str) -> str:
    module = text.read(source, f"<{stage}>")
    functions = _functions(module)
    for own in passes:
        try:
            own.apply(attn_dialect.new_context(), module)
            attn_dialect.verify(module)
            if changed := functions - _functions(module):
                raise OpError(module, f"must keep the name and the type of its function {min(changed)[0]}")
            result = text.write(module)
        except (OpError, text.InvalidIR) as error:
            reason = text.describe(error) if isinstance(error, OpError) else error
            raise InvalidProgram(f"{reason}\nin the pass {type(own).__name__}", stage) from None
    return result


def _functions(module: ModuleOp) -> set[tuple[str, str]]:
    """Calls are checked against the signatures of the program as it was given."""
    details = [op.properties for op in module.body.ops if "function_type" in op.properties]
    public = [each for each in details if each.get("sym_visibility") != StringAttr("private")]
    return {(str(each["sym_name"]), str(each["function_type"])) for each in public}
