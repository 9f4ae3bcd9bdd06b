"""Compiling ahead of time."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from attn_passes.targets import target_named
from attn_passes.targets.cpus import require_host_runs
from attnc._frontend import arrays
from attnc._frontend.binding import Binding, Launcher, Values, always_strided
from attnc._frontend.checks import integer, mismatch, one_of, shown
from attnc._frontend.dispatch import FUNCTIONS, Dispatcher, trace
from attnc._frontend.models import Example, Model, import_model
from attnc._frontend.models.archive import SCOPE
from attnc._frontend.models.needs import Needs, Parameters, updating
from attnc._frontend.recording import refuse_recording
from attnc._frontend.signature import Signature
from attnc._frontend.variant import Variant, graph_text, variant_of
from attnc._runtime import machine, saved
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.compiler.job import REMARKS, Files, Job, Product
from attnc._runtime.files import write_atomically
from attnc._runtime.launchers import direct_launcher
from attnc.description import Attention, Schedule

Program = Attention | str | bytes | os.PathLike[str] | Any
"""The last stands for the models of torch and ONNX."""


class AttentionCount(NamedTuple):
    taken: int
    left: tuple[str, ...]


class Compiled:
    """A compiled module. Call it with the arguments of its `signature`, in order or by name."""

    def __init__(
        self,
        target: str,
        files: Files,
        job: Job | None = None,
        functions: Values | None = None,
        any_device: bool = False,
        model: Model | None = None,
    ) -> None:
        """`job` is None for a module that was loaded. `functions` holds a description's score_mod and mask_mod."""
        self._functions, self._any_device = functions or {}, any_device
        self._model, self._needs = model, Needs.of(files)
        self._archives = {SCOPE: model.weights.path} if model and model.weights else {}
        self._iree_modules: dict[int | None, Any] = {}
        self.target, self._files, self._job = target, files, job
        self.signatures = {name: Signature.from_json(it) for name, it in json.loads(files["functions.json"]).items()}
        # In a reference cycle, its device memory would be freed at any later time, even while a graph is captured.
        self._dispatchers = {name: Dispatcher(Compiled._bind, precompiled=True) for name in self.signatures}
        self._launchers: dict[tuple[object, ...], Launcher] = {}

    @property
    def signature(self) -> Signature:
        return self.signatures[self._main()]

    @property
    def attention(self) -> AttentionCount:
        """How many attention ops attnc compiled, and where and why it left any other to IREE."""
        taken, left = json.loads(self._files["attention.json"])
        return AttentionCount(taken, tuple(left))

    @property
    def state(self) -> Mapping[str, Any]:
        """The model's own copies of the buffers that it updates, by name. Change them in place."""
        return MappingProxyType((self._model and self._model.state) or {})

    @property
    def remarks(self) -> tuple[str, ...]:
        """What the passes had to say, such as which parts of a tuned config they set aside."""
        return tuple(json.loads(self._files.get(REMARKS, b"[]")))

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        if self._model and self._model.adapter:
            return self._model.adapter(partial(self._call, self._main()), *arguments, **named)
        return self._call(self._main(), *arguments, **named)

    def function(self, name: str) -> Callable[..., Any]:
        """One of several public functions."""
        return partial(self._call, one_of("name", name, self.signatures))

    def ir(self, stage: str = "decomposed") -> str:
        """The IR after a stage, from "imported" to "decomposed", "gpu" and "lowered". Each compiles again."""
        return stage_text(self._job_for("ir()"), stage)

    def asm(self) -> str:
        """The PTX or the CPU assembly that a call runs."""
        return self._files["asm"].decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .vmfb that both `attnc.load` and any IREE runtime can run."""
        write_atomically(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        files = self._files
        if self._archives and self._job:
            from attnc._runtime.compiler.process import compile_in_subprocess

            job = self._job._replace(product="standalone", weights=tuple(self._archives.items()))
            files = files | compile_in_subprocess(job) | self._needs._replace(parameters=()).to_files()
        elif "module.vmfb" not in files:
            files = files_for(self._job_for("save()")._replace(product="standalone")) | files
        return saved.pack(self.target, files)

    def __getstate__(self) -> dict[str, Any]:
        """A copy loads its kernels anew. A module in IREE's runtime may hold state, so it cannot be copied once run."""
        dispatchers = {name: Dispatcher(Compiled._bind, precompiled=True) for name in self.signatures}
        return vars(self) | {"_dispatchers": dispatchers, "_launchers": {}}

    def __repr__(self) -> str:
        return f"<Compiled for {self.target}: {'; '.join(f'{name}{it}' for name, it in self.signatures.items())}>"

    def _made_callable(self, parameters: Parameters | None) -> "Compiled":
        """Refuses now what a call would. A module that is only saved, for another runtime, need not pass."""
        self._archives = self._needs.archives(parameters, self._archives)
        if "plan.json" not in self._files:
            from attnc._runtime.launch.iree import check_types

            for name, signature in self.signatures.items():
                check_types(name, signature)
        return self

    def _main(self) -> str:
        if len(self.signatures) > 1 and "main" not in self.signatures:
            raise TypeError(
                f"the module has the functions {', '.join(self.signatures)}: choose one with .function(name)"
            )
        return "main" if "main" in self.signatures else next(iter(self.signatures))

    def _job_for(self, purpose: str) -> Job:
        if self._job is None:
            raise ValueError(f"{purpose} needs the program, which a saved module does not hold")
        return self._job

    def _call(self, function: str, /, *arguments: Any, **named: Any) -> Any:
        refuse_recording("a compiled module")
        signature = self.signatures[function]
        if len(arguments) > len(signature.parameters):
            raise TypeError(mismatch(function, f"{len(arguments)} arguments", f"those of {signature}"))
        values = {it.name: argument for it, argument in zip(signature.parameters, arguments, strict=False)}
        if twice := values.keys() & named.keys():
            raise TypeError(f"{function} got two values for {', '.join(sorted(twice))}")
        return self._dispatchers[function](values | named | self._functions, self, function)

    def _bind(self, function: str, values: Values) -> Callable[[Values], Any]:
        signature = self.signatures[function]
        if unknown := values.keys() - {it.name for it in signature.parameters} - self._functions.keys():
            raise TypeError(mismatch(function, f"the argument {min(unknown)!r}", f"those of {signature}"))
        variant = self._job.program if self._job and isinstance(self._job.program, Variant) else None
        for name, text in variant.graphs if variant else ():
            if graph_text(values[name]) != text:
                raise ValueError(f"{name} no longer does what was compiled: a Python value that it uses has changed")
        binding = Binding(signature, values, variant)
        target = self._target_for(function, binding.device)
        if self._job is None:
            binding.copy_strided()
        strided = binding.strided() if "plan.json" in self._files else ()
        if (key := (function, binding.device, strided)) not in self._launchers:
            self._launchers[key] = self._launcher(function, target, binding.device, strided)
        call = binding.finish(self._launchers[key], {}).by_name()
        updated = [signature.parameters[number].name for number in self._needs.updates.get(function, ())]
        return updating(call, updated) if updated else call

    def _target_for(self, function: str, device: int | None) -> str:
        if device is None and (cpu := target_named(self.target).cpu):
            require_host_runs(cpu.name)
            return self.target
        if device is not None and not self._any_device and machine.can_run(self.target, device, self._shared_bytes()):
            return self.target
        target = machine.target_of(device)
        if target != self.target and not self._any_device:
            where = f"arrays on {arrays.device_name(device)} ({target})"
            raise ValueError(mismatch(function, where, f"arrays on the module's target, {self.target}"))
        return target

    def _shared_bytes(self) -> int | None:
        """The most that one of its kernels needs, where a plan says so."""
        if "plan.json" not in self._files:
            return None
        return int(max(kernel["shared_bytes"] for kernel in json.loads(self._files["plan.json"])["kernels"]))

    def _launcher(self, function: str, target: str, device: int | None, strided: tuple[int, ...]) -> Launcher:
        files = self._files
        if self._job and (job := self._job._replace(target=target, strided=strided)) != self._job:
            files = files_for(job)
        if "plan.json" in files:
            return direct_launcher(files, device)
        from attnc._runtime.launch.iree import IreeLauncher, IreeModule

        module = IreeModule(files["module.vmfb"], device, self._archives, self._needs)
        return IreeLauncher(self._iree_modules.setdefault(device, module), function, self.signatures[function])


