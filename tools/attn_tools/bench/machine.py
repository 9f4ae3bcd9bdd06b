"""What the benchmark needs of a device, and the CPU's way of giving it."""

import platform
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from attn_tools.bench.workloads import NUMPY_TYPES
from attnc._runtime.timing import Sampler, cpu_sampler


class Limits(NamedTuple):
    """For each second."""

    flops: float
    bytes: float


class Machine(Protocol):
    name: str

    def normal(self, shape: tuple[int, ...], dtype: str, seed: int) -> Any: ...
    def from_numpy(self, array: NDArray[Any]) -> Any: ...
    def contiguous(self, array: Any) -> Any: ...
    def is_usable(self) -> bool: ...
    def sampler(self, call: Callable[[], Any]) -> Sampler: ...
    def host_seconds(self, call: Callable[[], Any]) -> float | None: ...
    def limits(self) -> Limits: ...


class Cpu:
    """Holds NumPy arrays, so that it needs no torch."""

    name = f"{platform.machine()} CPU"

    def normal(self, shape: tuple[int, ...], dtype: str, seed: int) -> Any:
        return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(NUMPY_TYPES[dtype])

    def from_numpy(self, array: NDArray[Any]) -> Any:
        return array

    def contiguous(self, array: Any) -> Any:
        return np.ascontiguousarray(array)

    def is_usable(self) -> bool:
        return True

    def sampler(self, call: Callable[[], Any]) -> Sampler:
        return cpu_sampler(call)

    def host_seconds(self, call: Callable[[], Any]) -> float | None:
        return None

    def limits(self) -> Limits:
        size = 1536
        square, tall = np.ones((size, size), np.float32), np.ones((2**16, size), np.float32)
        matmul, stream = (min(self.sampler(call)(5)) for call in (lambda: square @ square, lambda: tall @ square[0]))
        return Limits(2 * size**3 / matmul, tall.nbytes / stream)


def has_cuda() -> bool:
    if not find_spec("torch"):
        return False
    import torch

    return bool(torch.cuda.is_available())


def machine_for(device: str) -> Machine:
    if device == "cpu":
        return Cpu()
    if not has_cuda():
        raise ValueError("--device: got cuda, but torch is not installed or sees no GPU")
    from attn_tools.bench.cuda import Cuda

    return Cuda()
