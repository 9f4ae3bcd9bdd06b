"""One direct kernel on a device, and its parameters for one set of shapes."""

import ctypes
import struct
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from cuda.bindings import driver

from attnc._runtime.launch.cuda_device import Device, checked
from attnc._runtime.launch.gpu import scalar_formats, strides_of
from attnc._runtime.launch.plan import Launch, Passed

_TENSOR_MAP_BYTES = 128


@cache
def _module(device: Device, ptx: str) -> Any:
    """Loaded once and for good, since a captured graph may outlive whatever launched it."""
    return checked(driver.cuModuleLoadData(ptx.encode() + b"\0"))


class Kernel:
    def __init__(self, details: dict[str, Any], ptx: str, device: Device) -> None:
        self.details, self.device = details, device
        self.resident = 2**31 - 1
        """The most workgroups that are worth launching."""
        with device.setting_up():
            self.function = checked(driver.cuModuleGetFunction(_module(device, ptx), details["name"].encode()))
            shared = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            checked(driver.cuFuncSetAttribute(self.function, shared, details["shared_bytes"]))
            if details["max_workgroups"]:
                cluster = details["cluster"]
                config = self.config(cluster, [_cluster_attribute(cluster)])
                self.resident = cluster * checked(driver.cuOccupancyMaxActiveClusters(self.function, config))

    def config(self, workgroups: int, attributes: list[Any]) -> Any:
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = workgroups, 1, 1
        config.blockDimX, config.blockDimY, config.blockDimZ = self.details["workgroup_size"], 1, 1
        config.sharedMemBytes, config.attrs, config.numAttrs = self.details["shared_bytes"], attributes, len(attributes)
        return config


def _cluster_attribute(cluster: int) -> Any:
    attribute = driver.CUlaunchAttribute()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z = cluster, 1, 1
    return attribute


def _early_start_attribute() -> Any:
    """The kernel may start while the one before it ends; it waits for that one itself."""
    attribute = driver.CUlaunchAttribute()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    attribute.value.programmaticStreamSerializationAllowed = 1
    return attribute


_EARLY_START = _early_start_attribute()


@lru_cache(maxsize=1024)
def _tensor_map(
    origin: int, element_bytes: int, sizes: tuple[int, ...], strides: tuple[int, ...], box: tuple[int, ...]
) -> bytes:
    """Maps start at one origin (see `attn_passes.backends.gpu.sm90.tma`), so they do not change with the tensor."""
    encoded = driver.cuTensorMapEncodeTiled(
        driver.CUtensorMapDataType(element_bytes - 1),
        len(sizes),
        origin,
        list(map(driver.cuuint64_t, sizes)),
        list(map(driver.cuuint64_t, strides)),
        list(map(driver.cuuint32_t, box)),
        [driver.cuuint32_t(1)] * len(sizes),
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    return ctypes.string_at(checked(encoded).getPtr(), _TENSOR_MAP_BYTES)


class BoundKernel:
    """Holds the two parameter blocks. A launch fills in only the addresses and the scalar arguments."""

    def __init__(self, kernel: Kernel, launch: Launch, beside: int) -> None:
        """`beside` counts the launches just before it that it need not wait for."""
        details, self._function, self._beside = kernel.details, kernel.function, beside
        self.device, self.has_counter = kernel.device, bool(details["max_workgroups"])
        self._memories = [buffer.memory for buffer in launch.buffers]
        strides = [strides_of(buffer.layout) for buffer in launch.buffers]
        maps = b""
        for it in details.get("tensor_maps", ()):
            steps = [strides[it["buffer"]][axis] * it["element_bytes"] for axis in it["row_axes"]]
            maps += _tensor_map(
                self.device.origin,
                it["element_bytes"],
                tuple(it["sizes"]),
                (*steps, *it["address_strides"]),
                tuple(it["box"]),
            )

        self._scalars: list[Any] = list(launch.scalars)
        self._passed = [(place, it.argument) for place, it in enumerate(launch.scalars) if isinstance(it, Passed)]
        self._head = struct.Struct(f"<{2 + len(self._memories)}Q{scalar_formats(launch)}")
        flat = [stride for buffer in strides for stride in buffer]
        self._words = ctypes.create_string_buffer(bytes(self._head.size) + struct.pack(f"<{len(flat)}q", *flat))
        self._maps = ctypes.create_string_buffer(maps, len(maps) + _TENSOR_MAP_BYTES)
        self._blocks = (ctypes.c_void_p * 2)(ctypes.addressof(self._maps), ctypes.addressof(self._words))
        self._parameters = ctypes.addressof(self._blocks)

        workgroups = -(-self._scalars[0] // details["items_per_workgroup"]) * details["cluster"]
        attributes = [_EARLY_START] * details["starts_early"]
        self._config, self._stream = kernel.config(min(workgroups, kernel.resident), attributes), 0
        self._lock = threading.Lock()

    def launch(self, stream: int, addresses: Sequence[int], arguments: Sequence[Any]) -> None:
        """`addresses` are those of all the call's memories. The device's context must be current."""
        device, own = self.device, map(addresses.__getitem__, self._memories)
        counter = device.counter_for(stream, self._beside) if self.has_counter else 0
        with self._lock:
            for place, argument in self._passed:
                self._scalars[place] = arguments[argument]
            self._head.pack_into(self._words, 0, counter | (self._beside > 0), device.origin, *own, *self._scalars)
            if stream != self._stream:
                self._config.hStream = self._stream = stream
            checked(driver.cuLaunchKernelEx(self._config, self._function, self._parameters, 0))
