"""The custom syntax of `attn` ops. MLIR knows only their generic form, so each is rewritten as text into the other."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

from xdsl.irdl import AttrSizedOperandSegments, OptionalDef, VariadicDef

from attn_dialect import OPS
from attn_dialect.attn.regions import DimensionOp
from attn_dialect.attribute_names import SEGMENTS
from attn_dialect.base import AttnOp
from attn_passes.conversion.text.scanner import STRING, STRING_OR_COMMENT, VALUE, ScanError, Scanner, Span

Piece = Span | str
"""A stretch of the original text, or new text."""


@dataclass(frozen=True)
class Syntax:
    """One op's instance of the grammar that `AttnOp` describes."""

    clauses: Mapping[str, tuple[int, int | None]]
    """The least and most values in each."""
    regions: tuple[str, ...]
    bare_first_clause: bool = False
    has_segments: bool = False
    is_dimension: bool = False

    @staticmethod
    @cache
    def of(op: type[AttnOp]) -> "Syntax":
        definition = op.get_irdl_definition()
        counts = {
            name: (0, 1) if isinstance(it, OptionalDef) else (0, None) if isinstance(it, VariadicDef) else (1, 1)
            for name, it in definition.operands
        }
        has_segments = any(isinstance(option, AttrSizedOperandSegments) for option in definition.options)
        return Syntax(counts, tuple(op.region_names()), op.BARE_FIRST_CLAUSE, has_segments, issubclass(op, DimensionOp))


DIALECTS = ("attn.", "attn_gpu.")
OP_CLASSES = {op.name: op for op in OPS}

# Up to 3.12, IREE wrote its two attention ops in this same grammar; it no longer reads that.
_OLD_IREE = Syntax({"ins": (4, 5), "outs": (1, 3)}, ("score",))
_CUSTOM_OP = re.compile(
    rf"{STRING_OR_COMMENT}|(?<![\w$.#!@%^-])"
    r"(?P<name>attn(?:_gpu)?\.[\w$.]++(?!\s*[=,])|iree_linalg_ext\.(?:online_)?attention(?=(?:\s|//[^\n]*+)*+\{))",
)
_GENERIC_OP = re.compile(rf'(?<![\w(])"(?P<name>attn(?:_gpu)?\.\w+)"(?=\([%)])|{STRING}')
_INTEGER = re.compile(r"\d+")


def expand(text: str, span: Span) -> list[Piece]:
    """That span of the text, with custom `attn` ops in generic form."""
    pieces: list[Piece] = []
    copied = searched = span.start
    while found := _CUSTOM_OP.search(text, searched, span.end):
        searched = found.end()
        if name := found["name"]:
            if name.startswith(DIALECTS) and name not in OP_CLASSES:
                if re.match(r"\s*\}", text[searched : searched + 80]):
                    continue  # The name of a unit attribute.
                raise ScanError(found.start(), f"custom op '{name}' is unknown")
            scanner = Scanner(text, searched)
            syntax = Syntax.of(OP_CLASSES[name]) if name in OP_CLASSES else _OLD_IREE
            rest = _expand_dimension(scanner) if syntax.is_dimension else _expand_op(scanner, syntax)
            pieces += [Span(copied, found.start()), '"', Span(*found.span()), '"', *rest]
            copied = searched = scanner.taken
    return [*pieces, Span(copied, span.end)]


def _expand_dimension(scanner: Scanner) -> list[Piece]:
    dim = scanner.token(_INTEGER, "the number of a dimension")
    scanner.expect(":")
    return ["() {dim = ", dim, "} : () -> ", scanner.type()]


