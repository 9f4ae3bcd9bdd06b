"""Launches direct kernels on the CPU. IREE loads them, and supplies the threads where torch does not."""

import ctypes
import math
import os
import sys
from array import array
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from iree import runtime

from attn_passes.targets.cpus import require_host_runs
from attnc._frontend.arrays import numpy_type
from attnc._runtime.launch import openmp, threads, workspaces
from attnc._runtime.launch.plan import Call, Layout, Passed, Plan
from attnc._runtime.launch.waiting import invoke_and_wait

_LEAST_WORK_FOR_OPENMP, _LEAST_WORK_FOR_IREE = 2**21, 2**23
"""Elements times the longest axis. A call with less runs on the caller's thread, since others start too slowly."""
_HEADER_WORDS, _SCRATCH_WORD = 10, 4


class CpuLauncher:
    def __init__(self, plan: dict[str, Any], code: bytes) -> None:
        for kernel in plan["kernels"]:
            require_host_runs(kernel["cpu"])
        self.plan, self.code = plan, code
        self._evaluate = Plan(plan).evaluate
        self._has_format_1 = "scratch" not in plan["kernels"][0]
        """Saved kernels of that format have no header and no scratch, and only IREE's threads can run them."""
        self._scratch_bytes = 0 if self._has_format_1 else max(kernel["scratch"] for kernel in plan["kernels"])
        self._idle: dict[tuple[int, int], list[_Context]] = {}

    def bind(self, layouts: Sequence[Layout | None], transposed: Collection[int] = ()) -> Callable[..., list[Any]]:
        call = self._evaluate(layouts)
        launches = _Launches(call, self.plan["kernels"], self._scratch_bytes)
        shapes = [view.layout.shape for launch in call.launches for view in launch.buffers]
        work = sum(map(math.prod, shapes)) * max((size for shape in shapes for size in shape), default=1)
        if all(workgroups <= 1 for workgroups, _ in launches.dispatches):
            work = 0
        offsets, workspace_bytes = call.lay_out_workspace(_numpy_type)

        def run(*arguments: Any) -> list[Any]:
            empty = _empty_array if isinstance(arguments[0], np.ndarray) else _empty_tensor
            thread_count = _thread_count(work)
            workspace = workspaces.take(workspace_bytes + thread_count * self._scratch_bytes)
            memories = [*arguments]
            for number, (type_, shape) in enumerate(call.allocations, call.first_allocation):
                memories.append(workspace[offsets[number] :] if number in offsets else empty(shape, type_))
            words = launches.filled(memories, workspace.ctypes.data + workspace_bytes)
            self._launch(thread_count, words.buffer_info()[0], launches.dispatches)
            workspaces.give_back(workspace)
            for result in transposed:
                memories[call.results[result]].transpose_(1, 2)
            return [memories[number] for number in call.results]

        return run

    def _launch(self, thread_count: int, address: int, dispatches: list[tuple[int, int]]) -> None:
        if self._has_format_1:
            calls = [(workgroups, address + offset + 8 * _HEADER_WORDS) for workgroups, offset in dispatches]
            return self._on_iree(thread_count, "launch", calls)
        if thread_count > 1 and not openmp.has_team_of(thread_count):
            calls = [(min(workgroups, thread_count), address + offset) for workgroups, offset in dispatches]
            return self._on_iree(thread_count, "call_work", calls)
        for workgroups, offset in dispatches:
            if workgroups > 1 and thread_count > 1:
                openmp.run(self._work, address + offset, thread_count)
            elif workgroups:
                self._work(address + offset)

    @cached_property
    def _work(self) -> Any:
        """That function, as ctypes calls it."""
        context, address = _Context(self.code, 1), ctypes.c_void_p()
        context.dispatch("find_work", [(1, ctypes.addressof(address))])
        work: Any = ctypes.cast(address, ctypes.CFUNCTYPE(None, ctypes.c_void_p))
        work.owner = context  # IREE unloads the code with it.
        return work

    def _on_iree(self, thread_count: int, function: str, calls: list[tuple[int, int]]) -> None:
        """A context serves one call at a time, and only in the process that made it."""
        idle = self._idle.setdefault((thread_count, os.getpid()), [])
        try:
            context = idle.pop()
        except IndexError:
            context = _Context(self.code, thread_count)
        context.dispatch(function, calls)
        idle.append(context)


