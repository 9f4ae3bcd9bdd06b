"""What the benchmark needs of a CUDA GPU."""

from collections.abc import Callable
from statistics import median
from typing import Any

import torch
from numpy.typing import NDArray

from attn_tools.bench.machine import Limits
from attnc._runtime.timing import seconds_of
from attnc._runtime.timing.cuda import GraphTimer

TORCH_TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


class Cuda(GraphTimer):
    def __init__(self) -> None:
        super().__init__()
        self.name: str = torch.cuda.get_device_name()

    def normal(self, shape: tuple[int, ...], dtype: str, seed: int) -> Any:
        generator = torch.Generator("cuda").manual_seed(seed)
        drawn = torch.randn(shape, dtype=TORCH_TYPES.get(dtype, torch.bfloat16), device="cuda", generator=generator)
        return drawn.to(torch.float8_e4m3fn) if dtype == "fp8" else drawn

    def from_numpy(self, array: NDArray[Any]) -> Any:
        return torch.from_numpy(array).cuda()

    def contiguous(self, array: Any) -> Any:
        return array.contiguous()

    def is_usable(self) -> bool:
        """A kernel's fault or a capture that broke off can make all later work of the process fail."""
        try:
            self.sampler(lambda: torch.ones(1, device="cuda"))(1)
        except Exception:
            return False
        return True

    def host_seconds(self, call: Callable[[], Any]) -> float | None:
        seconds = [seconds_of(call) for _ in range(21)]
        torch.cuda.synchronize()
        return median(seconds)

    def limits(self) -> Limits:
        size = 8192
        square = self.normal((size, size), "bf16", 0)
        source, copy = (torch.ones(2**28, device="cuda") for _ in range(2))
        # Negating streams memory through a kernel; a plain copy may go to a copy engine.
        calls = (lambda: square @ square, lambda: torch.neg(source, out=copy))
        matmul, stream = (min(self.sampler(call)(10)) for call in calls)
        return Limits(2 * size**3 / matmul, 2 * source.nbytes / stream)