def _expand_op(scanner: Scanner, syntax: Syntax) -> list[Piece]:
    attributes: list[list[Piece]] = [[span] for span in scanner.items("{")[1]] if scanner.at("{") else []
    clauses = [_clause(scanner, syntax, name) for name in syntax.clauses]
    if stray := re.compile(r"(?!loc\b)(\w+)\(%").match(scanner.text, scanner.position):
        scanner.fail(f"unexpected '{stray[1]}': the clauses are {', '.join(syntax.clauses)}, in that order")
    if syntax.has_segments:
        attributes.append([f"{SEGMENTS} = array<i32: {', '.join(str(len(values)) for values, _ in clauses)}>"])
    regions = [
        expand(scanner.text, scanner.group("{")) if position == 0 or scanner.match(_keyword(name, "{")) else ["{}"]
        for position, name in enumerate(syntax.regions)
    ]
    results = scanner.separated(scanner.type) if scanner.take("->") else []
    return [
        *_listed("(", [[value] for values, _ in clauses for value in values], ")"),
        *(_listed(" (", regions, ")") if regions else []),
        *_listed(" {", attributes, "}"),
        *_listed(" : (", [[type_] for _, types in clauses for type_ in types], ")"),
        *_listed(" -> (", [[type_] for type_ in results], ")"),
    ]


def _clause(scanner: Scanner, syntax: Syntax, name: str) -> tuple[list[Span], list[Span]]:
    """Its values and their types."""
    start, (least, most) = scanner.position, syntax.clauses[name]
    bare = syntax.bare_first_clause and name == next(iter(syntax.clauses))
    if not (scanner.at("%") if bare else scanner.match(_keyword(name, "("))):
        return scanner.fail("expected an operand" if bare else f"expected '{name}('") if least else ([], [])
    if not bare:
        scanner.expect("(")
    values = scanner.separated(lambda: scanner.token(VALUE, "an operand"))
    scanner.expect(":")
    types = scanner.separated(scanner.type)
    if not bare:
        scanner.expect(")")
    if len(values) != len(types):
        raise ScanError(start, f"'{name}' has {len(values)} operands but {len(types)} types")
    if not least <= len(values) <= (most or len(values)):
        raise ScanError(start, f"'{name}' takes from {least} to {most} operands, got {len(values)}")
    return values, types


@cache
def _keyword(name: str, opener: str) -> re.Pattern[str]:
    return re.compile(rf"{name}\s*(?={re.escape(opener)})")


def _listed(opener: str, items: Sequence[Sequence[Piece]], closer: str) -> list[Piece]:
    return [opener, *[piece for item in items for piece in (", ", *item)][1:], closer]


def contract(text: str) -> str:
    """Text that MLIR printed, with valid `attn` ops in their custom syntax."""
    parts: list[str] = []
    copied = searched = 0
    while found := _GENERIC_OP.search(text, searched):
        searched = found.end()
        if op := OP_CLASSES.get(found["name"]):
            scanner = Scanner(text, searched)
            parts += [text[copied : found.start()], op.name, _contract_op(scanner, Syntax.of(op))]
            copied = searched = scanner.taken
    return "".join([*parts, text[copied:]])


def _contract_op(scanner: Scanner, syntax: Syntax) -> str:
    values = scanner.texts("(")
    regions = scanner.texts("(") if scanner.at("(") else []
    attributes = {entry.partition(" = ")[0]: entry for entry in (scanner.texts("{") if scanner.at("{") else [])}
    scanner.expect(":")
    types, results = scanner.signature()
    if syntax.is_dimension:
        return f" {attributes['dim'].split()[2]} : {results[0]}"

    if syntax.has_segments:
        counts = list(map(int, _INTEGER.findall(attributes.pop(SEGMENTS).partition(":")[2])))
    else:
        spare = len(values) - sum(least for least, _ in syntax.clauses.values())
        counts = [least or spare for least, _ in syntax.clauses.values()]
    words = ["{" + ", ".join(attributes.values()) + "}"] if attributes else []
    operands = zip(values, types, strict=True)
    for position, (name, count) in enumerate(zip(syntax.clauses, counts, strict=True)):
        if count:
            clause = " : ".join(map(", ".join, zip(*islice(operands, count), strict=True)))
            words.append(clause if position == 0 and syntax.bare_first_clause else f"{name}({clause})")
    for position, (name, region) in enumerate(zip(syntax.regions, regions, strict=True)):
        if position == 0:
            words.append(contract(region))
        elif region[1:-1].strip():
            words += [name, contract(region)]
    if results:
        words += ["->", ", ".join(results)]
    return "".join(f" {word}" for word in words)
