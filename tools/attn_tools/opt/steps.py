"""The passes that attn-opt knows, and the pipelines that name them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import get_args, get_type_hints

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

import attn_dialect
from attn_passes.backends.gpu.passes import GPU_PASSES
from attn_passes.conversion import text
from attn_passes.conversion.export_iree import ExportIree
from attn_passes.conversion.import_iree import ImportIree
from attn_passes.conversion.text.scanner import ScanError, Scanner
from attn_passes.pipeline import Lower
from attn_passes.targets.schedules import SelectSchedule
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.contractions import TileContractions
from attn_passes.transforms.convert_to_online import ConvertToOnline
from attn_passes.transforms.decompose import Decompose
from attn_passes.transforms.differentiate import Differentiate
from attn_passes.transforms.fold import FoldBroadcastTranspose
from attn_passes.transforms.recognise import Recognise
from attn_passes.transforms.split_kv import SplitKV
from attn_passes.transforms.tiling import Tile

Passes = Mapping[str, type[ModulePass]]

PASSES: Passes = {
    kind.name: kind
    for kind in (
        Recognise,
        ImportIree,
        FoldBroadcastTranspose,
        Differentiate,
        SelectSchedule,
        ConvertToOnline,
        SplitKV,
        Tile,
        Decompose,
        TileContractions,
        *GPU_PASSES,
        Lower,
        ExportIree,
    )
}
TIDYING = {
    "canonicalize": "MLIR's canonicalizer; unused and repeated attn ops go too.",
    "cse": "MLIR's common subexpression elimination; unused and repeated attn ops go too.",
}

_FLAG_VALUES = {"": True, "true": True, "1": True, "false": False, "0": False}
_READERS: dict[str, Callable[[str], object]] = {
    "int": int,
    "float": float,
    "str": str,
    "bool": _FLAG_VALUES.__getitem__,
}
_ELEMENT = re.compile(r"([\w.-]+)\s*(?:\{(?P<options>.*)\}|(?P<nested>\(.*\)))?\s*", re.DOTALL)


@dataclass(frozen=True)
class Step:
    name: str
    work: ModulePass | str
    """One of our passes, or a pipeline for MLIR."""

    def run(self, module: ModuleOp) -> ModuleOp:
        if isinstance(self.work, str):
            module = text.run_upstream(module, self.work)
            # MLIR must assume that an op it does not know has effects.
            if self.name in TIDYING and any(isinstance(op, attn_dialect.AttnOp) for op in module.walk()):
                tidy(module)
        else:
            self.work.apply(attn_dialect.new_context(), module)
            attn_dialect.verify(module)
        return module


def step_named(name: str, options: str = "", anchors: tuple[str, ...] = (), passes: Passes = PASSES) -> Step:
    """`anchors` are the ops that a pass of MLIR is nested in. Ours always see the whole module."""
    if name in passes:
        return Step(name, _configured(passes[name], options))
    pipeline = "".join(f"{anchor}(" for anchor in anchors) + f"{name}{{{options}}}" + ")" * len(anchors)
    complaint = text.pipeline_error(pipeline)
    if complaint and not anchors and (needed := re.search(r"restricted to '([\w.]+)'", complaint)):
        return step_named(name, options, (needed[1],))
    if complaint:
        raise ValueError(f"unknown pass or flag '{name}'" if "does not refer to" in complaint else complaint)
    return Step(name, pipeline)


def _configured(kind: type[ModulePass], options: str) -> ModulePass:
    types = options_of(kind)
    values: dict[str, object] = {}
    for option in re.findall(r"[^\s,]+", options):
        key, _, value = option.partition("=")
        type_ = types.get(key := key.replace("_", "-"))
        if type_ is None:
            raise ValueError(f"{kind.name} has no option '{key}'; its options are: {', '.join(types) or 'none'}")
        try:
            values[key.replace("-", "_")] = _READERS[type_](value)
        except (KeyError, ValueError):
            raise ValueError(f"{kind.name}: expected {key}=<{type_}>, got '{option}'") from None
    try:
        return kind(**values)
    except TypeError as error:  # A plugin's pass may have options without a default.
        raise ValueError(f"{kind.name}: {error}") from None


def options_of(kind: type[ModulePass]) -> dict[str, str]:
    """The name of each option's type, which for `int | None` is `int`."""
    types = {field.name: get_type_hints(kind)[field.name] for field in fields(kind)}
    return {name.replace("_", "-"): (get_args(type_) or (type_,))[0].__name__ for name, type_ in types.items()}


def parse_pipeline(pipeline: str, passes: Passes = PASSES) -> list[Step]:
    """`builtin.module(a, b{option=1}, func.func(c))`, where the outer `builtin.module` may be left out."""
    whole = _ELEMENT.fullmatch(pipeline.strip())
    inner = whole["nested"] if whole and whole[1] == "builtin.module" and whole["nested"] else f"({pipeline})"
    try:
        return _steps_in(inner, (), passes)
    except ScanError as error:
        raise ValueError(f"cannot parse the pipeline '{pipeline}': {error}") from None


def _steps_in(group: str, anchors: tuple[str, ...], passes: Passes) -> list[Step]:
    scanner, steps = Scanner(group), []
    for element in scanner.texts("("):
        found = _ELEMENT.fullmatch(element) or scanner.fail(f"expected a pass, got '{element}'")
        if found["nested"]:
            steps += _steps_in(found["nested"], (*anchors, found[1]), passes)
        else:
            steps.append(step_named(found[1], found["options"] or "", anchors, passes))
    if scanner.position < len(group):
        scanner.fail("unbalanced ')'")
    return steps
