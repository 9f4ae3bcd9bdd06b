"""Each test breaks the generated code of Hopper's kernels in one way, and the emulator must say so."""

import re

import pytest
import torch

import attnc
from attnc import Schedule
from support.emulator.device import Device
from support.gradient_checks import check_gradients
from support.numerics import assert_matches, paged, qkv

WRONG_NUMBERS = "not close|Not equal to tolerance"


@pytest.fixture
def gpu(monkeypatch):
    return Device(monkeypatch, "sm_90")


def replacing(pattern, replacement):
    return lambda text: re.sub(pattern, replacement, text)


def without(instruction):
    return replacing(rf"(@!?\S+ )?\b{instruction}[^;]*;", "")


def without_waits_before(instruction):
    """The last wait for an mbarrier ahead of each such instruction passes at once."""

    def edit(text):
        parts = re.split(r"(mbarrier\.try_wait\S* (\S+),[^;]*;)", text)
        for place in range(1, len(parts), 3):
            wait, flag, following = parts[place : place + 3]
            parts[place : place + 2] = f"setp.eq.u32 {flag}, 0, 0;" if re.search(instruction, following) else wait, ""
        return "".join(parts)

    return edit


def with_descriptors_changed(operation, bits):
    """Those of each wgmma's B."""
    wgmma = r"(wgmma\.mma_async\S* \{[^}]*\}, (?:\{[^}]*\}|\S+), )([^,]+)"
    return replacing(wgmma, rf".reg .b64 changed; {operation}.b64 changed, \2, {bits}; \1changed")


def with_longer_waits_for_wgmma(text):
    return re.sub(r"(wgmma\.wait_group\S* )(\d)", lambda found: f"{found[1]}{int(found[2]) + 1}", text)


SWIZZLE_OF_64_BYTES = with_descriptors_changed("xor", 3 << 62)


def inputs():
    return qkv("cpu", torch.float16, 256, 400, batch=1, heads=1, group=2)


def forward(**schedule):
    q, k, v = inputs()
    schedule = Schedule(**{"block_m": 128, "block_n": 64, "stages": 2} | schedule)
    assert_matches(attnc.attention(q, k, v, schedule=schedule), q, k, v)


def in_a_cluster():
    forward(cluster=2, block_m=256)


def in_f32():
    """The producer's threads convert and swizzle the tiles."""
    q, k, v = qkv("cpu", torch.float32, 64, 64, batch=1, heads=1)
    assert_matches(attnc.attention(q, k, v), q, k, v)


def from_pages():
    """The producer's threads copy the tiles by cp.async."""
    q, k, v = qkv("cpu", torch.float16, 1, 300, batch=1, heads=1, group=4)
    assert_matches(attnc.paged_attention(q, *paged(k, v, [300], 1)), q, k, v)


FORWARD = {
    "no wait_group": (forward, without(r"wgmma\.wait_group"), "accumulator is touched before a wgmma.wait_group"),
    "no wait for a tile": (forward, without_waits_before("wgmma.mma_async"), "before the wait for its TMA|a race"),
    "another swizzle": (forward, SWIZZLE_OF_64_BYTES, "another swizzle"),
    "another swizzle than threads wrote": (in_f32, SWIZZLE_OF_64_BYTES, WRONG_NUMBERS),
    "no wait for pages": (from_pages, without(r"cp\.async\.mbarrier\.arrive"), "a deadlock"),
    "no proxy fence": (from_pages, without(r"fence\.proxy\.async"), "no fence.proxy.async"),
    "no wgmma.fence": (forward, without(r"wgmma\.fence"), "no wgmma.fence"),
    "no barrier after init": (forward, without(r"bar(rier)?\.sync 0"), "before mbarrier.init"),
    "no registers given up": (forward, without(r"setmaxnreg\.dec"), "a deadlock"),
    "no wait for the kernel before": (forward, without(r"griddepcontrol\.wait"), "before griddepcontrol.wait"),
    "a cluster leaves early": (in_a_cluster, replacing(r"(?s)(.*)barrier\.cluster\.wait[^;]*;", r"\1"), "may exit"),
}
BACKWARD = {
    "no wait for a free stage": (without_waits_before(r"cp\.async\.bulk\.tensor"), "a race|before the wait"),
    "no wait for LSE and delta": (without_waits_before(r"ld\.shared\S*\.f32"), "a race"),
    "a wait_group leaves one more running": (with_longer_waits_for_wgmma, "accumulator is touched|a race"),
    "ping-pong is not passed on": (without(r"bar(rier)?\.arrive"), "a deadlock"),
    "too many bytes expected": (replacing(r"(expect_tx[^;]*, )[^;]+;", r"\g<1>1000000;"), "a deadlock"),
    "another swizzle": (SWIZZLE_OF_64_BYTES, "another swizzle"),
    "a product is not accumulated": (
        replacing(r"(wgmma\.mma_async\S* \{[^}]*\}, \{[^}]*\}, \S+, )\w+", r"\g<1>0"),
        WRONG_NUMBERS,
    ),
}


@pytest.mark.parametrize("run", [forward, in_a_cluster, in_f32, from_pages])
def test_the_unbroken_kernels_pass(gpu, run):
    run()


@pytest.mark.parametrize(("run", "edit", "message"), FORWARD.values(), ids=FORWARD)
def test_a_broken_forward_pass(gpu, run, edit, message):
    gpu.edit = edit
    with pytest.raises(AssertionError, match=message):
        run()


@pytest.mark.parametrize(("edit", "message"), BACKWARD.values(), ids=BACKWARD)
def test_a_broken_backward_pass(gpu, edit, message):
    tensors = qkv("cpu", torch.float16, 200, 200, batch=1, heads=1, group=2)
    schedule = Schedule(dq=Schedule(stages=2), dkv=Schedule(stages=2))
    # This loads the forward kernel, which so stays whole.
    attnc.attention(*(tensor.requires_grad_() for tensor in tensors), schedule=schedule)
    gpu.edit = edit
    with pytest.raises(AssertionError, match=message):
        check_gradients(*tensors, schedule=schedule)
