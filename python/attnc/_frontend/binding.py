"""Checks a call's arguments against a signature, and works out what each needs before a launch."""

import numbers
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from attnc._frontend import arrays, key_indices
from attnc._frontend.arrays import Array, Facts
from attnc._frontend.checks import integer, mismatch, real, shown
from attnc._frontend.options import BROADCAST, INTEGERS, SMALL
from attnc._frontend.sequences import TABLES, check_tables, longest_sequence
from attnc._frontend.signature import Parameter, Signature
from attnc._frontend.tracing.graph import Graph
from attnc._frontend.variant import Variant, capture_name
from attnc._runtime.launch.picking import picker
from attnc._runtime.launch.plan import Layout

Values = dict[str, Any]
"""A call's arguments, by name."""

_ANY_STRIDE = tuple(name for name in SMALL if name not in ("page_table", "seed"))
_MOVABLE = ("mask", *SMALL)
"""A call on a GPU may give these, and captured arrays, on the host."""
_TABLES_WITH_LENGTH = {"q_len": ("q_offsets", "q_lens"), "kv_len": ("kv_offsets", "kv_lens")}


Run = Callable[..., Sequence[Array]]
"""Takes the arguments in the order of a signature, and gives all of its results."""


class Launcher(Protocol):
    def bind(self, layouts: list[Layout | None]) -> Run: ...


class DirectLauncher(Protocol):
    def bind(self, layouts: list[Layout | None], transposed: Collection[int] = ()) -> Run:
        """The results that `transposed` numbers come with their middle axes swapped, as views would."""


class BoundCall(NamedTuple):
    run: Run
    names: list[str]
    """Of the arguments."""
    fixed: Values
    """Arguments that override the caller's values."""

    def by_name(self) -> Callable[[Values], Any]:
        """A function that takes `values` over, and gives one result or a tuple."""
        run, in_order, fixed = self.run, picker(self.names), self.fixed

        def call(values: Values) -> Any:
            values.update(fixed)
            results = run(*in_order(values))
            return results[0] if len(results) == 1 else tuple(results)

        return call


def always_strided(signature: Signature) -> tuple[int, ...]:
    """The arguments that are read too seldom for a unit stride to be worth a compilation."""
    return tuple(number for number, it in enumerate(signature.parameters) if it.name in _ANY_STRIDE)


