"""Edits that change how a kernel runs and not what it computes. Each must be refused, or give the right numbers."""

import re
import sys
import traceback
from collections import Counter
from difflib import unified_diff
from random import Random

import pytest

from attn_dialect.base import OpError
from attn_dialect.gpu.kernel import STAGES
from attn_passes.conversion.text import InvalidIR
from support.emulator.device import Device
from support.gpu_samples import SAMPLES

_SIZES = "stages readers writers in_flight warps warp offset barriers registers k_run ctas_per_sm cluster fields vector"
_FLAGS = "aligned asynchronous init cluster multicast proxy_fence direct"
_SYNCHRONIZING = "barrier release commit commit_group wait_group ping_pong grid_dependency"
_MOVABLE = f"{_SYNCHRONIZING} wait acquire wgmma wgmma_wait mma tma_load copy deposit fetch read send receive"


def _any_of(words):
    return f"(?:{'|'.join(words.split())})\\b"


def _replace_one(random, text, pattern, replacement):
    """Kinds are drawn before places, so that a rare kind is not drowned."""
    found = list(re.finditer(pattern, text))
    if not found:
        return text
    kind = random.choice(found)["kind"] if random.random() < 0.3 else random.choice(sorted({m["kind"] for m in found}))
    match = random.choice([match for match in found if match["kind"] == kind])
    return text[: match.start()] + replacement(match) + text[match.end() :]


def _near(random, match):
    number = int(match["number"])
    other = random.choice([number + 1, number - 1, 2 * number, number // 2, number + 8, abs(number - 8), 1])
    return f"{match['kind']} = {other}"


def change_size(random, text):
    edited = _replace_one(random, text, rf"\b(?P<kind>{_any_of(_SIZES)}) = (?P<number>\d+)", lambda m: _near(random, m))
    return without_places(edited) if random.random() < 0.7 else edited


def change_encoding(random, text):
    aliases, brace, rest = text.partition("module {")
    aliases = _replace_one(random, aliases, r"(?P<kind>\w+) = (?P<number>\d+)", lambda match: _near(random, match))
    return without_places(aliases + brace + rest)


def drop_flag(random, text):
    return _replace_one(random, text, rf"(?<=[{{ ])(?P<kind>{_any_of(_FLAGS)})(?:, |(?=}}))", lambda _: "").replace(
        ", }", "}"
    )


def drop_or_repeat_op(random, text):
    line = rf"(?m)^ *attn_gpu\.(?P<kind>{_any_of(_SYNCHRONIZING)}).*\n"
    return _replace_one(random, text, line, lambda match: match[0] * random.choice([0, 0, 2]))


def move_op(random, text):
    """Within its block, as far as its uses may allow."""
    lines = text.splitlines(keepends=True)
    places = [place for place, line in enumerate(lines) if re.search(rf"attn_gpu\.{_any_of(_MOVABLE)}(?!<)", line)]
    if not places:
        return text
    line = lines.pop(start := random.choice(places))
    indent, step = re.match(" *", line)[0], random.choice([-1, 1])
    stops = []
    for place in range(start - (step < 0), len(lines) if step > 0 else 0, step):
        if not lines[place].startswith(indent):
            break
        if re.match(rf"{indent}(%.* = )?(attn_gpu|scf)\.", lines[place]) and place != start:
            stops.append(place)
    lines.insert(random.choice(stops[:4] or [start]), line)
    return "".join(lines)


def change_stage(random, text):
    return _replace_one(random, text, r'(?P<kind>stage) = "\w+"', lambda _: f'stage = "{random.choice(STAGES)}"')


def without_places(text):
    """The compiler then finds new ones in shared memory."""
    return re.sub(r"(?:offset|barriers) = -?\d+ : i64, ", "", text)


_WEIGHTS = {change_size: 5, change_encoding: 2, drop_flag: 2, drop_or_repeat_op: 3, move_op: 5, change_stage: 0.3}


def rescheduled(random, text):
    edited = text
    while edited == text:
        [edit] = random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        edited = edit(random, text)
    return edited


def outcome_of(seed):
    """Gives "refused", "right", or what went wrong."""
    random = Random(seed)
    name, sample = random.choice(list(SAMPLES.items()))
    source = sample.text(random.choice(["allocated"] * 8 + list(STAGES)))
    edited = rescheduled(random, source)
    with pytest.MonkeyPatch.context() as monkeypatch:
        Device(monkeypatch, sample.target)
        try:
            sample.check(edited)
        except (InvalidIR, OpError):
            return "refused"
        except Exception as error:
            changes = unified_diff(*(without_places(text).splitlines(True) for text in (source, edited)), name, n=1)
            return "".join([*changes, *traceback.format_exception(error, limit=-2)])
    return "right"


if __name__ == "__main__":
    counts = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        if (outcome := outcome_of(seed)) not in ("refused", "right"):
            print(f"case {seed}: {outcome}", flush=True)
            outcome = "fault"
        counts[outcome] += 1
    print(dict(counts))
    sys.exit(counts["fault"] > 0)
