"""Direct kernels, and their parameters for one stream and one set of shapes."""

import ctypes
import logging
import struct
import threading
from array import array
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from cuda.bindings import driver

from attnc._runtime import machine
from attnc._runtime.compiler.cubins import NoAssembler, cubin_for
from attnc._runtime.launch.cuda_context import Context, checked, driver_version, in_primary_context, relaxed_capture
from attnc._runtime.launch.gpu import strides_of, word_format
from attnc._runtime.launch.plan import ALIGNMENT, Launch, Passed

_TENSOR_MAP_BYTES = 128
_WORD_BYTES = 8
_MOST_CTAS = 2**31 - 1


@cache
def _library(ptx: str, device_index: int) -> Any:
    """A library serves every context. It is loaded for good, since a captured graph may outlive what launched it."""
    try:
        image = cubin_for(ptx, machine.chip_of(device_index), driver_version())
    except NoAssembler as reason:
        logging.getLogger("attnc").info("only the driver's own cache will keep this kernel's machine code: %s", reason)
        image = ptx.encode() + b"\0"
    return checked(driver.cuLibraryLoadData(image, [], [], 0, [], [], 0))


def compile_side_by_side(kernels: Iterable["Kernel"], device_index: int) -> None:
    """The driver takes about as long over a kernel's PTX as attnc took to make it."""
    listings = {kernel.ptx for kernel in kernels}
    if len(listings) < 2:
        return

    def load(ptx: str) -> None:
        with in_primary_context(device_index), relaxed_capture():
            _library(ptx, device_index)

    with ThreadPoolExecutor() as threads:
        list(threads.map(load, listings))


class Kernel:
    def __init__(self, details: dict[str, Any], ptx: str) -> None:
        self.details = details
        self.ptx = ptx
        self._loaded: dict[Context, tuple[Any, int]] = {}

    def loaded_in(self, context: Context) -> tuple[Any, int]:
        """What to launch, and the most CTAs that are worth launching in that context."""
        if context not in self._loaded:
            with relaxed_capture():
                library = _library(self.ptx, context.device_index)
                kernel = checked(driver.cuLibraryGetKernel(library, self.details["name"].encode()))
                shared = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                checked(driver.cuKernelSetAttribute(shared, self.details["shared_bytes"], kernel, context.device))
                function = checked(driver.cuKernelGetFunction(kernel))
                most_ctas = self._resident_ctas(function) if self.details["max_workgroups"] else _MOST_CTAS
            # Unlike `function`, the kernel itself may be launched on a stream of another context, as torch's are.
            self._loaded[context] = driver.CUfunction(int(kernel)), most_ctas
        return self._loaded[context]

    def _resident_ctas(self, function: Any) -> int:
        """Of a persistent kernel, on the SMs of the current context."""
        cluster = self.details["cluster"]
        config = self.config(cluster, [_cluster_attribute(cluster)])
        return cluster * checked(driver.cuOccupancyMaxActiveClusters(function, config))

    def tensor_maps(self, origin: int, launch: Launch, strides: list[tuple[int, ...]]) -> bytes:
        """`strides` has those of each buffer."""
        maps = b""
        for tensor_map in self.details.get("tensor_maps", ()):
            element_bytes = tensor_map["element_bytes"]
            steps = [strides[tensor_map["buffer"]][axis] * element_bytes for axis in tensor_map["row_axes"]]
            # Only a guarded map meets other steps, and its kernel then reads nothing through it.
            steps = [step if step >= 0 and step % ALIGNMENT == 0 else ALIGNMENT for step in steps]
            width, *sizes = tensor_map["sizes"]
            if width < 0:  # Dynamic.
                _, layout = launch.buffers[tensor_map["buffer"]]
                width = max(layout.shape[-1], 1)
            maps += _tensor_map(
                origin,
                element_bytes,
                (width, *sizes),
                (*steps, *tensor_map["address_strides"]),
                tuple(tensor_map["box"]),
            )
        return maps

    def config(self, ctas: int, attributes: list[Any]) -> Any:
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = ctas, 1, 1
        config.blockDimX, config.blockDimY, config.blockDimZ = self.details["workgroup_size"], 1, 1
        config.sharedMemBytes, config.attrs, config.numAttrs = self.details["shared_bytes"], attributes, len(attributes)
        return config


def _cluster_attribute(cluster: int) -> Any:
    attribute = driver.CUlaunchAttribute()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z = cluster, 1, 1
    return attribute


def _dependent_launch_attribute() -> Any:
    """Programmatic dependent launch: the kernel may start early, and waits for the one before it by itself."""
    attribute = driver.CUlaunchAttribute()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    attribute.value.programmaticStreamSerializationAllowed = 1
    return attribute


_DEPENDENT_LAUNCH = _dependent_launch_attribute()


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


class BoundLaunches:
    """A call's launches on one stream, each with its two parameter blocks. The words of all lie in one buffer."""

    def __init__(
        self, launches: Iterable[tuple[Kernel, Launch, int]], places: Mapping[int, int], context: Context, stream: int
    ) -> None:
        """With each launch comes the number of those just before it that it need not wait for."""
        origin, counters = context.origin(), context.counters_for(stream)
        words: list[int | Passed] = []
        parts = []
        for kernel, launch, beside in launches:
            details = kernel.details
            strides = [strides_of(layout) for _, layout in launch.buffers]
            maps = array("B", kernel.tensor_maps(origin, launch, strides) + bytes(_TENSOR_MAP_BYTES))
            function, most_ctas = kernel.loaded_in(context)
            ctas = min(launch.workgroups(details) * details["cluster"], most_ctas)
            config = kernel.config(ctas, [_DEPENDENT_LAUNCH] * details["starts_early"])
            config.hStream = stream
            parts.append((config, function, maps, len(words)))
            counter = counters[beside] if details["max_workgroups"] else 0
            addresses = [Passed(places[memory], "i64") for memory, _ in launch.buffers]
            words += (counter | (beside > 0), origin, *addresses, *launch.scalars, *chain(*strides))

        self._words = array("q", bytes(_WORD_BYTES * len(words)))
        self._write, self._pick, self._constants = _writer(words, self._words)
        self._memory, self._launches = [], []
        for config, function, maps, first_word in parts:
            blocks = array("Q", (_address_of(maps), _address_of(self._words) + _WORD_BYTES * first_word))
            self._memory += [maps, blocks]
            self._launches.append((config, function, _address_of(blocks)))
        self._lock = threading.Lock()

    def launch(self, listed: list[Any]) -> None:
        """`listed` is as for `Start`. The context must be current."""
        with self._lock:
            self._write(*self._pick(listed + self._constants))
            for config, function, parameters in self._launches:
                outcome = driver.cuLaunchKernelEx(config, function, parameters, 0)
                if outcome[0]:
                    checked(outcome)


def _writer(words: list[int | Passed], buffer: "array[int]") -> tuple[Callable[..., None], Any, list[bytes]]:
    """What packs the words, what picks its fields from a call's list and the constants after it, and those.

    Adjacent constants are one field.
    """
    formats, places = "<", []
    constants: list[bytes] = []
    run: Any
    for kind, run in groupby(words, type):
        if kind is Passed:
            for word in run:
                formats += word_format(word)
                places.append(word.argument)
        else:
            constants.insert(0, array("q", run).tobytes())
            formats += f"{len(constants[0])}s"
            places.append(-len(constants))
    return partial(struct.Struct(formats).pack_into, buffer, 0), itemgetter(*places), constants


def _address_of(words: "array[int]") -> int:
    return words.buffer_info()[0]
