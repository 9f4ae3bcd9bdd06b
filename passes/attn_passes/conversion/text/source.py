"""A user's file, and the way back to it from the text that MLIR reads."""

import codecs
import re
from bisect import bisect_right
from io import BytesIO, TextIOWrapper
from itertools import accumulate

from attn_passes.conversion.text.diagnostics import Diagnostic, InvalidIR, Place
from attn_passes.conversion.text.old_spellings import respelled
from attn_passes.conversion.text.scanner import ScanError, Span, check_nesting
from attn_passes.conversion.text.syntax import Piece, expand
from attn_passes.limits import MAX_NESTING, check_source_size

BYTECODE_MAGIC = b"ML\xefR"
PARSED_FILE = "-"
"""The file that MLIR's bindings name for text parsed from memory."""

_RESULT = re.compile(r"%([\w$.-]+)[^=\n]*=\s*$")
_ARGUMENT = re.compile(r"%([\w$.-]+)")


class Source:
    """Text is held as Latin-1, one character for each byte, because MLIR's columns count bytes."""

    def __init__(self, content: str | bytes, name: str, first_line: int = 1) -> None:
        check_source_size(name, len(content))
        data = (content.encode() if isinstance(content, str) else content).removeprefix(codecs.BOM_UTF8)
        is_bytecode = data.startswith(BYTECODE_MAGIC)
        self.name, self.first_line = name, first_line
        self.text = "" if is_bytecode else TextIOWrapper(BytesIO(data), "latin-1").read()
        self._lines = _line_starts(self.text)
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InvalidIR(Diagnostic(self._place_of(0), "the text is in UTF-16; MLIR is read as UTF-8"))
        try:
            check_nesting(self.text, MAX_NESTING)
            self._pieces: list[Piece] = respelled(self.text, expand(self.text, Span(0, len(self.text))))
        except ScanError as error:
            raise InvalidIR(Diagnostic(self._place_of(error.offset), str(error))) from None
        texts = [piece if isinstance(piece, str) else self.text[piece.start : piece.end] for piece in self._pieces]
        expanded = "".join(texts)
        self._piece_starts = [0, *accumulate(map(len, texts[:-1]))]
        self._expanded_lines = _line_starts(expanded)
        self.for_mlir = data if is_bytecode else expanded.encode("latin-1")

    def place(self, parsed: Place) -> Place:
        """Where a place that MLIR names lies in the user's file."""
        offset = self._offset(parsed)
        if offset is not None:
            return self._place_of(offset)
        return parsed if parsed.line or parsed.file not in (Place().file, PARSED_FILE) else Place(self.name)

    def value_name(self, parsed: Place, is_argument: bool) -> str | None:
        """What the user called the block argument at that place, or the first result of the op there."""
        offset = self._offset(parsed)
        if offset is None:
            return None
        if is_argument:
            found = _ARGUMENT.match(self.text, offset)
        else:
            line_start = self._lines[bisect_right(self._lines, offset) - 1]
            found = _RESULT.search(self.text, max(line_start, offset - 200), offset)
        return found and found[1]

    def _offset(self, parsed: Place) -> int | None:
        if parsed.file != PARSED_FILE or not self.text or not 1 <= parsed.line <= len(self._expanded_lines):
            return None
        offset = self._expanded_lines[parsed.line - 1] + max(parsed.column - 1, 0)
        index = bisect_right(self._piece_starts, offset) - 1
        # New text has no place of its own, so it takes the end of what was copied before it.
        while isinstance(piece := self._pieces[index], str):
            index -= 1
        return min(piece.start + offset - self._piece_starts[index], piece.end)

    def _place_of(self, offset: int) -> Place:
        line = bisect_right(self._lines, offset) - 1
        return Place(self.name, self.first_line + line, offset - self._lines[line] + 1)


def _line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in re.finditer("\n", text))]
