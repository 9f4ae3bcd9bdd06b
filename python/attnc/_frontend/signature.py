"""The arguments of a compiled function."""

from typing import Any, NamedTuple

Axis = str | int | None
"""Axes of one name have one size. A number is a size that is compiled in, and None is any size."""


class Parameter(NamedTuple):
    name: str
    type: str
    axes: tuple[Axis, ...] | None
    """None for a scalar."""
    dropped: tuple[str, ...] = ()
    """Axes that the caller's array is broadcast along, and that the function's argument therefore lacks."""

    def kept_axes(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.axes or () if axis not in self.dropped)

    @property
    def last_size(self) -> int:
        """Of an array whose last axis is compiled in, as a head's is."""
        size = self.kept_axes()[-1]
        assert isinstance(size, int)
        return size

    @property
    def is_per_key(self) -> bool:
        return not {"kv_len", "page_size"}.isdisjoint(self.axes or ())

    def __str__(self) -> str:
        sizes = ", ".join("?" if axis is None else str(axis) for axis in self.kept_axes())
        return f"{self.name}: {self.type}" + ("" if self.axes is None else f"[{sizes}]")


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    group_size: int = 1
    """The ratio of the axes "heads" and "kv_heads"."""

    @staticmethod
    def from_json(data: Any) -> "Signature":
        def restored(parameters: Any) -> tuple[Parameter, ...]:
            return tuple(
                Parameter(name, type_, None if axes is None else tuple(axes), tuple(dropped))
                for name, type_, axes, dropped in parameters
            )

        return Signature(restored(data[0]), restored(data[1]), data[2])

    def __str__(self) -> str:
        return " -> ".join(f"({', '.join(map(str, side))})" for side in (self.parameters, self.results))
