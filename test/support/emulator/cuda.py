"""The stand-in for the CUDA driver, made to launch into the emulator."""

import ctypes
from types import SimpleNamespace

import numpy as np
from cuda.bindings import driver

from support.cuda_stand_in import OK, Driver
from support.emulator.copies import encode_tensor_map
from support.emulator.memory import host_bytes

_EARLY_START = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
_ELEMENT_BYTES = {"UINT8": 1, "UINT16": 2, "FLOAT16": 2, "BFLOAT16": 2, "UINT32": 4, "INT32": 4, "FLOAT32": 4}


class CudaDriver(Driver):
    def __init__(self, monkeypatch, gpu):
        super().__init__(monkeypatch)
        self._gpu, self._kernels = gpu, {}

    @staticmethod
    def code_object(text):
        return text

    def cuMemAlloc(self, size):
        status, address = super().cuMemAlloc(size)
        self._gpu.regions[address] = np.full(size, 255, np.uint8)
        return status, address

    def cuMemsetD8Async(self, address, value, size, stream):
        self._gpu.regions[address][:size] = value
        return super().cuMemsetD8Async(address, value, size, stream)

    def cuLibraryLoadData(self, image, *options):
        status, library = super().cuLibraryLoadData(image, *options)
        self._kernels[library] = self._gpu.load(image.rstrip(b"\0").decode())
        return status, library

    def cuLibraryGetKernel(self, library, name):
        status, function = super().cuLibraryGetKernel(library, name)
        self._kernels[function] = self._kernels[library]
        return status, function

    def cuOccupancyMaxActiveClusters(self, function, config):
        return OK, max(self._gpu.resident_workgroups // config.gridDimX, 1)

    def cuTensorMapEncodeTiled(self, element, rank, address, sizes, strides, box, steps, interleave, swizzle, l2, fill):
        super().cuTensorMapEncodeTiled(
            element, rank, address, sizes, strides, box, steps, interleave, swizzle, l2, fill
        )
        assert all(int(step) == 1 for step in steps) and interleave == fill == 0
        element_bytes = _ELEMENT_BYTES[element.name.rpartition("_")[2]]
        axes = (list(map(int, numbers)) for numbers in (sizes, strides, box))
        encoded = encode_tensor_map(int(address), element_bytes, *axes, swizzle_width=16 << swizzle)
        return OK, SimpleNamespace(encoded=encoded, getPtr=lambda: encoded.ctypes.data)

    def cuLaunchKernelEx(self, config, function, parameters, extra):
        status = super().cuLaunchKernelEx(config, function, parameters, extra)
        kernel = self._kernels[int(function)]
        assert config.sharedMemBytes >= kernel.shared_bytes
        addresses = (ctypes.c_void_p * len(kernel.parameters)).from_address(parameters)
        blocks = {at: host_bytes(at, size).copy() for at, size in zip(addresses, kernel.parameter_bytes, strict=True)}
        starts_early = self.launches[-1].waits and any(attribute.id == _EARLY_START for attribute in config.attrs)
        self._gpu.launch(kernel, config.gridDimX, config.blockDimX, list(blocks), blocks, starts_early)
        return status
