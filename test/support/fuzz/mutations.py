"""Small random edits to valid input. Most keep the text well formed, so that they get past the parser."""

import re
from pathlib import Path

from attn_dialect.attn.config import TUNING_KEYS
from attn_passes.targets import TARGETS
from attn_tools.opt.steps import PASSES, TIDYING, options_of

NUMBERS = [
    0,
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    16,
    17,
    24,
    64,
    100,
    128,
    256,
    1024,
    4096,
    4097,
    2**16,
    2**30,
    2**31,
    2**32,
    2**62,
    -1,
]
TYPES = ["f32", "f16", "bf16", "f64", "f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f4E2M1FN", "i1", "i4", "i8", "i32", "i64"]
TYPES += ["ui8", "index", "complex<f32>"]
KINDRED_OPS = [
    "arith.addf arith.subf arith.mulf arith.divf arith.remf arith.maximumf arith.minnumf math.powf math.atan2",
    "math.tanh math.exp math.exp2 math.log math.sqrt math.sin math.erf math.erfc math.floor math.absf arith.negf",
    "arith.addi arith.subi arith.muli arith.divui arith.divsi arith.remsi arith.remui arith.minsi arith.maxui "
    "arith.ceildivsi arith.floordivsi arith.shli arith.shrsi arith.andi arith.xori math.ipowi",
    "arith.sitofp arith.uitofp arith.bitcast",
    "arith.index_cast arith.index_castui",
    "attn.index attn.extent",
    "attn_gpu.acquire attn_gpu.wait",
    "attn_gpu.commit attn_gpu.release",
    "attn_gpu.buffer attn_gpu.pipeline",
    "attn_gpu.to_operand attn_gpu.move_operand attn_gpu.convert_layout attn_gpu.lane_sums attn_gpu.vote attn.any",
    "attn_gpu.mma attn_gpu.blocked attn_gpu.striped attn_gpu.operand attn_gpu.swizzled attn_gpu.padded",
    "slt sle sgt sge ult uge eq ne",
]
_TOKEN = re.compile(r'"[^"\n]*"|[%#!@^]?[\w.$]+|->|\S')
_TYPE = r"(?:(?<=x)|\b)(?:b?f\d+|i\d+|index)\b"


def valid_files():
    """The stored files and the inputs of the lit tests, without their comments."""
    tests = Path(__file__).parents[2]
    paths = [*tests.glob("stored/*.mlir"), *tests.glob("lit/**/*.mlir"), *tests.parent.glob("examples/*.mlir")]
    texts = [path.read_text() for path in sorted(paths)]
    sources = [re.sub(r"(?m)^\s*//.*\n", "", text) for text in texts if "expected-error" not in text]
    return [source for source in sources if source.strip()]  # Some tests only name their inputs.


def _one(random, text, pattern, replacement):
    if not (found := list(re.finditer(pattern, text))):
        return text
    it = random.choice(found)
    return text[: it.start()] + str(replacement(it[0])) + text[it.end() :]


def _every(random, text, pattern, replacement):
    """Changing all the equals of a type or a size keeps the file consistent."""
    old = random.choice(re.findall(pattern, text) or [""])
    return re.sub(pattern, lambda it: str(replacement) if it[0] == old else it[0], text)


def _swap_with_kin(random, text, pattern):
    return _one(random, text, pattern, lambda _: random.choice(re.findall(pattern, text)))


def change_number(random, text):
    return _one(random, text, r"(?<![\w.%#-])\d+(?![\w.])", lambda _: random.choice(NUMBERS))


def change_size(random, text):
    return _every(random, text, r"(?<=[<x])(?:\d+|\?)(?=x)", random.choice([*NUMBERS[:-1], "?", "?", "?"]))


def change_type(random, text):
    return _every(random, text, _TYPE, random.choice(TYPES))


def change_encoding(random, text):
    return _every(random, text, r"(?<=, )#[a-z_]+\d*(?=>)", random.choice(re.findall(r"(?m)^#\w+", text) or [""]))


def change_tensors_elements(random, text):
    tensor = random.choice(re.findall(r"tensor<[^<>]*>", text) or ["tensor<f32>"])
    return text.replace(tensor, re.sub(_TYPE, random.choice(TYPES), tensor))


