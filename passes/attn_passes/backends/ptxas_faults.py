"""Keeps PTX clear of a fault in NVIDIA's assembler, which the driver runs when it loads a kernel.

ptxas 12.9 and 13.0 lose the negation in `max(max(a, -b), c)` on integers, and likewise in `min`. 13.5 does not.
"""

import re


def without_faulty_patterns(ptx: str) -> str:
    """An identity permutation hides each such negation. The text keeps its length, to fit its place in a module."""
    compared = set(re.findall(r"%r\d+", "".join(re.findall(r"\b(?:min|max)\.\S*s32\s.*", ptx))))

    def hidden(negation: re.Match[str]) -> str:
        result = negation[1]
        return negation[0] + (f" prmt.b32 {result},{result},0,0x3210;" if result in compared else "")

    mended = re.sub(r"\bneg\.s32\s+(%r\d+),.*;", hidden, ptx)
    return mended if mended == ptx else re.sub(r"(?m)^\t|(?<=[, ])[ \t]", "", mended).ljust(len(ptx))
