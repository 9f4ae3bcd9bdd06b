"""Short names for the encodings of tiles. MLIR makes aliases only for the dialects that it knows."""

import re
from collections import Counter

from attn_passes.conversion.text.scanner import STRING

_ENCODING = re.compile(rf"{STRING}|#attn_gpu\.(?P<kind>\w+)<[^<>]*>")


def with_aliases(text: str) -> str:
    aliases: dict[str, str] = {}
    counts: Counter[str] = Counter()

    def shortened(found: re.Match[str]) -> str:
        if (kind := found["kind"]) and found[0] not in aliases:
            aliases[found[0]] = f"#{kind}{counts[kind] or ''}"
            counts[kind] += 1
        return aliases.get(found[0], found[0])

    body = _ENCODING.sub(shortened, text) if "#attn_gpu." in text else text
    return "".join(f"{alias} = {encoding}\n" for encoding, alias in aliases.items()) + body
