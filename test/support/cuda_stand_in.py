"""A stand-in for the CUDA driver. It runs nothing, notes each launch, and holds calls to the documented limits."""

import ctypes
import itertools
import struct
import threading
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import torch
from cuda.bindings import driver

from attnc._frontend import specialise
from attnc._frontend.bound_calls import BoundCalls
from attnc._frontend.dispatch import Dispatcher
from attnc._runtime import launchers, machine
from attnc._runtime.compiler import cubins
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.launch import cuda, cuda_context, cuda_kernel

OK = driver.CUresult.CUDA_SUCCESS
SMS = 132


@dataclass
class Context:
    device: int
    sms: int = SMS
    address: int = field(default_factory=itertools.count(1).__next__)
    id: int = field(default_factory=itertools.count(1).__next__)

    def __int__(self):
        return self.address


class Launch(NamedTuple):
    context: Context
    ctas: int
    stream: int
    counter: int
    waits: bool


def bind_every_call(monkeypatch):
    """Dispatchers neither recall nor remember. One that is made meanwhile works as usual afterwards."""
    forgetful = property(lambda _: BoundCalls(), lambda dispatcher, bound: vars(dispatcher).update(_bound=bound))
    monkeypatch.setattr(Dispatcher, "_bound", forgetful, raising=False)


class Driver:
    """Makes attnc's calls on CPU tensors compile for Hopper, and launch as if the tensors were on `self.device`."""

    def __init__(self, monkeypatch):
        self.device, self.version, self.is_capturing = 0, 12080, False
        self.streams = {0: 0, 1: 0}
        """torch's current stream on each device."""
        self.primary = [Context(0), Context(1)]
        self.shared_bytes = {}
        """What each kernel may have on each device."""
        self.launches, self.tensor_maps, self.owners = [], 0, {}
        self._handles, self._thread = itertools.count(2**20, 2**20), threading.local()
        self._zeros = ctypes.create_string_buffer(128)
        for name in dir(self):
            if name.startswith("cu"):
                monkeypatch.setattr(driver, name, getattr(self, name))
        monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", self.streams.get, raising=False)
        monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: None, raising=False)  # CPU tensors are on none.
        for module in (machine, launchers):
            monkeypatch.setattr(module, "target_of", lambda device: "sm_90")
        launcher_on = cache(self._launcher)
        monkeypatch.setattr(specialise, "launcher_for", lambda job, _: launcher_on(job, self.device))
        bind_every_call(monkeypatch)
        monkeypatch.setattr(cuda_context, "_contexts", {})
        for module, name in [(cuda_context, "_primary_context"), (cuda_kernel, "_library")]:
            monkeypatch.setattr(module, name, cache(getattr(module, name).__wrapped__))
        monkeypatch.setattr(machine, "chip_of", lambda device: "sm_90")
        monkeypatch.setattr(cubins, "LIBRARY", "no assembler")
        monkeypatch.setattr(cuda, "compile_side_by_side", lambda *_: None)  # The emulator loads one at a time.
        monkeypatch.setattr(cuda_kernel, "_tensor_map", cuda_kernel._tensor_map.__wrapped__)

    def _launcher(self, job, device):
        launcher = launchers.direct_launcher(files_for(job), device)
        launcher.torch_device = torch.device("cpu", device)
        return launcher

    @property
    def contexts(self):
        """This thread's stack."""
        return vars(self._thread).setdefault("contexts", [])

    def _new_handle(self, *_):
        assert self.is_capture_relaxed() or not self.is_capturing
        handle = next(self._handles)
        self.owners[handle] = self.contexts[-1]
        return OK, handle

    cuMemAlloc = cuStreamCreate = cuKernelGetFunction = _new_handle

    def _require_own(self, address, *_):
        assert self.owners[address - address % 2**20] == self.contexts[-1]
        return (OK,)

    cuMemsetD8Async = cuStreamSynchronize = cuStreamDestroy = _require_own

    def _same(self, value):
        return OK, value

    cuInit = cuDeviceGet = _same

    def cuThreadExchangeStreamCaptureMode(self, mode):
        assert self.contexts
        before = getattr(self._thread, "capture_mode", driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
        self._thread.capture_mode = mode
        return OK, before

    def is_capture_relaxed(self):
        return getattr(self._thread, "capture_mode", None) == driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED

    def cuDevicePrimaryCtxRetain(self, device):
        return OK, self.primary[device]

    def cuCtxGetCurrent(self):
        return OK, self.contexts[-1] if self.contexts else driver.CUcontext(0)

    def cuCtxGetId(self, context):
        return (OK, self.contexts[-1].id) if self.contexts else (driver.CUresult.CUDA_ERROR_INVALID_CONTEXT, None)

    def cuCtxGetDevice(self):
        return OK, self.contexts[-1].device

    def cuDriverGetVersion(self):
        return OK, self.version

    def cuCtxPushCurrent(self, context):
        return OK, self.contexts.append(context)

    def cuCtxPopCurrent(self):
        return OK, self.contexts.pop()

    def cuStreamIsCapturing(self, stream):
        return OK, self.is_capturing

    def cuLibraryLoadData(self, *_):
        return OK, next(self._handles)

    cuLibraryGetKernel = cuLibraryLoadData

    def cuKernelSetAttribute(self, attribute, shared_bytes, kernel, device):
        assert shared_bytes <= 227 * 1024
        self.shared_bytes[kernel, device] = shared_bytes
        return (OK,)

    def cuOccupancyMaxActiveClusters(self, function, config):
        self._require_own(function)
        return OK, self.contexts[-1].sms // config.gridDimX

    def cuTensorMapEncodeTiled(self, element, rank, address, sizes, strides, box, *_):
        sizes, strides, box = ([int(it) for it in numbers] for numbers in (sizes, strides, box))
        self._require_own(address)
        assert rank == len(sizes) == len(box) == len(strides) + 1 <= 5
        assert all(0 < it <= 2**32 for it in sizes) and all(0 < it <= 256 for it in box)
        assert all(it % 16 == 0 and 0 <= it < 2**40 for it in strides)
        assert box[0] * (element + 1) in range(16, 129, 16)
        self.tensor_maps += 1
        return OK, SimpleNamespace(getPtr=lambda: ctypes.addressof(self._zeros))

    def cuLaunchKernelEx(self, config, function, parameters, extra):
        assert 0 < config.gridDimX < 2**31 and 0 < config.blockDimX <= 1024
        words = (ctypes.c_void_p * 2).from_address(parameters)[1]
        counter, origin = struct.unpack("<2Q", ctypes.string_at(words, 16))
        counter, waits = counter & -2, counter % 2 == 0
        context = self.contexts[-1]
        assert config.sharedMemBytes <= self.shared_bytes[int(function), context.device]
        for address in filter(None, (counter, origin)):
            self._require_own(address)
        self.launches.append(Launch(context, config.gridDimX, int(config.hStream), counter, waits))
        return (OK,)
