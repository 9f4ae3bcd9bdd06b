"""Launches direct kernels on the CPU. IREE supplies the threads, and sees only the address of their arguments."""

import math
import os
import sys
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from iree import runtime

from attn_passes.targets.cpus import require_host_runs
from attnc._frontend.arrays import numpy_type
from attnc._runtime.launch import threads, workspaces
from attnc._runtime.launch.plan import Call, Layout, Passed, Plan
from attnc._runtime.launch.waiting import invoke_and_wait

INLINE_WORK = 2**23
"""Elements times the longest axis. A call with less runs on the caller's thread, since others wake too slowly."""


class CpuLauncher:
    def __init__(self, plan: dict[str, Any], code: bytes) -> None:
        for kernel in plan["kernels"]:
            require_host_runs(kernel["cpu"])
        self.plan, self.code = plan, code
        self._evaluate = Plan(plan).evaluate
        self._idle: dict[tuple[int, int], list[_Context]] = {}

    def bind(self, layouts: Sequence[Layout | None]) -> Callable[..., list[Any]]:
        call = self._evaluate(layouts)
        block = _ArgumentBlock(call, self.plan["kernels"])
        shapes = [view.layout.shape for launch in call.launches for view in launch.buffers]
        work = sum(map(math.prod, shapes)) * max((size for shape in shapes for size in shape), default=1)
        is_small = work < INLINE_WORK
        offsets, workspace_bytes = call.lay_out_workspace(_numpy_type)

        def run(*arguments: Any) -> list[Any]:
            empty = _empty_array if isinstance(arguments[0], np.ndarray) else _empty_tensor
            workspace = workspaces.take(workspace_bytes)
            memories = [*arguments]
            for number, (type_, shape) in enumerate(call.allocations, call.first_allocation):
                memories.append(workspace[offsets[number] :] if number in offsets else empty(shape, type_))
            if call.launches:
                words = block.filled(memories)
                self._launch(1 if is_small else threads.thread_count(), words.buffer_info()[0], block.dispatches)
            workspaces.give_back(workspace)
            return [memories[number] for number in call.results]

        return run

    def _launch(self, thread_count: int, address: int, dispatches: list[tuple[int, int]]) -> None:
        """A context serves one call at a time, and only in the process that made it."""
        idle = self._idle.setdefault((thread_count, os.getpid()), [])
        try:
            context = idle.pop()
        except IndexError:
            context = _Context(self.code, thread_count)
        context.launch(address, dispatches)
        idle.append(context)


class _Context:
    def __init__(self, code: bytes, thread_count: int) -> None:
        instance, device = threads.host_device(thread_count)
        module = runtime.VmModule.copy_buffer(instance, code)
        self._context = runtime.VmContext(instance, [runtime.create_hal_module(instance, device), module])
        self._function = module.lookup_function("launch")
        self._invoke = invoke_and_wait if thread_count > 1 else runtime.VmContext.invoke

    def launch(self, address: int, dispatches: list[tuple[int, int]]) -> None:
        """IREE releases the GIL meanwhile."""
        arguments = runtime.VmVariantList(3 * len(dispatches))
        for workgroups, offset in dispatches:
            high, low = divmod(address + offset, 2**32)
            for number in (workgroups, low, high):
                arguments.push_int(number)
        self._invoke(self._context, self._function, arguments, runtime.VmVariantList(0))


class _ArgumentBlock:
    """The arguments of all of a call's kernels, as `attn_passes.backends.arguments` lays them out."""

    def __init__(self, call: Call, kernels: list[dict[str, Any]]) -> None:
        self._words = array("q")
        self._addresses: list[tuple[int, int]] = []
        self._scalars: list[tuple[int, int, Callable[[Any], int]]] = []
        self.dispatches = [(0, 0)] * len(kernels)
        """For each kernel, its number of workgroups and the offset of its arguments."""
        for launch in call.launches:
            self.dispatches[launch.kernel] = launch.workgroups(kernels[launch.kernel]), 8 * len(self._words)
            for view in launch.buffers:
                self._addresses.append((len(self._words), view.memory))
                self._words.append(0)
            for scalar in launch.scalars:
                if isinstance(scalar, Passed):
                    self._scalars.append((len(self._words), scalar.argument, _encoder(scalar.type)))
                self._words.append(0 if isinstance(scalar, Passed) else scalar)
            self._words.extend(launch.strides())

    def filled(self, memories: list[Any]) -> "array[int]":
        words = self._words[:]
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
    return sys.modules["torch"].empty(shape, dtype=_torch_type(type_), device="cpu")


@cache
def _torch_type(type_: str) -> Any:
    return getattr(sys.modules["torch"], _numpy_type(type_).name)
