"""Attributes that published tuning specs hold, and that IREE itself no longer reads."""

import re
from collections.abc import Iterator, Sequence

from attn_passes.conversion.text.scanner import STRING_OR_COMMENT, Span
from attn_passes.conversion.text.syntax import Piece

_SPELLINGS = {
    r"virtual_mma_layout<\s*intrinsic\s*=": "virtual_mma_layout<",
    r"#iree_gpu\.mma_layout<\s*VMFMA": "#iree_gpu.virtual_mma_layout<VMFMA",
    r"#iree_gpu\.mma_schedule<\s*intrinsic\s*=([^<>]*(?:<\w+>)?[^<>]*)>": r"{mma_kind =\1}",
    r"translation_info<\s*(?:pipeline\s*=\s*)?LLVMGPU(\w+)": r"translation_info<pipeline = #iree_gpu.pipeline<\1>",
    r"<\s*pipeline\s*=\s*LLVMGPU(\w+)": r"<pipeline = #iree_gpu.pipeline<\1>",
    r"prefetch_shared_memory\s*=\s*true": "prefetch_num_stages = 2",
    r"prefetch_shared_memory\s*=\s*false": "prefetch_num_stages = 0",
}
_OLD = re.compile(f"{STRING_OR_COMMENT}|(?P<old>{'|'.join(_SPELLINGS)})")


def respelled(text: str, pieces: Sequence[Piece]) -> list[Piece]:
    """The same pieces of the text, with today's spellings."""
    if "#iree_gpu." not in text and "#iree_codegen." not in text:
        return list(pieces)
    return [part for piece in pieces for part in ([piece] if isinstance(piece, str) else _parts(text, piece))]


def _parts(text: str, span: Span) -> Iterator[Piece]:
    copied = span.start
    for found in _OLD.finditer(text, *span):
        if spelling := found["old"]:
            for old, new in _SPELLINGS.items():
                spelling = re.sub(old, new, spelling)
            yield from (Span(copied, found.start()), spelling)
            copied = found.end()
    yield Span(copied, span.end)
