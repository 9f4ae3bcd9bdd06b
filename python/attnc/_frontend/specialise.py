"""Finds the kernel for the arguments of one call, and compiles it on first use."""

from collections.abc import Callable, Hashable, Mapping
from functools import cache, lru_cache, partial
from typing import Any

from attn_passes.limits import MAX_HEAD_SIZE
from attn_passes.targets import target_named
from attnc._frontend import arrays, key_indices
from attnc._frontend.arrays import Facts
from attnc._frontend.binding import Binding, BoundCall, DirectLauncher, Launcher, Values
from attnc._frontend.checks import element_type, integer, mismatch, one_of, real, shown
from attnc._frontend.destination import INTO, bind_into, with_destinations
from attnc._frontend.dispatch import FUNCTIONS
from attnc._frontend.growing_cache import GROWING, outline_of
from attnc._frontend.options import INTEGERS, OPTIONS, SMALL, TABLES_OF_KIND, Takes, options_taking, unknown_option
from attnc._frontend.schedule_class import schedule_class
from attnc._frontend.seeds import lacks_seed, with_seed, with_stand_in_seed
from attnc._frontend.transposed import AS_BSHD, TransposingLauncher, as_compiled
from attnc._frontend.v_in_k import bind_by_address, may_hold_v_in_k
from attnc._frontend.variant import Variant, input_axes, is_per_token, key_names, merge_variant, total_scale, variant_of
from attnc._runtime import machine
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.compiler.job import Job
from attnc._runtime.launchers import direct_launcher, prepare_launcher
from attnc._runtime.tuning import store
from attnc.description import FP8_TYPES, INPUT_TYPES, LAYOUTS, MASK_TYPES, MODERATE, PER_TOKEN, Attention, Schedule

_ARRAY_OPTIONS = options_taking(Takes.ARRAY, Takes.INPUT)
_MOST_OUTLINES = 256
_outlined: dict[Hashable, tuple[Variant, Binding, Values]] = {}


def bind_attention(kind: str, values: Values) -> Callable[[Values], Any]:
    outline = outline_of(values) if kind == "dense" else None
    if (earlier := _outlined.get(outline)) and not may_hold_v_in_k(kind, values):
        variant, binding, fixed = earlier
        return finish(variant, binding.with_key_count(values, GROWING), values, fixed).by_name()
    seeded = with_stand_in_seed(values)
    variant, fixed = variant_for(kind, {name: value for name, value in seeded.items() if name != "out"})
    bind = partial(bind_variant, into_out="out" in values)
    if may_hold_v_in_k(kind, values):
        call = bind_by_address(lambda chosen, values: bind(chosen, values | fixed, fixed), variant)
    elif outline:
        binding = Binding(variant.signature, values | fixed, variant)
        if len(_outlined) >= _MOST_OUTLINES:
            _outlined.clear()
        if not binding.converts(GROWING):
            _outlined[outline] = variant, binding, fixed
        call = finish(variant, binding, values, fixed).by_name()
    else:
        call = bind(variant, seeded | fixed, fixed)
    return (lambda values: call(with_seed(values))) if lacks_seed(values) else call


