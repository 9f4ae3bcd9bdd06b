"""Machine code from the NVIDIA driver's assembler, and its place in the disk cache."""

import ctypes
from types import SimpleNamespace

import pytest

import attnc
from attnc._runtime.compiler import cubins
from support.api_helpers import python

PTX = ".version 8.7\n.target sm_80\n.address_size 64\n.visible .entry kernel() { ret; }\n"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTNC_CACHE_DIR", str(tmp_path))


@pytest.fixture
def chips(monkeypatch):
    """Those that a stand-in for the assembler was run for."""
    seen = []
    monkeypatch.setattr(cubins, "_assembler", lambda version: None)
    monkeypatch.setattr(cubins, "_assembled", lambda _, ptx, chip: seen.append(chip) or bytes([len(seen)]))
    return seen


def test_a_cubin_is_made_once_for_each_kernel_chip_and_driver(chips):
    cases = [(PTX, "sm_80", (13, 0)), (PTX + " ", "sm_80", (13, 0)), (PTX, "sm_89", (13, 0)), (PTX, "sm_80", (13, 1))]
    assert [cubins.cubin_for(*case)[0] for case in cases * 2] == [1, 2, 3, 4] * 2


def test_only_a_kernel_with_its_chips_own_instructions_is_assembled_for_those(chips):
    for ptx in (PTX, PTX.replace("sm_80", "sm_90a")):
        cubins.cubin_for(ptx, "sm_90", (13, 0))
    assert chips == ["sm_90", "sm_90a"]


def test_the_assembler_of_another_driver_is_not_used(monkeypatch):
    def tell_version(major, minor):
        major._obj.value, minor._obj.value = 12, 9

    monkeypatch.setattr(cubins, "CDLL", lambda name: SimpleNamespace(nvPTXCompilerGetVersion=tell_version))
    with pytest.raises(cubins.NoAssembler, match=r"is for CUDA 12\.9"):
        cubins.cubin_for(PTX, "sm_80", (13, 0))


def test_the_real_assembler_gives_an_elf_or_its_complaint():
    major, minor = ctypes.c_uint(), ctypes.c_uint()
    try:
        ctypes.CDLL(cubins.LIBRARY).nvPTXCompilerGetVersion(ctypes.byref(major), ctypes.byref(minor))
    except OSError:
        pytest.skip("needs NVIDIA's driver")
    version = major.value, minor.value
    cubins.warm_up(version)
    assert cubins.cubin_for(PTX, "sm_90", version).startswith(b"\x7fELF")
    with pytest.raises(attnc.CompileError, match="nonsense"):
        cubins.cubin_for(PTX.replace("ret;", "nonsense;"), "sm_90", version)


@pytest.mark.gpu
def test_a_second_process_assembles_nothing():
    code = """if True:
        import torch, attnc
        ones = torch.ones(1, 1, 300, 64, dtype=torch.float16, device="cuda")
        assert torch.allclose(attnc.attention(ones, ones, ones), ones)
        print("ptxjitcompiler" in open("/proc/self/maps").read())
    """
    assert [python(code, CUDA_CACHE_DISABLE="1") for _ in range(2)] == ["True", "False"]