def change_op(random, text):
    names = random.choice(KINDRED_OPS).split()
    return _one(random, text, rf"\b(?:{'|'.join(map(re.escape, names))})\b", lambda _: random.choice(names))


def change_operand(random, text):
    """To one that is used nearby, which is likely to be in scope."""
    uses = list(re.finditer(r"%[\w#]++(?!:\d| =)", text))
    if not uses:
        return text
    at = random.randrange(len(uses))
    return text[: uses[at].start()] + random.choice(uses[max(at - 12, 0) : at + 1])[0] + text[uses[at].end() :]


def change_map(random, text):
    def edited(results):
        dims = re.findall(r"\w+", results)
        other = random.choice(re.findall(r"\b(?:d\d|[bmn]|k[12])\b", text) or ["0"])
        dims = random.choice([random.sample(dims, len(dims)), [*dims[1:], other], [other, *dims[1:]], dims[1:]])
        return f"-> ({', '.join(dims)})>"

    return (
        _one(random, text, r"-> \([\w, ]*\)>", edited)
        if random.random() < 0.7
        else _swap_with_kin(random, text, r"#\w+(?=[,\]])")
    )


def add_config(random, text):
    keys = random.sample(TUNING_KEYS, random.randint(1, 3))
    config = ", ".join(f"{key} = {random.choice(NUMBERS[:17])}" for key in keys)
    if "decomposition_config" in text:
        return _one(random, text, r"(?<=decomposition_config = )\{[^{}]*\}", lambda _: f"{{{config}}}")
    return _one(random, text, r"attn\.\w*attention\w* \{", lambda it: f"{it}decomposition_config = {{{config}}}, ")


def drop_part(random, text):
    parts = [r"\w+\(%[^()]*\)", r"\w+ = [^,{}]+, ", r", %\w+", r"(?m)^.*\n", r"\{\w+\}"]
    return _one(random, text, random.choice(parts), lambda _: "")


def move_line(random, text):
    lines = text.splitlines(keepends=True) or [""]
    at = random.randrange(len(lines))
    line = lines[at] if random.random() < 0.3 else lines.pop(at)
    lines.insert(max(at + random.randint(-4, 4), 0), line)
    return "".join(lines)


def garble(random, text):
    others = [*_TOKEN.findall(text), *'(){}<>[]",:=', "", "\0", "é", "//"]
    return _one(random, text, _TOKEN, lambda it: random.choice([it, ""]) + random.choice(others))


def truncate(random, text):
    return text[: random.randrange(len(text) + 1)]


_WEIGHTS = {change_number: 4, change_size: 5, change_type: 2, change_tensors_elements: 3, change_op: 3}
_WEIGHTS |= {change_operand: 4, change_map: 3, add_config: 3, drop_part: 3, move_line: 1, garble: 2, truncate: 0.3}
_WEIGHTS |= {change_encoding: 1}


def mutated(random, text):
    original, edits = text, random.choice([1, 1, 1, 2, 3])
    while edits > 0 or text == original:
        [mutation] = random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        text, edits = mutation(random, text), edits - 1
    return text


def command_line(random):
    """attn-opt's arguments for a few passes, as flags or as a pipeline, now and then garbled."""
    steps = [(name, _options(random, name)) for name in random.choices([*PASSES, *TIDYING], k=random.randint(1, 4))]
    if random.random() < 0.5:
        arguments = [f"--{name}={options}" for name, options in steps]
    else:
        arguments = [f"--pass-pipeline=builtin.module({', '.join(f'{name}{{{options}}}' for name, options in steps)})"]
    if random.random() < 0.15:
        arguments[0] = garble(random, arguments[0]).replace("\0", "")
    return arguments


def _options(random, name):
    values = {"int": NUMBERS, "bool": ["true", "false"], "target": list(TARGETS)}
    values["str"] = ["forward", "backward", "0", "0:1:2", "3", "9", "-1", "0:0", "main", ""]
    options = options_of(PASSES[name]) if name in PASSES else {}
    chosen = [key for key in options if random.random() < 0.4]
    return " ".join(f"{key}={random.choice(values.get(key) or values[options[key]])}" for key in chosen)
