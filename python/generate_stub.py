"""Writes attnc/functional.pyi from the table of options. Run it after changing an option or one of those functions."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from attnc import functional

STUB = Path(functional.__file__).with_suffix(".pyi")

_HEAD = """\
# Written by python/generate_stub.py.

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, overload

from attnc._frontend.arrays import Array
from attnc._frontend.vjp import Backward
from attnc.description import Schedule

_ArrayT = TypeVar("_ArrayT")

def merge(
    outs: Sequence[Array] | Array, lses: Sequence[Array] | Array, *, layout: Literal["bhsd", "bshd"] = "bhsd"
) -> tuple[Array, Array]: ...
"""
_RESULT_BY_RETURN_LSE = {
    "Literal[False] = False": "_ArrayT",
    "Literal[True]": "tuple[_ArrayT, _ArrayT]",
    "bool": "_ArrayT | tuple[_ArrayT, _ArrayT]",
}


def _parameters(function: Callable[..., Any], return_lse: str) -> Iterator[str]:
    parameters = inspect.signature(function).parameters.values()
    first_keyword = next(parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY)
    for parameter in parameters:
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}".replace("'", '"')
        if parameter is first_keyword:
            yield "*"
        if parameter.name == "q":
            yield "q: _ArrayT"
        elif parameter.name == "return_lse":
            yield f"return_lse: {return_lse}"
        elif parameter.kind is parameter.KEYWORD_ONLY:
            yield f"{parameter.name}: {parameter.annotation}{default}"
        else:
            yield f"{parameter.name}: Array{default}"


def _overloads(function: Callable[..., Any], returns: str = "{}") -> Iterator[str]:
    for return_lse, result in _RESULT_BY_RETURN_LSE.items():
        parameters = "".join(f"    {parameter},\n" for parameter in _parameters(function, return_lse))
        yield f"@overload\ndef {function.__name__}(\n{parameters}) -> {returns.format(result)}: ...\n"


def stub() -> str:
    calls = functional.attention, functional.varlen_attention, functional.paged_attention
    overloads = [overload for function in calls for overload in _overloads(function)]
    return "".join([_HEAD, *overloads, *_overloads(functional.attention_vjp, "tuple[{}, Backward]")])


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8")