def _thread_count(work: int) -> int:
    if work < _LEAST_WORK_FOR_OPENMP:
        return 1
    count = threads.thread_count()
    return count if work >= _LEAST_WORK_FOR_IREE or openmp.has_team_of(count) else 1


class _Context:
    def __init__(self, code: bytes, thread_count: int) -> None:
        instance, device = threads.host_device(thread_count)
        self._module = runtime.VmModule.copy_buffer(instance, code)
        self._context = runtime.VmContext(instance, [runtime.create_hal_module(instance, device), self._module])
        self._invoke = invoke_and_wait if thread_count > 1 else runtime.VmContext.invoke

    def dispatch(self, function: str, calls: list[tuple[int, int]]) -> None:
        """Each of `calls` is a number of IREE's workgroups, and an address for them. IREE releases the GIL."""
        arguments = runtime.VmVariantList(3 * len(calls))
        for workgroups, address in calls:
            high, low = divmod(address, 2**32)
            for number in (workgroups, low, high):
                arguments.push_int(number)
        self._invoke(self._context, self._module.lookup_function(function), arguments, runtime.VmVariantList(0))


class _Launches:
    """Of all of a call's kernels, as `attn_passes.backends.cpu.link` and `attn_passes.backends.arguments` say."""

    def __init__(self, call: Call, kernels: list[dict[str, Any]], scratch_bytes: int) -> None:
        self._words = array("q")
        self._starts: list[int] = []
        self._addresses: list[tuple[int, int]] = []
        self._scalars: list[tuple[int, int, Callable[[Any], int]]] = []
        self.dispatches = [(0, 0)] * len(kernels)
        """For each kernel, its number of workgroups and the offset of its launch."""
        for launch in call.launches:
            workgroups = launch.workgroups(kernels[launch.kernel])
            self.dispatches[launch.kernel] = workgroups, 8 * len(self._words)
            self._starts.append(len(self._words))
            header = [0, 0, launch.kernel, workgroups, 0, scratch_bytes]
            self._words.extend(header + [0] * (_HEADER_WORDS - len(header)))
            for view in launch.buffers:
                self._addresses.append((len(self._words), view.memory))
                self._words.append(0)
            for scalar in launch.scalars:
                if isinstance(scalar, Passed):
                    self._scalars.append((len(self._words), scalar.argument, _encoder(scalar.type)))
                self._words.append(0 if isinstance(scalar, Passed) else scalar)
            self._words.extend(launch.strides())

    def filled(self, memories: list[Any], scratch: int) -> "array[int]":
        words = self._words[:]
        for start in self._starts:
            words[start + _SCRATCH_WORD] = scratch
        for word, number in self._addresses:
            memory = memories[number]
            words[word] = memory.ctypes.data if isinstance(memory, np.ndarray) else memory.data_ptr()
        for word, number, encode in self._scalars:
            words[word] = encode(memories[number])
        return words


def _encoder(type_: str) -> Callable[[Any], int]:
    """From a Python number to a signed word that has its bits at the low end."""
    if type_.startswith("i"):
        return lambda number: (int(number) + 2**63) % 2**64 - 2**63
    convert = _numpy_type(type_).type
    return lambda number: int.from_bytes(convert(number).tobytes(), sys.byteorder, signed=True)


@cache
def _numpy_type(type_: str) -> np.dtype:
    return numpy_type("i64" if type_ == "index" else type_)


def _empty_array(shape: tuple[int, ...], type_: str) -> Any:
    return np.empty(shape, _numpy_type(type_))


def _empty_tensor(shape: tuple[int, ...], type_: str) -> Any:
    return sys.modules["torch"].empty(size=shape, dtype=_torch_type(type_), device="cpu")


@cache
def _torch_type(type_: str) -> Any:
    return getattr(sys.modules["torch"], _numpy_type(type_).name)