class Binding:
    """Holds for every call whose arrays have the same shapes, strides, types and devices, and keeps none of them."""

    def __init__(self, signature: Signature, values: Values, variant: Variant | None = None) -> None:
        """`variant` says which scores are visible, if the values include functions."""
        self.signature = signature
        self.sizes: dict[str, int] = {}
        self.device: int | None = None
        self._first_array = ""
        self._traced = values.keys() & {"score_mod", "mask_mod"}
        """The types of these functions' captures come from the arrays themselves."""
        self._host_tables: list[str] = []
        self._keys_behind = variant.reach[0] if variant and variant.align_end else None
        self._steps: list[tuple[str, Callable[[Any], Any]]] = []
        self._views: list[tuple[str, Callable[[Any], Any]]] = []
        """The steps that leave an array's address as it is."""
        self.layouts: list[Layout | None] = []
        for parameter in signature.parameters:
            if (value := values.get(parameter.name)) is None:
                raise TypeError(mismatch(parameter.name, None, f"the argument {parameter}"))
            bind = self._scalar if parameter.axes is None else self._array
            self.layouts.append(bind(parameter, value))
        self._check_numbers: Callable[[Values], None] | None = None
        if variant and (graphs := {name: values[name] for name in self._traced if values[name] is not None}):
            self._check_indices(variant, graphs, values)

    def _check_indices(self, variant: Variant, graphs: dict[str, Graph], values: Values) -> None:
        """The kernel would read the nearest element of an array that is too short."""
        from attnc._frontend.tracing.bounds import Function, Scores, check_indices

        given = {name for name, value in values.items() if value is not None}
        unknown = {axis for axis, tables in _TABLES_WITH_LENGTH.items() if not given.isdisjoint(tables)}
        sizes = tuple(None if axis in unknown else self.sizes[axis] for axis in ("batch", "heads", "q_len", "kv_len"))
        scores = Scores(sizes, variant.reach, variant.align_end, has_mask=not given.isdisjoint(("mask", "key_indices")))
        names = {role: [capture_name(role, n) for n in range(len(graphs[role].capture_types))] for role in graphs}
        captures = [name for role in graphs for name in names[role]]
        shapes = {name: tuple(values[name].shape) for name in captures if arrays.is_array(values[name])}
        scalars = [name for name in captures if name not in shapes]

        @lru_cache(maxsize=64)
        def check(scores: Scores, *numbers: float) -> None:
            known = shapes | dict(zip(scalars, numbers, strict=True))
            check_indices({role: Function(graphs[role], [known[n] for n in names[role]]) for role in graphs}, scores)

        lengths = {name for tables in _TABLES_WITH_LENGTH.values() for name in tables} & given
        knows_lengths, all_sizes = lengths and lengths <= set(self._host_tables) and self.sizes["batch"], self.sizes

        def check_call(values: Values) -> None:
            numbers = [values[name] for name in scalars]
            check(scores, *numbers)
            if knows_lengths:
                sequence, q_len, kv_len = longest_sequence(values, all_sizes)
                check(scores._replace(sizes=(*sizes[:2], q_len, kv_len), sequence=sequence), *numbers)

        if shapes:
            check(scores, *[values[name] for name in scalars])
        if shapes and (scalars or knows_lengths):  # One binding serves all values of those.
            self._check_numbers = check_call

    def converts(self, names: Collection[str]) -> bool:
        """Whether a launch reads a copy of any of these arrays."""
        return any(step[0] in names for step in self._steps if step not in self._views)

    def with_key_count(self, values: Values, growing: Collection[str]) -> "Binding":
        """For a call whose tensors in `growing` have another number of keys and other outer strides, and nothing else.

        This binding must not convert them, and the new one must be finished `by_address`.
        """
        other = object.__new__(Binding)
        vars(other).update(vars(self), sizes=self.sizes.copy(), layouts=self.layouts.copy())
        for number, parameter in enumerate(self.signature.parameters):
            if parameter.name in growing:
                tensor = values[parameter.name]
                layout = Layout(tuple(tensor.shape), tensor.stride())
                if parameter.name in BROADCAST:
                    layout = other._broadcast(parameter, layout)
                else:
                    other.sizes["kv_len"] = layout.shape[parameter.kept_axes().index("kv_len")]
                other.layouts[number] = layout
        return other

    def strided(self) -> tuple[int, ...]:
        found = (number for number, layout in enumerate(self.layouts) if layout and layout.is_strided())
        return tuple(sorted({*found, *always_strided(self.signature)}))

    def copy_strided(self, names: Collection[str] | None = None) -> None:
        """Gives these arguments, or all, the unit strides that code was compiled for."""
        for number in set(self.strided()) - set(always_strided(self.signature)):
            name, layout = self.signature.parameters[number].name, self.layouts[number]
            assert layout is not None
            if names is None or name in names:
                self._steps.append((name, arrays.contiguous))
                self.layouts[number] = Layout.contiguous(layout.shape)

    def finish(self, launcher: Launcher, fixed: Values, by_address: bool = False) -> BoundCall:
        """A launcher that goes `by_address` takes shapes and strides from the layouts, so it needs no views."""
        run, tables, sizes = launcher.bind(self.layouts), self._host_tables, self.sizes
        steps = [step for step in self._steps if not (by_address and step in self._views)]
        check_numbers, behind = self._check_numbers, self._keys_behind
        names = [parameter.name for parameter in self.signature.parameters]

        def prepare_and_run(*arguments: Any) -> Sequence[Array]:
            values = dict(zip(names, arguments, strict=True))
            if tables:
                check_tables({name: values[name] for name in tables}, sizes, behind)
            if check_numbers:
                check_numbers(values)
            for name, step in steps:
                values[name] = step(values[name])
            return run(*values.values())

        return BoundCall(prepare_and_run if tables or check_numbers or steps else run, names, fixed)

    def _scalar(self, parameter: Parameter, value: Any) -> None:
        name, type_ = parameter.name, parameter.type
        if name == "seed":
            self._steps.append(
                (name, lambda seed: (integer("seed", seed, -(2**63), 2**64 - 1) + 2**63) % 2**64 - 2**63)
            )
        elif name == "dropout_p":
            real(name, value, 0, 1)
        elif name == "scale":
            real(name, value)
        elif not type_.startswith("i"):
            if not isinstance(value, numbers.Real):
                raise TypeError(mismatch(name, shown(value), f"a number for {type_}"))
        elif type_ != "i1" or not isinstance(value, bool):
            bits = 64 if type_ == "index" else int(type_[1:])
            integer(name, value, -(2 ** (bits - 1)), 2**bits - 1)

    def _array(self, parameter: Parameter, array: Array) -> Layout:
        name = parameter.name

        def apply(step: Callable[[Array], Array]) -> Facts:
            nonlocal array
            self._steps.append((name, step))
            array = step(array)
            return arrays.facts_of(name, array)

        if isinstance(array, int | float) and name in BROADCAST:
            apply(partial(np.array, dtype=np.float32))
        facts = arrays.facts_of(name, array)
        if name.partition("_capture_")[0] not in self._traced:
            _check_type(parameter, facts)
        if not arrays.has_plain_memory(array):
            facts = apply(partial(arrays.with_plain_memory, name))
        if name == key_indices.NAME:
            self.sizes |= key_indices.sizes_of(parameter, facts.layout.shape, self.sizes)
        if name not in BROADCAST:
            self._match_shape(parameter, facts.layout.shape)
        if name in TABLES and facts.device is None:
            self._host_tables.append(name)
        if facts.type != parameter.type:
            if name in INTEGERS and parameter.type == "i32" and facts.type in ("i64", "uint32", "uint64"):
                apply(_within_i32)
            facts = apply(partial(arrays.converted, type_=parameter.type))
        if self._needs_upload(name, facts.device):
            facts = apply(partial(arrays.to_torch, device=self.device))
        if name in BROADCAST and (layout := self._broadcast(parameter, facts.layout)) != facts.layout:
            facts = apply(partial(arrays.viewed, layout=layout))
            self._views.append(self._steps[-1])
        if 0 in facts.layout.shape and self._is_read_when_empty(parameter):
            facts = apply(partial(arrays.zeros_like, shape=[max(size, 1) for size in facts.layout.shape]))
        return facts.layout

    def _needs_upload(self, name: str, device: int | None) -> bool:
        if not self._first_array:
            self._first_array, self.device = name, device
        if device != self.device and (device is not None or not (name in _MOVABLE or "_capture_" in name)):
            got, expected = map(arrays.device_name, (device, self.device))
            raise ValueError(mismatch(name, f"an array on {got}", f"one on {expected}, like {self._first_array}"))
        return device != self.device

    def _is_read_when_empty(self, parameter: Parameter) -> bool:
        """Kernels clamp their indices into these, and that needs one element to land on."""
        axes = parameter.kept_axes()
        if parameter.name == key_indices.NAME and not self.sizes[str(axes[-1])]:
            return False  # Empty lists are not read, and a zero in them would pick a block.
        return "_capture_" in parameter.name or "pages" in axes or ("batch" in axes and "batch + 1" in self.sizes)

    def _match_shape(self, parameter: Parameter, shape: tuple[int, ...]) -> None:
        axes, sizes = parameter.axes or (), self.sizes
        wanted = [sizes.get(axis) if isinstance(axis, str) else axis for axis in axes]
        if len(shape) != len(axes) or any(it not in (None, size) for it, size in zip(wanted, shape, strict=True)):
            raise ValueError(mismatch(parameter.name, f"shape {list(shape)}", self._shown_shape(parameter)))
        sizes.update((axis, size) for axis, size in zip(axes, shape, strict=True) if isinstance(axis, str))
        if "kv_heads" in axes and sizes["heads"] != sizes["kv_heads"] * (group := self.signature.group_size):
            expected = f"one for each {group} of the {sizes['heads']} heads of q, since group_size is {group}"
            raise ValueError(mismatch(parameter.name, f"{sizes['kv_heads']} heads", expected))
        if "batch + 1" in axes:
            sizes["batch"] = sizes["batch + 1"] - 1
            if sizes["batch"] < 0:
                raise ValueError(mismatch(parameter.name, "no offsets", "one more than there are sequences"))
        if "max_pages" in axes:
            sizes["kv_len"] = sizes["max_pages"] * sizes["page_size"]

    def _broadcast(self, parameter: Parameter, layout: Layout) -> Layout:
        axes = list(map(str, parameter.axes or ()))
        given = [(1, 0)] * (len(axes) - len(layout.shape)) + list(zip(*layout, strict=True))
        if parameter.name != "mask" and parameter.is_per_key and len(given) > len(axes) and given[-1][0] == 1:
            del given[-1]  # A scale for each token may keep K's last axis.
        while len(given) > len(axes) and given[0][0] == 1:
            del given[0]
        if len(given) > len(axes) or any(
            it[0] not in (1, self.sizes[axis]) for axis, it in zip(axes, given, strict=True)
        ):
            expected = f"one that broadcasts to {self._shown_shape(parameter)}"
            raise ValueError(mismatch(parameter.name, f"shape {list(layout.shape)}", expected))
        kept = [(self.sizes[axis], *it) for axis, it in zip(axes, given, strict=True) if axis not in parameter.dropped]
        return Layout(tuple(it[0] for it in kept), tuple(stride if own == size else 0 for size, own, stride in kept))

    def _shown_shape(self, parameter: Parameter) -> str:
        axes = ("?" if axis is None else axis for axis in parameter.axes or ())
        return "[" + ", ".join(f"{it} = {self.sizes[it]}" if it in self.sizes else str(it) for it in axes) + "]"


def _within_i32(integers: Array) -> Array:
    """Wrapped instead, an index that stands for none could become a valid one."""
    return arrays.converted(integers, "i64").clip(-(2**31), 2**31 - 1)


def _check_type(parameter: Parameter, facts: Facts) -> None:
    type_ = facts.type
    if parameter.name in SMALL:
        is_integer = type_ != "i1" and type_.startswith(("i", "uint"))
        # NumPy makes floats of an empty list.
        takes_floats = parameter.name not in INTEGERS or 0 in facts.layout.shape
        if not is_integer and not (takes_floats and type_.startswith(("f", "bf"))):
            expected = "integers" if parameter.name in INTEGERS else "numbers"
            raise TypeError(mismatch(parameter.name, f"type {type_}", expected))
    elif type_ != parameter.type:
        raise TypeError(mismatch(parameter.name, f"type {type_}", parameter.type))
