"""The options of a call as arguments of the custom op attnc::attention, and back. This module does not import torch."""

import ast
import json
from functools import lru_cache
from typing import Any

from attnc._frontend.tracing import Graph
from attnc.description import Schedule

SCHEMA = (
    "Tensor[] arrays, str names, float? scale, float? softcap, str causal, int? window, int? left, int? right, "
    "float dropout_p, str layout, str score_mod, str mask_mod, bool return_lse, bool keeps_state, str others=''"
)
"""Saved programs hold these arguments, so a new one goes last and has a default.

`names` has a word for each of `arrays`. A window is a size or has two sides. Functions are traced graphs as JSON.
`others` is a dictionary of any further plain options, as a Python literal.
"""
IN_SCHEMA = ("scale", "softcap", "causal", "window", "dropout_p", "layout", "score_mod", "mask_mod", "return_lse")

_CAUSAL = {"": False, "bottom_right": True}


def op_arguments(
    arrays: dict[str, Any],
    scale: float | None = None,
    softcap: float | None = None,
    causal: bool | str = False,
    window: Any = None,
    dropout_p: float = 0.0,
    layout: str = "bhsd",
    score_mod: str = "",
    mask_mod: str = "",
    return_lse: bool = False,
) -> tuple[Any, ...]:
    """Those that come before `keeps_state`."""
    alignment = causal if isinstance(causal, str) else "bottom_right" if causal else ""
    reach = (None, *window) if isinstance(window, (tuple, list)) else (window, None, None)
    plain = (scale, softcap, alignment, *reach, dropout_p, layout, score_mod, mask_mod, return_lse)
    return list(arrays.values()), " ".join(arrays), *plain


def options_of(
    arrays: list[Any],
    names: str,
    scale: float | None,
    softcap: float | None,
    alignment: str,
    window: int | None,
    left: int | None,
    right: int | None,
    dropout_p: float,
    layout: str,
    score_mod: str,
    mask_mod: str,
    return_lse: bool,
    keeps_state: bool = False,
    others: str = "",
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arrays and the other options, by name."""
    return dict(zip(names.split(), arrays, strict=True)), {
        "scale": scale,
        "softcap": softcap,
        "causal": _CAUSAL.get(alignment, alignment),
        "window": window if left is right is None else (left, right),
        "dropout_p": dropout_p,
        "layout": layout,
        "score_mod": score_mod,
        "mask_mod": mask_mod,
        "return_lse": bool(return_lse),
        **_other_options(others),
    }


@lru_cache(maxsize=256)
def graph_of(text: str) -> Graph:
    return Graph.from_json(json.loads(text))


@lru_cache(maxsize=256)
def _other_options(text: str) -> dict[str, Any]:
    options = ast.literal_eval(text or "{}")
    return {name: _schedule(value) if name == "schedule" else value for name, value in options.items()}


def _schedule(fields: dict[str, Any]) -> Schedule:
    given: dict[str, Any] = {name: _schedule(value) if type(value) is dict else value for name, value in fields.items()}
    return Schedule(**given)
