"""Parses inline PTX."""

import re
from functools import cache
from typing import NamedTuple


class Address(NamedTuple):
    base: str | int
    offset: int


class Instruction(NamedTuple):
    text: str
    words: tuple[str, ...]
    """The opcode and its modifiers."""
    operands: list
    """Each is a name, an integer, an `Address`, or a list of them for braces and for a tensor map with coordinates."""
    guard: str | None
    is_guard_negated: bool


class Label(NamedTuple):
    name: str


class Declaration(NamedTuple):
    type: str
    names: list[str]


@cache
def parse(text):
    """Scopes are ignored, so each name must be declared once."""
    statements = []
    for line in re.sub(r"//.*|\$\{:uid\}", "", text).split(";"):
        line = line.lstrip("{} \t\n").rstrip()
        while label := re.match(r"(\w+):(?!:)[\s{}]*", line):
            statements.append(Label(label[1]))
            line = line[label.end() :]
        if declared := re.fullmatch(r"\.reg\s*\.(\w+)\s+(.*)", line, re.DOTALL):
            statements.append(Declaration(declared[1], re.findall(r"[%\w]+", declared[2])))
        elif line:
            statements.append(_instruction(line))
    return statements


def _instruction(line):
    negation, guard, opcode, rest = re.fullmatch(r"(?:@(!?)(\S+)\s+)?([\w.:]+)(.*)", line, re.DOTALL).groups()
    tokens = iter(re.findall(r"[\[\]{}]|-?[$%\w.]+", rest))
    return Instruction(line, tuple(opcode.split(".")), _operands(tokens), guard, bool(negation))


def _operands(tokens):
    operands = []
    for token in tokens:
        if token in "]}":
            break
        if token == "{":
            operands.append(_operands(tokens))
        elif token == "[":
            base, *rest = _operands(tokens)
            operands.append([base, *rest] if rest and isinstance(rest[0], list) else Address(base, sum(rest)))
        elif re.fullmatch(r"0[fF]\w{8}", token):
            operands.append(int(token[2:], 16))
        else:
            operands.append(int(token.rstrip("U"), 0) if re.match(r"-?\d", token) else token)
    return operands
