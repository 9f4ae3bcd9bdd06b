"""A short axis of a captured array, such as `keys[b, kv_idx]` of `keys[b, kv_idx, d]`, unrolled into its elements."""

from collections.abc import Callable, Iterator
from typing import Any

from attnc._frontend.tracing.errors import Untraceable
from attnc._frontend.tracing.tracer import PartlyIndexed, Traceable, Tracer, is_array, load

MAX_ROW = 128
_NEVER_ROWS = frozenset((Tracer, bool, int, float))


class Row(Traceable):
    """What an elementwise function makes of such an axis."""

    ndim = 1

    def __init__(self, elements: list[Any]) -> None:
        self.elements = elements

    @property
    def shape(self) -> tuple[int]:
        return (len(self.elements),)

    @property
    def dtype(self) -> Any:
        return self.elements[0].dtype

    def __getitem__(self, key: Any) -> Any:
        key = key[-1] if type(key) is tuple and len(key) == 2 and key[0] is Ellipsis else key
        return Row(self.elements[key]) if type(key) is slice else self.elements[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.elements)


def elements_of(value: Any) -> list[Any] | None:
    """None unless the value has one axis. An array of one element is a number."""
    if type(value) is Row:
        return value.elements
    is_whole = is_array(value)
    if not (is_whole or type(value) is PartlyIndexed) or value.ndim != 1:
        return None
    [length] = value.shape
    if length > MAX_ROW:
        raise Untraceable(f"an axis of {length} elements is used whole, and the limit is {MAX_ROW}; index it")
    if is_whole:
        return None if length == 1 else [load(value, position) for position in range(length)]
    return [value[position] for position in range(length)]


def over_rows(function: Callable[..., Any], first_only: bool = False) -> Callable[..., Any]:
    """Applies it to each element, where an argument is a row."""

    def apply(*args: Any, **kwargs: Any) -> Any:
        if not kwargs and _NEVER_ROWS.issuperset(map(type, args)):
            return function(*args)
        given = {0: args[0]} if first_only else dict(enumerate(args)) | kwargs
        rows = {place: elements for place, value in given.items() if (elements := elements_of(value)) is not None}
        if not rows:
            return function(*args, **kwargs)
        lengths = {len(elements) for elements in rows.values()}
        if len(lengths - {1}) > 1:
            raise Untraceable(f"rows of {' and '.join(map(str, sorted(lengths)))} elements do not broadcast")

        def at(position: int) -> Any:
            own: dict[Any, Any] = {place: elements[position % len(elements)] for place, elements in rows.items()}
            named = {name: own.get(name, value) for name, value in kwargs.items()}
            return function(*[own.get(place, value) for place, value in enumerate(args)], **named)

        return Row([at(position) for position in range(max(lengths - {1}, default=1))])

    return apply


def indexed(array: Any, key: Any, earlier: list[Any] | None = None) -> Any:
    """`load`, where a row of indices gives a row of elements."""
    return over_rows(lambda *keys: load(array, keys, earlier))(*(key if type(key) is tuple else (key,)))
