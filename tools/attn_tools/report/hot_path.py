"""Finds, in a kernel's assembly, the instructions that most iterations of its loop of matmuls run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

MATRIX, EXPONENTIAL = "matrix", "exponential"


class Syntax(NamedTuple):
    kind_of: Callable[[str], str]
    """Of an instruction."""
    branch: re.Pattern[str]
    """Its group is the label."""
    dead_end: re.Pattern[str]
    """An instruction after which the next one never runs."""


@dataclass(eq=False)
class _Block:
    instructions: list[str] = field(default_factory=list)
    successors: list["_Block"] = field(default_factory=list)


class _Path(NamedTuple):
    kinds: tuple[str, ...] = ()
    instructions: tuple[str, ...] = ()

    def cost(self) -> tuple[int, int]:
        return -self.kinds.count(MATRIX), len(self.kinds)


def hot_path(lines: list[str], syntax: Syntax) -> list[str]:
    """`lines` are labels and instructions. The result is empty if no loop has a matrix instruction.

    Of the ways round an innermost loop of matmuls that do them all and take an exponential, this is the shortest. So it
    leaves out the masking of a tile on an edge, and the rescaling when a maximum moves.
    """
    order = _reverse_postorder(_entry_block(lines, syntax))
    found: list[tuple[_Block, _Path]] = []
    for first in reversed(range(len(order))):
        body = _loop_body(order[first:])
        if body and not any(header in body for header, _ in found):
            path = _best_way_round(body, syntax)
            found += [(body[0], path)] * (MATRIX in path.kinds)
    return list(min((path for _, path in found), key=_Path.cost, default=_Path()).instructions)


def _entry_block(lines: list[str], syntax: Syntax) -> _Block:
    labelled = {line[:-1]: _Block() for line in lines if line.endswith(":")}
    entry = block = _Block()
    for line in lines:
        if line.endswith(":"):
            block.successors.append(block := labelled[line[:-1]])
            continue
        block.instructions.append(line)
        if branch := syntax.branch.fullmatch(line):
            block.successors.append(labelled[branch[1]])
        if syntax.dead_end.match(line):
            block = _Block()
        elif branch:
            block.successors.append(block := _Block())
    return entry


def _reverse_postorder(entry: _Block) -> list[_Block]:
    """In this order, only a loop's own branches lead back."""
    finished, seen, stack = [], {entry}, [entry]
    while stack:
        if following := next((block for block in stack[-1].successors if block not in seen), None):
            seen.add(following)
            stack.append(following)
        else:
            finished.append(stack.pop())
    return finished[::-1]


def _loop_body(blocks: list[_Block]) -> list[_Block]:
    """Those on a way from the first back to it, in order."""
    header, reached = blocks[0], {blocks[0]}
    for block in blocks:
        reached.update(block.successors if block in reached else ())
    body: set[_Block] = set()
    for block in reversed(blocks):
        if block in reached and (header in block.successors or not body.isdisjoint(block.successors)):
            body.add(block)
    return [block for block in blocks if block in body]


def _best_way_round(body: list[_Block], syntax: Syntax) -> _Path:
    ways: dict[_Block, list[_Path]] = {block: [] for block in body} | {body[0]: [_Path()]}
    rounds: list[_Path] = []
    for block in body:
        kinds = tuple(map(syntax.kind_of, block.instructions))
        ranked = sorted(ways.pop(block), key=_Path.cost, reverse=True)
        # The best with an exponential, and the best without.
        for way in {EXPONENTIAL in way.kinds: way for way in ranked}.values():
            longer = _Path(way.kinds + kinds, way.instructions + tuple(block.instructions))
            for successor in block.successors:
                (rounds if successor is body[0] else ways.get(successor, [])).append(longer)
    return min(rounds, key=lambda way: (EXPONENTIAL not in way.kinds, way.cost()))
