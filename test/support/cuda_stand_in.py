"""A stand-in for the CUDA driver. It runs nothing, notes each launch, and holds calls to the documented limits."""

import ctypes
import itertools
import struct
import threading
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import torch
from cuda.bindings import driver

from attnc._frontend import specialise
from attnc._frontend.dispatch import Dispatcher
from attnc._runtime import launchers, machine
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.launch import cuda, cuda_device, cuda_kernel

OK = driver.CUresult.CUDA_SUCCESS
MULTIPROCESSORS = 132


class Launch(NamedTuple):
    device: int
    stream: int
    counter: int
    waits: bool


class Driver:
    """Makes attnc's calls on CPU tensors compile for Hopper, and launch as if the tensors were on `self.device`."""

    def __init__(self, monkeypatch):
        self.device, self.version, self.is_capturing = 0, 12080, False
        self.streams = {0: 0, 1: 0}
        """torch's current stream on each device."""
        self.launches, self.tensor_maps, self.owners = [], 0, {}
        self._handles, self._thread = itertools.count(2**20, 2**20), threading.local()
        self._zeros = ctypes.create_string_buffer(128)
        for name in dir(self):
            if name.startswith("cu"):
                monkeypatch.setattr(driver, name, getattr(self, name))
        monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", self.streams.get, raising=False)
        for module in (machine, launchers):
            monkeypatch.setattr(module, "target_of", lambda device: "sm_90")
        monkeypatch.setattr(specialise, "launcher_for", lambda job, _: self._launcher(job))
        monkeypatch.setattr(Dispatcher, "_bound", property(lambda _: {}, lambda *_: None), raising=False)
        monkeypatch.setattr(cuda, "device_at", cache(cuda_device.Device))
        monkeypatch.setattr(cuda_kernel, "_tensor_map", cuda_kernel._tensor_map.__wrapped__)

    def _launcher(self, job):
        launcher = launchers.direct_launcher(files_for(job), self.device)
        launcher.torch_device = torch.device("cpu", self.device)
        return launcher

    @property
    def contexts(self):
        """This thread's stack. A context is its device's number."""
        return vars(self._thread).setdefault("contexts", [])

    def _new_handle(self, *_):
        handle = next(self._handles)
        self.owners[handle] = self.contexts[-1]
        return OK, handle

    cuMemAlloc = cuStreamCreate = cuModuleLoadData = _new_handle

    def _require_own(self, address, *_):
        assert self.owners[address - address % 2**20] == self.contexts[-1]
        return (OK,)

    cuMemsetD8Async = cuStreamSynchronize = cuStreamDestroy = _require_own

    def _same(self, value):
        return OK, value

    cuInit = cuDeviceGet = cuDevicePrimaryCtxRetain = cuThreadExchangeStreamCaptureMode = _same

    def cuDriverGetVersion(self):
        return OK, self.version

    def cuCtxPushCurrent(self, context):
        return OK, self.contexts.append(context)

    def cuCtxPopCurrent(self):
        return OK, self.contexts.pop()

    def cuStreamIsCapturing(self, stream):
        return OK, self.is_capturing

    def cuModuleGetFunction(self, module, name):
        self._require_own(module)
        return self._new_handle()

    def cuFuncSetAttribute(self, function, attribute, shared_bytes):
        assert shared_bytes <= 227 * 1024
        return self._require_own(function)

    def cuOccupancyMaxActiveClusters(self, function, config):
        return OK, MULTIPROCESSORS // config.gridDimX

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
        for address in filter(None, (function, counter, origin)):
            self._require_own(address)
        self.launches.append(Launch(self.contexts[-1], int(config.hStream), counter, waits))
        return (OK,)
