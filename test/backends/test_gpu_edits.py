"""Edits to the `gpu` stage by hand: a valid one shows in the code and keeps the numbers, and any other is refused."""

import re

import pytest

import attnc
from attn_dialect.base import OpError
from attn_passes.conversion import text
from attnc._runtime import machine
from attnc._runtime.compiler.job import Job, Source
from attnc._runtime.compiler.products import produce
from support.emulator.device import Device
from support.fuzz.kernels import outcome_of, without_places
from support.gpu_samples import SAMPLES


@pytest.fixture(params=["emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def check(request, monkeypatch):
    def run(sample, source):
        if request.param == "emulated":
            Device(monkeypatch, sample.target)
        elif not machine.can_run(sample.target, 0):
            pytest.skip(f"needs a GPU that runs {sample.target}")
        sample.check(source, "cuda" if request.param == "cuda" else "cpu")

    return run


def replacing(pattern, replacement):
    """At the first match."""

    def edit(source):
        edited = re.sub(pattern, replacement, source, count=1)
        assert edited != source
        return edited

    return edit


def with_stages(name, stages):
    edit = replacing(rf"(%{name} = .*stages = )\d+", rf"\g<1>{stages}")
    return lambda source: without_places(edit(source))


# The wgmma that follows the wait for the turn moves down to where the turn is passed on.
with_pv_first = replacing(r'(?s)("wait"}\n)([^\n]*attn_gpu\.wgmma [^\n]*\n)(.*?)( *attn_gpu\.ping_pong)', r"\1\3\2\4")


def wgmmas_in(ptx):
    """For each group, "QK" if its first tile is in shared memory, and "PV" if that is in registers."""
    groups = re.findall(r"wgmma\.fence.*?wgmma\.mma_async\S* \{[^}]*\}, (.)", ptx, re.DOTALL)
    return ["PV" if first == "{" else "QK" for first in groups]


@pytest.fixture(scope="module")
def hopper():
    sample = SAMPLES["sm_90"]
    return attnc.compile_attention(sample.attention, "sm_90", schedule=sample.schedule)


def test_the_stage_compiles_to_the_same_instructions(hopper):
    again = attnc.compile_attention(hopper.ir("gpu"), "sm_90")
    before, after = (sorted(re.findall(r"\b(?:wgmma|mbarrier|cp|ex2)\.\S+", it.asm())) for it in (hopper, again))
    assert before == after


def test_more_stages_show_in_the_code(hopper):
    edited = attnc.compile_attention(with_stages("k_pipeline", 4)(hopper.ir("gpu")), "sm_90")
    assert edited.asm().count("mbarrier.init") == hopper.asm().count("mbarrier.init") + 4


def test_another_order_of_matmuls_shows_in_the_code_and_is_saved(hopper, tmp_path):
    edited = attnc.compile_attention(with_pv_first(hopper.ir("gpu")), "sm_90")
    before, after = wgmmas_in(hopper.asm()), wgmmas_in(edited.asm())
    assert before != after and sorted(before) == sorted(after)
    edited.save(tmp_path / "edited.vmfb")
    assert attnc.load(tmp_path / "edited.vmfb").asm() == edited.asm()


VALID = {
    "more stages": ("sm_90", with_stages("k_pipeline", 4)),
    "one stage": ("sm_90", with_stages("v_pipeline", 1)),
    "PV before QK": ("sm_90", with_pv_first),
    "no ping-pong": ("sm_90", lambda source: re.sub(r".*attn_gpu\.ping_pong.*\n", "", source)),
    "more stages with cp.async": ("sm_80", with_stages("k_buffer", 4)),
    "canonicalized": ("sm_80", lambda source: text.write(text.run_upstream(text.read(source), "canonicalize,cse"))),
}


@pytest.mark.parametrize(("name", "edit"), VALID.values(), ids=VALID)
def test_a_valid_edit_keeps_the_numbers(check, name, edit):
    check(SAMPLES[name], edit(SAMPLES[name].text()))


def test_canonicalizing_before_the_passes_keeps_the_numbers(check):
    module = text.run_upstream(text.read(SAMPLES["sm_90"].text("layouts")), "canonicalize,cse")
    check(SAMPLES["sm_90"], text.write(module))


def without(line):
    return replacing(rf".*attn_gpu\.{line}.*\n", "")


INVALID = {
    "stages that overlap": (
        "sm_90",
        replacing(r"(%k_pipeline = .*stages = )2", r"\g<1>3"),
        "pipeline",
        "within the bytes",
    ),
    "stages that do not fit": ("sm_90", with_stages("q_pipeline", 14), "kernel", "needs .* bytes"),
    "no release": ("sm_90", without("release %k"), "acquire|wait", "released by"),
    "two releases": ("sm_90", replacing(r".*attn_gpu\.release %v.*\n", r"\g<0>\g<0>"), "release", "after its release"),
    "a release before the wgmma ends": (
        "sm_90",
        replacing(r"(.*attn_gpu\.wgmma_wait.*\n)(.*attn_gpu\.release.*\n)", r"\2\1"),
        "wgmma_wait",
        "after its release",
    ),
    "too few readers": ("sm_90", replacing("readers = 8", "readers = 4"), "release", "readers = 4"),
    "too many writers": ("sm_90", replacing("writers = 1", "writers = 2"), "wait", "1 of the 2 arrivals"),
    "the turn is kept": ("sm_90", without('ping_pong {action = "pass"'), "ping_pong", "nobody passes"),
    "the turn is not awaited": ("sm_90", without('ping_pong {action = "wait"'), "ping_pong", "does not have"),
    "the producer stops early": (
        "sm_90",
        replacing(r"(scf\.for %\w+ = )%c0_i32( .*\n(?:.*\n)*?.*acquire)", r"\1%c1_i32\2"),
        "wait|acquire",
        "would wait forever",
    ),
    "no grid dependency": ("sm_90", without("grid_dependency"), "tma_load", "before an attn_gpu.grid_dependency"),
    "another warp's tensor map": ("sm_90", replacing("warp = 1 ", "warp = 3 "), "tensor_map", "belongs to warp 3"),
    "too few registers": ("sm_90", replacing("registers = 240", "registers = 32"), "wgmma", "needs 56 registers"),
    "a stage that is too early": ("sm_90", replacing('"allocated"', '"layouts"'), "pipeline", "belongs to the stage"),
    "one stage for a tile that is held on": (
        "sm_90-backward",
        lambda source: without_places(source.replace("stages = 2", "stages = 1")),
        "acquire|wait",
        "forever",
    ),
    "an addend by threads": ("sm_90-addends", replacing("asynchronous, ", ""), "copy|commit", "asynchronous"),
    "no multicast": ("sm_90-cluster", replacing("multicast, ", ""), "tma_load", "needs multicast"),
    "no barrier at a cluster's end": ("sm_90-cluster", without("barrier {cluster}"), "pipeline", "after its last use"),
    "no proxy fence": ("sm_90-paged", replacing(" {proxy_fence}", ""), "wait", "needs proxy_fence"),
    "no proxy fence before a store": ("sm_90-kept-ds", replacing(" {proxy_fence}", ""), "store_panel", "proxy_fence"),
    "a panel that is never stored": ("sm_90-kept-ds", without("store_panel"), "acquire|wait", "released by"),
    "a commit before its copies land": (
        "sm_90-paged",
        replacing("commit {asynchronous}", "commit"),
        "commit",
        "asynch",
    ),
    "too few stages": ("sm_80", with_stages("k_buffer", 2), "mma|copy", "may need more stages"),
    "too many copies in flight": (
        "sm_80",
        replacing("in_flight = 1", "in_flight = 2"),
        "mma",
        "no attn_gpu.wait_group",
    ),
    "cp.async from anywhere": ("sm_80", replacing("aligned, ", ""), "copy", "must be aligned"),
    "a wider store": ("sm_80", replacing("vector = 8", "vector = 16"), "store", "must be 1 or 2 or 8"),
    "no barrier": ("gfx942", without("barrier"), "mma", "no barrier between"),
    "another chip's instruction": ("gfx942", replacing("32x32x8", "32x32x16"), "mma", "but gfx942 has"),
}


@pytest.mark.parametrize(("name", "edit", "ops", "message"), INVALID.values(), ids=INVALID)
def test_an_invalid_edit_is_refused_at_its_line(name, edit, ops, message):
    sample = SAMPLES[name]
    source = edit(sample.text())
    with pytest.raises((text.InvalidIR, OpError), match=message) as caught:
        produce(Job(Source(source.encode(), "edited"), sample.target, product="lowered"), lambda *_: None)
    report = text.describe(caught.value) if caught.type is OpError else str(caught.value)
    line = int(re.match(r"edited:(\d+):", report)[1])
    assert re.search(rf"attn(_gpu)?\.({ops})\b", source.splitlines()[line - 1])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(200))
def test_a_random_edit_is_refused_or_keeps_the_numbers(seed):
    assert outcome_of(seed) in ("refused", "right")
