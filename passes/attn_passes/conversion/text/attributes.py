"""Attributes and types, from the text that MLIR prints."""

import math
import re
from collections.abc import Callable
from functools import cache

from iree.compiler import ir
from xdsl.dialects.builtin import ArrayAttr, BuiltinAttribute, DictionaryAttr, FunctionType, TensorType, UnitAttr
from xdsl.ir import Attribute, Data, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from attn_dialect import new_context
from attn_passes.conversion.text.scanner import STRING, Scanner

LONGEST_PARSED = 2048
"""Longer text is a payload, such as a model's weights, that no pass looks into."""
_MOST_EXPANDED = 2**16
"""xDSL holds every element of a tensor, even where the text gives one number for all."""

_SPLAT = re.compile(r"dense<[^<>]*> : \w+<((?:\d+x)+)")
_ENTRY = re.compile(rf"({STRING}|[\w$.]+)(?: = )?")


@irdl_attr_definition
class Verbatim(Data[str], BuiltinAttribute, TypeAttribute):
    """An attribute or a type that xDSL cannot hold exactly, carried as MLIR spells it."""

    name = "attn.verbatim"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        parser.raise_error("only the reader makes verbatim attributes")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)

    def print_builtin(self, printer: Printer) -> None:
        self.print_parameter(printer)


def unquoted(string: str) -> str:
    """The contents of a string literal that MLIR printed."""
    escape = re.compile(rb"\\([0-9A-F]{2}|.)")
    contents = escape.sub(lambda it: it[1] if len(it[1]) == 1 else bytes([int(it[1], 16)]), string[1:-1].encode())
    return contents.decode(errors="surrogateescape")


def _is_large_splat(text: str) -> bool:
    found = _SPLAT.match(text)
    return found is not None and math.prod(map(int, found[1].split("x")[:-1])) > _MOST_EXPANDED


class AttributeReader:
    """Reads each distinct text once."""

    def __init__(self, mlir: ir.Context) -> None:
        self._mlir, self._context = mlir, new_context()
        self.attribute: Callable[[str], Attribute] = cache(self._attribute)
        self.entries: Callable[[str], dict[str, Attribute]] = cache(self._entries)

    def _entries(self, text: str) -> dict[str, Attribute]:
        entries = {}
        for entry in Scanner(text).texts("{"):
            key = Scanner(entry).match(_ENTRY)
            assert key is not None
            value = entry[key.end() :]
            entries[unquoted(key[1]) if entry[0] == '"' else key[1]] = self.attribute(value) if value else UnitAttr()
        return entries

    def _attribute(self, text: str) -> Attribute:
        if text.startswith("{"):
            return DictionaryAttr(self.entries(text))
        if text.startswith("["):
            return ArrayAttr(map(self.attribute, Scanner(text).texts("[")))
        if text.startswith("("):
            inputs, results = (list(map(self.attribute, types)) for types in Scanner(text).signature())
            return FunctionType.from_lists(inputs, results)
        if text.startswith("tensor<") and "," in text:
            # An encoding that xDSL cannot hold must not hide the shape.
            shape, *encoding = Scanner(text, len("tensor")).texts("<")
            if encoding and isinstance(plain := self.attribute(f"tensor<{shape}>"), TensorType):
                return TensorType(plain.element_type, plain.get_shape(), self.attribute(encoding[0]))
        if text.startswith(("#attn.", "#attn_gpu.", "!attn_gpu.")):
            return Parser(self._context, text).parse_attribute()
        if len(text) > LONGEST_PARSED or "dense_resource<" in text or _is_large_splat(text):
            return Verbatim(text)
        try:
            parsed = Parser(self._context, text).parse_attribute()
            exact = str(parsed) == text or self._in_mlir(str(parsed)) == self._in_mlir(text)
        except Exception:  # xDSL refuses valid MLIR with errors of many types.
            exact = False
        return parsed if exact else Verbatim(text)

    def _in_mlir(self, text: str) -> ir.Attribute:
        return ir.Attribute.parse(text, self._mlir)