def variant_for(kind: str, values: Values) -> tuple[Variant, Values]:
    """Checks a call's options. Also returns the scalar arguments that follow from them."""
    inputs = ("q", *key_names(kind))
    for name in values.keys() - {*OPTIONS, *inputs, *TABLES_OF_KIND[kind], AS_BSHD}:
        if "_capture_" not in name and not name.startswith(INTO):
            raise TypeError(unknown_option(name))
    given = {name: value for name, value in values.items() if value is not None}
    for name in (*inputs, *(name for name in (*_ARRAY_OPTIONS, "q_offsets") if name in given)):
        if not arrays.is_array(values[name]):
            raise TypeError(mismatch(name, shown(values[name]), "an array"))
    for name in (*FUNCTIONS, "schedule"):
        if name in given and (isinstance(given[name], str | int | float) or arrays.is_array(given[name])):
            raise TypeError(
                mismatch(name, shown(given[name]), "a function" if name in FUNCTIONS else "an attnc.Schedule")
            )
    one_of("deterministic", given.get("deterministic", True), (True, False))
    facts = {name: arrays.facts_of(name, value) for name, value in given.items() if arrays.is_array(value)}
    is_packed = "q_offsets" in given
    options = _sizes_and_types(kind, given.get("layout", "bhsd"), is_packed, *(facts[name] for name in inputs))
    options |= {name: True for name in options_taking(Takes.ARRAY, Takes.NUMBER_OR_ARRAY) if name in facts}
    for name in ("k_scale", "v_scale"):
        if name in facts and _is_per_token(name, facts[name].layout.shape, facts[inputs[1]].layout.shape):
            options[name] = PER_TOKEN
    if "q_rope" in given or "k_rope" in given:
        options["rope_head_dim"] = _rope_head_dim(facts)
    for name in options_taking(Takes.CONSTANT):
        if name in facts:
            raise TypeError(mismatch(name, "an array", "a plain value"))
        if name in given:
            options[name] = given[name]
    if options.get("shared_prefix") is True and kind == "paged" and not is_packed:
        options["shared_prefix"] = _has_rows_to_share(facts["q"], options)

    dropped = {"mask": _dropped_axes(facts["mask"].layout.shape)} if "mask" in facts else {}
    if "key_indices" in facts:
        heads, kv_heads = (
            key_indices.heads_in(facts["key_indices"].layout.shape),
            _kv_heads(kind, given, facts[inputs[1]]),
        )
        options["key_indices"] = "heads" if heads > kv_heads else True
        dropped["key_indices"] = ("kv_heads",) * (heads == 1)

    if "scale" in facts:
        raise TypeError(mismatch("scale", "an array", "a number; q_scale takes an array, and can be learned"))
    # Numbers stay out of the compiled code, so that a new one costs no compilation.
    numbers = (None if name in facts else given.get(name) for name in ("q_scale", "k_scale"))
    fixed = {"scale": total_scale(options["head_dim"] + options.get("rope_head_dim", 0), given.get("scale"), *numbers)}
    if "v_scale" in given and "v_scale" not in facts:
        fixed["v_scale"] = real("v_scale", given["v_scale"])
    if dropout_p := real("dropout_p", given.get("dropout_p", 0), 0, 1):
        fixed["dropout_p"] = dropout_p
    variant = _variant(
        tuple((name, facts[name].type) for name in facts if _is_read_as_it_is(name, facts[name].type)),
        tuple(fixed),
        tuple(dropped.items()),
        MODERATE[0] <= fixed["scale"] <= MODERATE[1],
        tuple((name, given[name]) for name in FUNCTIONS if name in given),
        **options,
    )
    return variant, fixed


def bind_merge(values: Values) -> Callable[[Values], Any]:
    return bind_variant(merge_variant_for(values), values, {})


def merge_variant_for(values: Values) -> Variant:
    outs = arrays.facts_of("outs", values["outs"])
    shape = outs.layout.shape
    if len(shape) not in (4, 5):
        raise ValueError(
            mismatch("outs", f"parts of shape {list(shape[1:])}", "outputs of attention, with 3 or 4 axes")
        )
    return merge_variant(
        "dense" if len(shape) == 5 else "varlen",
        one_of("layout", values["layout"], LAYOUTS),
        element_type("outs", outs.type, ("f32", "f16", "bf16")),
        integer("the last axis of outs", shape[-1], 1, MAX_HEAD_SIZE),
    )


def bind_variant(variant: Variant, values: Values, fixed: Values, into_out: bool = False) -> Callable[[Values], Any]:
    binding = binding_for(variant, values)
    if into_out:
        return bind_into(variant, binding, _launcher_of(variant, binding, values), values, fixed)
    return finish(variant, binding, values, fixed).by_name()


def binding_for(variant: Variant, values: Values) -> Binding:
    return Binding(with_destinations(variant.signature, values), values, variant)


def finish(variant: Variant, binding: Binding, values: Values, fixed: Values) -> BoundCall:
    return binding.finish(_launcher_of(variant, binding, values), fixed, by_address=True)


def _launcher_of(variant: Variant, binding: Binding, values: Values) -> Launcher:
    launcher = launcher_for(job_of(as_compiled(variant, values), binding, values.get("schedule")), binding.device)
    return TransposingLauncher(launcher, variant.signature) if AS_BSHD in values else launcher


def job_of(variant: Variant, binding: Binding, schedule: Schedule | None) -> Job:
    target = target_named(machine.target_of(binding.device))
    options = schedule_class(variant, binding.sizes, target, binding.device)._asdict()
    return Job(variant, target.name, schedule, strided=binding.strided(), with_asm=False, **options)


@cache  # Until the autotuner stores a schedule.
def launcher_for(job: Job, device: int | None) -> DirectLauncher:
    # A schedule that was tuned for one class of calls would give those calls other bits.
    is_invariant = isinstance(job.program, Variant) and job.program.batch_invariant
    if job.schedule is None and not is_invariant and (tuned := store.read(job, device)):
        try:
            return _launcher(job._replace(schedule=tuned), device)
        except RuntimeError as error:  # It may not fit what another version of attnc generates.
            store.warn_of_unusable(job, device, error)
    return _launcher(job, device)


