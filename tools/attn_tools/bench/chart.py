"""Draws each workload's ratio to the best peer as an SVG. It has no background, and colours that read on any."""

from collections.abc import Iterator
from html import escape
from itertools import accumulate

from attn_tools.bench.contestants import OURS
from attn_tools.bench.results import Result, Suites, shown_ratio, summary_of

_TEXT, _AHEAD, _BEHIND = "#768390", "#3d8bf2", "#d9822b"
_LINE = 17
"""The height of a row."""
_TOP = 30
_CHARACTER = 6.6
"""About the width of one."""
_BAR = 170
_LABEL = 100
_LONGEST_RATIO = 4
"""A bar stops here, so that one outlier does not flatten the rest. Its label has the true figure."""
_MOST_ROWS_IN_ONE_COLUMN = 16


def chart(suites: Suites) -> str:
    results = [result for its_results in suites.values() for result in its_results]
    names_width = round(_CHARACTER * max(len(it.name) for it in results)) + 12
    unit = _BAR / min(max(1.25, *(it.ratio or 0 for it in results)), _LONGEST_RATIO)
    columns, column_width = _columns(suites), names_width + _BAR + _LABEL
    shapes = [_text(0, 14, "attnc's speed over the fastest peer's. The line is at 1×.")]
    for number, column in enumerate(columns):
        left, top = number * column_width, _TOP
        for suite in column:
            shapes += _suite(suite, suites[suite], left, left + names_width, top, unit)
            top += _height(suites[suite])
    width, height = len(columns) * column_width, _TOP + max(sum(_height(suites[it]) for it in c) for c in columns)
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    style = f'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{_TEXT}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *shapes, "</svg>\n"])


def _height(results: list[Result]) -> int:
    return (len(results) + 1) * _LINE + 10


def _columns(suites: Suites) -> list[list[str]]:
    """Two of about one height, if there are many rows."""
    names, ends = list(suites), list(accumulate(map(_height, suites.values())))
    if len(names) == 1 or sum(map(len, suites.values())) <= _MOST_ROWS_IN_ONE_COLUMN:
        return [names]
    cut = min(range(1, len(names)), key=lambda count: abs(2 * ends[count - 1] - ends[-1]))
    return [names[:cut], names[cut:]]


def _suite(name: str, results: list[Result], left: int, zero: int, top: int, unit: float) -> Iterator[str]:
    yield _text(left, top + 12, name, 'font-weight="bold"')
    if summary := summary_of(results):
        figures = f"{shown_ratio(summary.mean)} geometric mean; {summary.range}"
        yield _text(zero, top + 12, figures, 'font-weight="bold"')
    for number, result in enumerate(results, 1):
        y, ratio = top + number * _LINE, result.ratio
        length = min(ratio or 0, _LONGEST_RATIO) * unit
        yield _text(left, y + 12, result.name)
        if ratio:
            colour = _AHEAD if ratio >= 1 else _BEHIND
            yield f'<rect x="{zero}" y="{y + 2}" width="{length:.1f}" height="12" rx="2" fill="{colour}"/>'
        yield _text(zero + max(length, unit) + 6, y + 12, _label(result))
    x, bottom = f"{zero + unit:.1f}", top + (len(results) + 1) * _LINE
    yield f'<line x1="{x}" y1="{top + _LINE - 1}" x2="{x}" y2="{bottom}" stroke="{_TEXT}" stroke-width="1.5"/>'


def _label(result: Result) -> str:
    if result.ratio:
        return f"{shown_ratio(result.ratio)} {result.best_peer}"
    return "no peer" if result.microseconds(OURS) else result.rows.get(OURS, {}).get("status", "")


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes and " "}{attributes}>{escape(text, quote=False)}</text>'