def compile_attention(
    program: Program,
    target: str | None = None,
    *,
    schedule: Schedule | None = None,
    queries: int | None = None,
    passes: Mapping[str, Any] | None = None,
    iree_flags: Sequence[str] = (),
    example_args: tuple[Any, ...] | None = None,
    example_kwargs: dict[str, Any] | None = None,
    dynamic_shapes: Any = None,
    parameters: Parameters | None = None,
) -> Compiled:
    """Compiles an `Attention`, MLIR at any stage (text, bytes or a path), or a whole model: an ONNX file, an
    ExportedProgram, or a torch module with its example and `dynamic_shapes` as `torch.export.export` takes them.

    `target` is "cpu" or the name of a GPU or a kind of CPU, which need not be present. Left out, it is the machine's,
    and a call with arrays on another device compiles for that one too. `queries` is about how many each sequence will
    have, where the program leaves that open: give 1 for decoding. Any number gives the right result.
    `parameters` is the file with the weights that MLIR leaves out, or a mapping from each scope to one.

    `passes` maps a stage to your own passes that follow it; the result is then for one target only. `iree_flags` go to
    IREE's compiler.
    """
    job, model = job_for(program, target, schedule, queries, Example(example_args, example_kwargs, dynamic_shapes))
    if not isinstance(iree_flags, list | tuple) or not all(isinstance(flag, str) for flag in iree_flags):
        raise TypeError(mismatch("iree_flags", shown(iree_flags), "a list of strings"))
    job = job._replace(iree_flags=tuple(iree_flags))
    if passes is not None:
        from attnc._frontend.own_passes import with_passes

        job = with_passes(job, passes)
    files = logging_remarks(files_for(job))
    compiled = Compiled(job.target, files, job, functions_of(program), target is None and not job.edits, model)
    return compiled._made_callable(parameters)


