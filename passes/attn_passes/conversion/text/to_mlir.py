"""Prints xDSL ops in generic form for MLIR to parse. Locations carry the source positions and the values' names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import count

from xdsl.dialects.builtin import FileLineColLoc, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from attn_dialect.base import name_of
from attn_passes.conversion.text.from_mlir import RESOURCES

_HIDDEN = ("op_name__", RESOURCES)
# Other dialects' printers may name arguments and groups of results themselves, and then disagree with a hint.
_TAKE_HINTS = ("attn.", "attn_gpu.", "func.", "scf.", "linalg.", "iree_linalg_ext.")
_NEEDS_ESCAPE = re.compile(rb"[^ !#-\[\]-~]")


def generic_text(root: Operation) -> str:
    writer = _Writer()
    writer.op(root)
    return "".join([*writer.parts, str(root.attributes.get(RESOURCES, ""))])


@cache
def _quoted(string: str) -> str:
    data = string.encode(errors="surrogateescape")
    return '"' + _NEEDS_ESCAPE.sub(lambda it: b"\\%02X" % it[0][0], data).decode() + '"'


def _location(location: Attribute, hint: str | None) -> str:
    text = "unknown"
    if isinstance(location, FileLineColLoc):
        text = f"{_quoted(location.filename.data)}:{location.line.data}:{location.column.data}"
    return f" loc({_quoted(hint)}({text}))" if hint else f" loc({text})"


class _Writer:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.numbers: defaultdict[SSAValue | Block, int] = defaultdict(count().__next__)
        # By identity: hashing an attribute is slow, and takes 0.0 and -0.0 for one.
        self.spellings: dict[int, str] = {}

    def spelled(self, attribute: Attribute) -> str:
        if id(attribute) not in self.spellings:
            self.spellings[id(attribute)] = str(attribute)
        return self.spellings[id(attribute)]

    def names(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(f"%{self.numbers[value]}" for value in values)

    def types(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(self.spelled(value.type) for value in values)

    def entries(self, attributes: Mapping[str, Attribute]) -> str:
        return ", ".join(
            _quoted(key) if isinstance(value, UnitAttr) else f"{_quoted(key)} = {self.spelled(value)}"
            for key, value in attributes.items()
            if key not in _HIDDEN
        )

    def op(self, op: Operation) -> None:
        write, takes_hints = self.parts.append, name_of(op).startswith(_TAKE_HINTS)
        if op.results:
            write(f"{self.names(op.results)} = ")
        write(f"{_quoted(name_of(op))}({self.names(op.operands)})")
        if op.successors:
            write("[" + ", ".join(f"^bb{self.numbers[block]}" for block in op.successors) + "]")
        if op.properties:
            write(f" <{{{self.entries(op.properties)}}}>")
        for position, region in enumerate(op.regions):
            write(", " if position else " (")
            self.region(region, takes_hints)
        write(")" if op.regions else "")
        write(f" {{{self.entries(op.attributes)}}} : ({self.types(op.operands)}) -> ({self.types(op.results)})")
        named = len(op.results) == 1 or (op.results and takes_hints)
        write(_location(op.location, op.results[0].name_hint if named else None) + "\n")

    def region(self, region: Region, takes_hints: bool) -> None:
        self.parts.append("{\n")
        for block in region.blocks:
            arguments = (
                f"{self.names([it])}: {self.types([it])}{_location(it.location, it.name_hint if takes_hints else None)}"
                for it in block.args
            )
            self.parts.append(f"^bb{self.numbers[block]}({', '.join(arguments)}):\n")
            for op in block.ops:
                self.op(op)
        self.parts.append("}")
