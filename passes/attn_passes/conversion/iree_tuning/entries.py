"""Takes IREE's attributes apart, from the text that MLIR prints for them."""

import json
import re
from contextlib import suppress

from attn_passes.conversion.text.scanner import Scanner

Entries = dict[str, str]
"""The text of each value."""


def entries_in(text: str, opener: str) -> Entries:
    """The `key = value` pairs within the first such bracket."""
    if opener not in text:
        return {}
    pairs = (entry.partition(" = ") for entry in Scanner(text, text.index(opener)).texts(opener))
    return {key: value for key, _, value in pairs}


def numbers_in(text: str) -> list[int] | None:
    """The integers of an array, or a lone integer. None if the text is anything else, or holds a negative one."""
    with suppress(ValueError):
        parsed = json.loads(re.sub(r" : (i\d+|index)", "", text))
        numbers = parsed if isinstance(parsed, list) else [parsed]
        if all(type(number) is int and number >= 0 for number in numbers):
            return numbers
    return None


def basis_in(text: str) -> list[int] | None:
    """For `[counts, mapping]`, the count along each dimension of the op that it is on."""
    parts = [numbers_in(part) for part in Scanner(text).texts("[")] if text.startswith("[") else []
    match parts:
        case [list(counts), list(mapping)] if all(position < len(counts) for position in mapping):
            return [counts[position] for position in mapping]
    return None
