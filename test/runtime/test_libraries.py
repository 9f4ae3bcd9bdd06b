"""What attnc assumes of the CUDA driver and of DLPack, as far as that shows without a GPU."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Barrier

import numpy as np
import pytest
from cuda.bindings import driver

import attnc
from attnc import reference
from attnc._runtime.launch.cuda_device import CudaError, Device
from support.api_helpers import assert_close, inputs

SUCCESS = driver.CUresult.CUDA_SUCCESS


def test_an_old_driver_is_named(monkeypatch):
    monkeypatch.setattr(driver, "cuDriverGetVersion", lambda: (SUCCESS, 12040))
    with pytest.raises(CudaError, match=r"supports CUDA 12\.4, but attnc needs CUDA 12\.8"):
        Device(0)


def test_the_per_thread_stream_has_a_counter_in_each_thread(monkeypatch):
    monkeypatch.setattr(driver, "cuStreamIsCapturing", lambda stream: (SUCCESS, False))
    device, both = Device.__new__(Device), Barrier(2)
    device._counter_of_stream, device._new_counter = {}, count(1).__next__

    def counter(_):
        both.wait()
        return device.counter_for(driver.CU_STREAM_PER_THREAD, 0)

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(counter, range(2))) == [1, 2]


class Exported:
    """An array of another library. NumPy cannot take one that says it holds bf16, so that goes through torch."""

    def __init__(self, array, dtype):
        self.array, self.dtype, self.strides = array, dtype, array.strides
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def copy(self):
        return Exported(self.array.copy(), self.dtype)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"], ids=["by-numpy", "by-torch"])
def test_a_negative_stride_through_dlpack(dtype):
    q, k, v = inputs()
    flipped = np.flip(k, 2)
    assert_close(attnc.attention(q, Exported(flipped, dtype), v), reference.attention(q, flipped, v).out)
