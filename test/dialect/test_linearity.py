"""A weight region that is not linear would give results that depend on the tile sizes."""

import pytest

from attn_passes.conversion import text
from support.programs import Program


def with_weight_region(code):
    program = Program()
    q = program.argument([1, 4, 4])
    region = f"""}} weight {{
      ^bb0(%w: f32):
        %zero = arith.constant 0.0 : f32
        %two = arith.constant 2.0 : f32
        %kept = arith.constant true
        %new = {code} : f32
        attn.yield %new : f32
      }} -> """
    return program.text(program.attention("bmd,bkd,bkn->bmn", q, q, q)).replace("} -> ", region)


@pytest.mark.parametrize(
    "code", ["arith.mulf %two, %w", "arith.divf %w, %two", "arith.select %kept, %w, %zero", "math.fma %w, %two, %w"]
)
def test_a_multiple_of_the_weight_is_accepted(code):
    assert code.split()[0] in text.write(text.read(with_weight_region(code)))


@pytest.mark.parametrize(
    "code",
    [
        "arith.mulf %w, %w",
        "arith.divf %two, %w",
        "arith.addf %w, %two",
        "arith.select %kept, %w, %two",
        "math.sqrt %w",
        "arith.mulf %two, %two",
    ],
)
def test_anything_else_is_refused(code):
    with pytest.raises(text.InvalidIR, match="weight region"):
        text.read(with_weight_region(code))