@cache  # Never dropped: a CUDA graph may hold on to its kernels.
def _launcher(job: Job, device: int | None) -> DirectLauncher:
    return direct_launcher(files_for(job, meanwhile=partial(prepare_launcher, device)), device)


def _sizes_and_types(kind: str, layout: Any, is_packed: bool, q: Facts, k: Facts, v: Facts) -> dict[str, Any]:
    query_axes, key_axes = input_axes(kind, one_of("layout", layout, LAYOUTS), is_packed)
    key_name, value_name = key_names(kind)
    for name, facts, axes in (("q", q, query_axes), (key_name, k, key_axes), (value_name, v, key_axes)):
        if len(shape := facts.layout.shape) != len(axes) + 1 or not 1 <= shape[-1] <= MAX_HEAD_SIZE:
            expected = f"[{', '.join(map(str, axes))}, dim], with dim from 1 to {MAX_HEAD_SIZE}"
            raise ValueError(mismatch(name, f"shape {list(shape)}", expected))
    heads, kv_heads = q.layout.shape[query_axes.index("heads")], k.layout.shape[key_axes.index("kv_heads")]
    if heads != kv_heads and (heads * kv_heads == 0 or heads % kv_heads):
        raise ValueError(mismatch(key_name, f"{kv_heads} heads", f"a number that divides the {heads} heads of q"))
    return {
        "kind": kind,
        "q_offsets": is_packed,
        "head_dim": q.layout.shape[-1],
        "v_head_dim": v.layout.shape[-1],
        "group_size": heads // kv_heads if kv_heads else 1,
        "dtype": element_type("q", q.type, INPUT_TYPES),
        "kv_dtype": element_type(key_name, k.type, dict.fromkeys((q.type, *FP8_TYPES))),
    }


def _is_per_token(name: str, scale: tuple[int, ...], keys: tuple[int, ...]) -> bool:
    if len(scale) == 3 < len(keys) and scale[-1] == 1 and scale not in (keys[:-1], (1, 1, 1)):
        raise ValueError(mismatch(name, f"shape {list(scale)}", "all four axes of K, since that last 1 is ambiguous"))
    return is_per_token(scale, keys)


def _rope_head_dim(facts: Mapping[str, Facts]) -> int:
    for name, other in (("q_rope", "k_rope"), ("k_rope", "q_rope")):
        if name not in facts:
            raise TypeError(mismatch(name, None, f"an array, since {other} is given"))
    return (1, *facts["q_rope"].layout.shape)[-1]


def _has_rows_to_share(q: Facts, options: Mapping[str, Any]) -> bool:
    """A tile over the shared pages takes one query from each sequence, which must be more than one sequence has."""
    sizes = dict(zip(input_axes("paged", options.get("layout", "bhsd"))[0], q.layout.shape, strict=False))
    return sizes["batch"] > sizes["q_len"]


def _is_read_as_it_is(name: str, type_: str) -> bool:
    """Whether to compile an option's own type in. Any other is converted at each call."""
    if name == "mask":
        return bool(element_type(name, type_, MASK_TYPES))
    return type_ == "i64" if name in INTEGERS else name in SMALL and type_ in ("f16", "bf16")


def _kv_heads(kind: str, given: Values, k: Facts) -> int:
    return k.layout.shape[input_axes(kind, given.get("layout", "bhsd"))[1].index("kv_heads")]


def _dropped_axes(mask_shape: tuple[int, ...]) -> tuple[str, ...]:
    """A tile's rows span heads and queries, so a mask that is known not to vary along them is cheaper to read."""
    heads, queries, _ = (1, 1, 1, *mask_shape)[-3:]
    return ("heads",) * (heads == 1) + ("q_len",) * (queries == 1)


@lru_cache(maxsize=1024, typed=True)
def _variant(
    types: tuple[tuple[str, str], ...],
    scalars: tuple[str, ...],
    dropped: tuple[tuple[str, tuple[str, ...]], ...],
    positive_scale: bool,
    graphs: tuple[tuple[str, Any], ...],
    **options: Any,
) -> Variant:
    """The variant of a description, with what only the arguments themselves can say."""
    variant = variant_of(Attention(**options, **dict.fromkeys(scalars, True)), dict(graphs))  # type: ignore[arg-type]
    own_types: Mapping[str, str] = dict(types)
    parameters = tuple(
        it._replace(
            type=own_types.get(it.name, it.type),
            axes=None if it.name in scalars else it.axes,
            dropped=dict(dropped).get(it.name, ()),
        )
        for it in variant.signature.parameters
    )
    return variant._replace(signature=variant.signature._replace(parameters=parameters), positive_scale=positive_scale)