def load(path: str | os.PathLike[str], *, parameters: Parameters | None = None) -> Compiled:
    """Reads what `Compiled.save` wrote, without the compiler. The file holds machine code: load only what you trust."""
    return Compiled(*saved.read(Path(path)))._made_callable(parameters)


def job_for(
    program: Program, target: str | None, schedule: Schedule | None, queries: int | None, example: Example | None = None
) -> tuple[Job, Model | None]:
    name = machine.default_target() if target is None else target_named(target).name
    if schedule is not None and not isinstance(schedule, Schedule):
        raise TypeError(mismatch("schedule", shown(schedule), "an attnc.Schedule"))
    queries = None if queries is None else integer("queries", queries, 1, 2**30)
    if not isinstance(program, Attention):
        model = import_model(program, example or Example())
        return Job(model.source, name, schedule, queries), model
    variant = variant_of(program, {name: trace(name, it).graph for name, it in functions_of(program).items()})
    return Job(variant, name, schedule, queries, strided=always_strided(variant.signature)), None


def stage_text(job: Job, stage: str) -> str:
    product: Product = "gpu" if stage == "gpu" else "lowered" if stage == "lowered" else "stages"
    stages = logging_remarks(files_for(job._replace(product=product)))
    stages.pop(REMARKS, None)
    return stages[one_of("stage", stage, dict.fromkeys((*stages, "gpu", "lowered")))].decode()


def logging_remarks(files: Files) -> Files:
    for remark in json.loads(files.get(REMARKS, b"[]")):
        import logging  # Few compilations have a remark, and importing attnc should stay fast.

        logging.getLogger("attnc").warning("%s", remark)
    return files


def functions_of(program: Program) -> Values:
    functions = {name: getattr(program, name) for name in FUNCTIONS if isinstance(program, Attention)}
    return {name: function for name, function in functions.items() if function is not None}
