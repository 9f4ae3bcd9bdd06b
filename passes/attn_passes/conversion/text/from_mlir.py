"""Builds xDSL ops from a module that MLIR has verified, by way of the generic form that MLIR prints.

xDSL's own parser refuses some valid attributes and changes others, and is several times slower.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from iree.compiler import ir
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr, UnregisteredOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue
from xdsl.utils.exceptions import ParseError

from attn_passes.conversion.text.attributes import AttributeReader, Verbatim, unquoted
from attn_passes.conversion.text.diagnostics import Diagnostic, InvalidIR, Place
from attn_passes.conversion.text.scanner import STRING, VALUE, Scanner
from attn_passes.conversion.text.source import Source
from attn_passes.conversion.text.syntax import DIALECTS, OP_CLASSES

RESOURCES = "attn.resources"
"""The module's attribute that carries the file's `{-# ... #-}` section."""

_HEAD = re.compile(rf"(?:(%\w+)(?::\d+)? = )?({STRING})\(([^)]*)\)(?:\[([^\]]*)\])?")
_LABEL = re.compile(r"\^\w+")
_PLACE = re.compile(rf"({STRING}):(\d+):(\d+)")
_NAME_LOCATION = re.compile(r'\("([^"]*)"[()]')
# MLIR makes up such names afresh, and an old one could mislead.
_MEANINGFUL_NAME = re.compile(r"(?!(?:arg\d+|c-?\d+(?:_\w+)?|(?:cst|true|false)(?:_\d+)?)$)[A-Za-z][\w.-]*", re.ASCII)

_unregistered = cache(UnregisteredOp.with_name)
_file_name = cache(unquoted)
_string = cache(StringAttr)


def place_in(location: str) -> Place:
    """The first file position in a location that MLIR printed."""
    found = _PLACE.search(location)
    return Place(_file_name(found[1]), int(found[2]), int(found[3])) if found else Place()


def from_mlir(module: ir.Module, source: Source) -> ModuleOp:
    options = {"print_generic_op_form": True, "assume_verified": True}
    text = module.operation.get_asm(use_local_scope=True, enable_debug_info=True, **options)
    root = _Reader(text, AttributeReader(module.context), source).op()
    assert isinstance(root, ModuleOp)
    if "dense_resource<" in text:
        _, opener, resources = module.operation.get_asm(**options).rpartition("\n{-#\n")
        if opener:
            root.attributes[RESOURCES] = Verbatim(opener + resources)
    return root


class _Reader(Scanner):
    def __init__(self, text: str, attributes: AttributeReader, source: Source) -> None:
        super().__init__(text)
        self.attributes, self.source = attributes, source
        # In generic form, MLIR never gives two values one name.
        self.values: dict[str, SSAValue] = {}

    def op(self, blocks: dict[str, Block] | None = None) -> Operation:
        head = self.match(_HEAD) or self.fail("expected an op")
        name = _file_name(head[2])
        properties = self[self.group("<").inner()] if self.at("<") else "{}"
        regions = []
        if self.take("("):
            regions.append(self.region())
            while self.take(","):
                regions.append(self.region())
            self.expect(")")
        attributes = self[self.group("{")] if self.at("{") else "{}"
        self.expect(":")
        inputs, results = self.signature()
        place, hint = self.location(is_argument=False)

        if name.startswith(DIALECTS) and name not in OP_CLASSES:
            raise InvalidIR(Diagnostic(place, f"the {name.partition('.')[0]} dialect has no op '{name}'"))
        if not properties.startswith("{"):
            raise InvalidIR(Diagnostic(place, f"'{name}' op must have a dictionary as its properties"))
        with _errors_at(place):
            inherent, discardable = self.attributes.entries(properties), self.attributes.entries(attributes)
            operands = list(map(self.use, VALUE.findall(head[3]), inputs))
            result_types = list(map(self.attributes.attribute, results))
        if name in OP_CLASSES:
            inherent, discardable = {}, inherent | discardable
        kind = OP_CLASSES.get(name) or (ModuleOp if blocks is None else _unregistered(name))
        op = kind.create(
            operands=operands,
            result_types=result_types,
            properties=inherent,
            attributes=discardable,
            location=_location(place),
            successors=[(blocks or {}).setdefault(label, Block()) for label in _LABEL.findall(head[4] or "")],
            regions=regions,
        )
        for result in op.results:
            self.define(head[1] if len(results) == 1 else f"{head[1]}#{result.index}", result, hint)
        return op

    def region(self) -> Region:
        self.expect("{")
        blocks: dict[str, Block] = {"^bb0": Block()}
        region = Region()
        while not self.take("}"):
            label = self.match(_LABEL)
            block = blocks.setdefault(label[0] if label else "^bb0", Block())
            region.add_block(block)
            if label:
                self.arguments(block)
            while self.text[self.position] not in "^}":
                block.add_op(self.op(blocks))
        return region

    def arguments(self, block: Block) -> None:
        if self.take("("):
            while not self.take(")"):
                name = self[self.token(VALUE, "an argument")]
                self.expect(":")
                spelling = self[self.type()]
                place, hint = self.location(is_argument=True)
                with _errors_at(place):
                    type_ = self.attributes.attribute(spelling)
                self.define(name, block.insert_arg(type_, len(block.args), _location(place)), hint)
                self.take(",")
        self.expect(":")

    def location(self, is_argument: bool) -> tuple[Place, str | None]:
        """The place, and the name of the value there."""
        self.expect("loc")
        text = self[self.group("(")]
        parsed, named = place_in(text), _NAME_LOCATION.match(text)
        return self.source.place(parsed), named[1] if named else self.source.value_name(parsed, is_argument)

    def use(self, name: str, type_: str) -> SSAValue:
        if name not in self.values:
            self.values[name] = ForwardDeclaredValue(self.attributes.attribute(type_))
        return self.values[name]

    def define(self, name: str, value: SSAValue, hint: str | None) -> None:
        if (early := self.values.get(name)) is not None:
            early.replace_all_uses_with(value)
        if hint and _MEANINGFUL_NAME.fullmatch(hint):
            value.name_hint = hint
        self.values[name] = value


@contextmanager
def _errors_at(place: Place) -> Iterator[None]:
    """MLIR does not look into our attributes and types, so a bad one shows only here."""
    try:
        yield
    except ParseError as error:
        raise InvalidIR(Diagnostic(place, error.msg)) from None


def _location(place: Place) -> FileLineColLoc:
    return FileLineColLoc(_string(place.file), IntAttr(place.line), IntAttr(place.column))
