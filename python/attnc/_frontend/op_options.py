"""The options of a call as arguments of the custom op attnc::attention, and back. This module does not import torch."""

from typing import Any

SCHEMA = (
    "Tensor[] arrays, str names, float? scale, float? softcap, str causal, int? window, int? left, int? right, "
    "float dropout_p, str layout, str score_mod, str mask_mod, bool return_lse"
)
"""`names` has a word for each of `arrays`. A window is a size or has two sides. Functions are traced graphs as JSON."""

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
    alignment = causal if isinstance(causal, str) else "bottom_right" if causal else ""
    reach = (None, *window) if isinstance(window, (tuple, list)) else (window, None, None)
    plain = (scale, softcap, alignment, *reach, dropout_p, layout, score_mod, mask_mod, return_lse)
    return list(arrays.values()), " ".join(arrays), *plain


def options_of(arrays: list[Any], names: str, *plain: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arrays and the other options, by name."""
    scale, softcap, alignment, window, left, right, dropout_p, layout, score_mod, mask_mod, return_lse = plain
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
    }
