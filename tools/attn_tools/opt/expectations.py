"""--verify-diagnostics: compares diagnostics with the `expected-error` comments of the input."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from attn_passes.conversion.text import Diagnostic, Place

_COMMENT = re.compile(
    r"expected-(?P<severity>error|note|remark|warning)(?P<regex>-re)? *"
    r"(?:@(?P<offset>[+-]\d+|above|below))? *\{\{(?P<text>.*)\}\}\s*$"
)


@dataclass(frozen=True)
class Expectation:
    comment: Place
    line: int
    severity: str
    text: str
    is_regex: bool

    def is_met_by(self, diagnostic: Diagnostic) -> bool:
        # In an `-re` comment, regular expressions stand in double braces amid plain text.
        parts = re.split(r"\{\{(.*?)\}\}", self.text) if self.is_regex else [self.text]
        pattern = "".join(f"(?:{part})" if i % 2 else re.escape(part) for i, part in enumerate(parts))
        at_line = (diagnostic.place.line, diagnostic.severity) == (self.line, self.severity)
        return at_line and re.search(pattern, diagnostic.message) is not None


def _expectations(text: str, name: str, first_line: int) -> Iterator[Expectation]:
    comments = {
        number: found for number, line in enumerate(text.split("\n"), first_line) if (found := _COMMENT.search(line))
    }
    for number, found in comments.items():
        if step := {"above": -1, "below": 1}.get(found["offset"]):
            line = number
            while line in comments:
                line += step
        else:
            line = number + int(found["offset"] or 0)
        place = Place(name, number, found.start() + 1)
        yield Expectation(place, line, found["severity"], found["text"], bool(found["regex"]))


def mismatches(diagnostics: Sequence[Diagnostic], text: str, name: str, first_line: int) -> list[Diagnostic]:
    expected = list(_expectations(text, name, first_line))
    return [
        *(
            Diagnostic(it.place, f"unexpected {it.severity}: {it.message}")
            for it in diagnostics
            if not any(expectation.is_met_by(it) for expectation in expected)
        ),
        *(
            Diagnostic(it.comment, f'expected {it.severity} "{it.text}" was not produced')
            for it in expected
            if not any(map(it.is_met_by, diagnostics))
        ),
    ]
