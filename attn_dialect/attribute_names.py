"""The names that an op's attributes may have. A misspelt one must not pass for a tag, which nothing reads."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

CONFIG = "decomposition_config"
KEY_CONFIG = "key_config"
"""The backward op has a second config, for its grid over keys."""
TUNED_CONFIG = "tuned_config"
"""A config that was tuned for some GPU, and is set aside on any other target."""
SEGMENTS = "operandSegmentSizes"
_IREE_MARKS = ("root_op", "__tuning_spec_applied__")
IREE_TUNING = ("lowering_config", "compilation_info", *_IREE_MARKS)
"""What IREE's tuner leaves on an attention."""
MATMUL_REQUESTS = ("mma_kind", "k_pack", "lowering_config")

_ATTENTIONS = ("attn.attention", "attn.online_attention", "attn.attention_backward")
SCHEDULE_ATTRIBUTES = {
    **dict.fromkeys(_ATTENTIONS, (CONFIG, KEY_CONFIG, TUNED_CONFIG, *IREE_TUNING)),
    "attn.grid": (CONFIG,),
    "attn.matmul": MATMUL_REQUESTS,
}
"""What an op takes beside the attributes that give its meaning."""


def unknown_attribute(op_name: str, declared: Collection[str], names: Iterable[str]) -> str | None:
    """The complaint about the first of `names` that the op does not take."""
    known = [*declared, *SCHEDULE_ATTRIBUTES.get(op_name, ())]
    for name in names:
        if name in known or ("." in name and not name.startswith("attn.")):
            continue
        meant = likely_meant(name, known)
        # The tags in `qk_attrs` and `pv_attrs` land on the matmuls, and need no prefix.
        if meant or op_name != "attn.matmul":
            listed = ", ".join(sorted(set(known) - {SEGMENTS, *_IREE_MARKS})) or "none"
            advice = f"did you mean '{meant}'?" if meant else f"it takes {listed}."
            return f"has an unknown attribute '{name}': {advice} A tag needs a dialect prefix, as in 'my.tag'"
    return None


def misplaced_band(declared: Collection[str], attributes: Mapping[str, Any]) -> str | None:
    """The complaint about a band under a name that would pass for a tag, such as `atn.band`."""
    for name, value in attributes.items():
        if name not in declared and value.name == "attn.band":
            return f"has a band in '{name}', where nothing reads it: it must be the attention's own attribute 'band'"
    return None


def likely_meant(name: str, known: Collection[str]) -> str | None:
    """The known name that this one is a misspelling of."""
    return next(iter(get_close_matches(name.removeprefix("attn.").lower(), known, cutoff=0.7)), None)
