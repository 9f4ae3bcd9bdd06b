"""A call that differs from an earlier one only in its number of keys skips most checks, and must lose none."""

import pytest
import torch

import attnc
from attnc import reference
from attnc._frontend import specialise
from attnc._frontend.calls import DISPATCHERS


@pytest.fixture
def full_checks(monkeypatch):
    """The number of keys in each call that was checked in full."""
    lengths, variant_for = [], specialise.variant_for
    monkeypatch.setattr(specialise, "_outlined", {})
    DISPATCHERS["dense"].forget()

    def counted(kind, values):
        lengths.append(values["k"].shape[2])
        return variant_for(kind, values)

    monkeypatch.setattr(specialise, "variant_for", counted)
    return lengths


def step(device, keys, room=0):
    """A decoding step's arguments. With `room`, K, V and the mask are the starts of longer ones."""
    k, v = torch.randn(2, 3, 2, keys + room, 16, device=device).half()[..., :keys, :]
    mask = (torch.rand(3, 1, 1, keys + room, device=device) < 0.8)[..., :keys]
    return {"q": torch.randn(3, 4, 1, 16, device=device).half(), "k": k, "v": v, "mask": mask}


def assert_right(arguments):
    expected = torch.from_numpy(reference.attention(**{name: tensor.cpu() for name, tensor in arguments.items()}).out)
    torch.testing.assert_close(attnc.attention(**arguments).double().cpu(), expected, atol=3e-3, rtol=0)


def test_each_step_has_its_own_length_and_strides(device, full_checks):
    for keys, room in [(5, 0), (6, 0), (70, 0), (7, 9), (300, 1), (2, 0)]:
        assert_right(step(device, keys, room))
    assert full_checks == [5]


def test_a_mask_that_is_broadcast_over_the_keys_stays_so(full_checks):
    for keys, mask_keys in [(1, 1), (5, 5), (6, 1), (7, 7), (8, 1)]:
        assert_right(step("cpu", keys) | {"mask": step("cpu", mask_keys)["mask"]})


def test_v_may_become_a_part_of_k(full_checks):
    for keys, as_v in [(5, torch.Tensor.contiguous), (6, torch.Tensor.detach)]:
        arguments = step("cpu", keys)
        assert_right(arguments | {"v": as_v(arguments["k"][..., :8])})
    assert full_checks == [5, 6]


@pytest.mark.gpu
def test_a_mask_that_is_uploaded_has_the_strides_of_its_copy(full_checks):
    for keys in (5, 6, 7):
        arguments = step("cuda", keys)
        on_host = step("cpu", keys, room=3)["mask"]
        expected = attnc.attention(**arguments | {"mask": on_host.cuda()})
        assert torch.equal(attnc.attention(**arguments | {"mask": on_host}), expected)


@pytest.mark.parametrize("name", ["k", "v", "mask"])
def test_an_array_that_did_not_grow_is_refused(name, full_checks):
    attnc.attention(**step("cpu", 5))
    with pytest.raises(ValueError, match="got shape"):
        attnc.attention(**step("cpu", 6) | {name: step("cpu", 5)[name]})


def test_lengths_and_captured_arrays_are_checked_against_the_new_length(full_checks):
    table = torch.zeros(6)
    for options, error in [
        ({"kv_lens": torch.tensor([7, 7, 7])}, r"kv_lens\[0\]"),
        ({"score_mod": lambda score, b, h, q_idx, kv_idx: score + table[kv_idx]}, "score_mod"),
    ]:
        right, wrong = (7, 6) if "kv_lens" in options else (6, 7)
        attnc.attention(**step("cpu", right) | {"mask": None}, **options)
        with pytest.raises((ValueError, IndexError), match=error):
            attnc.attention(**step("cpu", wrong) | {"mask": None}, **options)
