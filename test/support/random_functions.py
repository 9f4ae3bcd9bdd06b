"""Random score_mods, as source text that NumPy and torch can both run.

Only operations that IEEE 754 rounds in one way lead to a comparison or an integer, so those agree exactly.
"""

import random

import numpy as np

LENGTH = 16

_GRAMMAR = {
    "int": (
        ["i", "j", "(i - j)", "(i * 1000000007)", "i8[i]", "u8[j]", "i32[j]", "i64[i]"],
        [
            *("({int} + {int})", "({int} - 3)", "({int} * {int})", "({int} * 113)", "({int} // 7)", "({int} % 5)"),
            *("({int} ^ {int})", "({int} >> 2)", "abs({int})", "xp.maximum({int}, {int})", "xp.clip({int}, 2, 90)"),
            *("xp.where({bool}, {int}, {int})", "to(xp.clip({exact}, -99, 99), xp.int64)", "to({int}, xp.int32)"),
        ],
    ),
    "bool": (
        ["(i >= j)", "flags[j]", "(i * 0.1 - j * 0.1 >= 0)", "(times[i] > 1700000001.1)", "(f16[j] == 0.1)"],
        ["({int} < {int})", "({exact} <= {exact})", "({exact} > 0.3)", "({bool} & {bool})", "(~{bool})"],
    ),
    "exact": (
        ["f16[j]", "f32[i]", "f64[j]", "(times[j] - times[i])", "(i * 0.7)", "((i - j) / 3)"],
        [
            *("({exact} + {exact})", "({exact} - {exact})", "({exact} * ({int} % 4))", "({exact} * 0.3)"),
            *("({exact} / (abs({exact}) + 1))", "xp.floor({exact})", "xp.round({exact})", "({exact} % 0.75)"),
            *("xp.where({bool}, {exact}, 0.1)", "xp.minimum({exact}, {exact})", "to({exact}, xp.float32)"),
            *("to({exact}, xp.float64)", "(({int} % 100) / 7)", "xp.sign({exact})", "xp.where({bool}, 0.1, 2.0)"),
        ],
    ),
    "real": (
        [
            *("score", "score", "weights[j]", "weights[i - j]", "(score + times[j] - times[i])"),
            *("(score * (times[j] - times[i]))", "(score + (xp.sin(times[j]) + 1e9) - 1e9)"),
        ],
        [
            *("({real} + {real})", "({real} - {exact})", "({real} * xp.tanh({real}))", "xp.sin({real})"),
            *("xp.exp(-abs({real}))", "xp.log(abs({real}) + 1)", "xp.sqrt(abs({real}) + 0.5)", "({real} ** 2 / 9)"),
            *("xp.where({bool}, {real}, {real})", "({real} + {kink})", "({real} * {kink})", "({real} + {int} % 3)"),
        ],
    ),
    "kink": (
        [
            *("relu({tied})", "abs({tied})", "xp.sign({tied})", "xp.clip({tied}, 0, None)", "xp.clip({tied}, -1, 0.5)"),
            *("xp.maximum({tied}, {tied})", "xp.minimum({tied}, {tied})"),
        ],
        [],
    ),
    "tied": (["score", "weights[j]", "weights[i]", "(score - weights[j])"], []),
}
"""For each kind of expression, its leaves and its branches."""


def random_source(seed, depth=3):
    rng = random.Random(seed)

    class Expansions(dict):
        def __missing__(self, kind):
            leaves, branches = _GRAMMAR[kind]
            rule = rng.choice(branches if branches and rng.random() < self["depth"] / 1.5 else leaves)
            return rule.format_map(Expansions(depth=self["depth"] - 1))

    return "{real} + xp.clip({exact}, -9, 9)".format_map(Expansions(depth=depth))


def arrays():
    """What the functions capture. The weights are halves, like the scores, so that many of them tie."""
    rng = np.random.default_rng(0)
    found = {name: rng.integers(-100, 100, LENGTH).astype(type_) for name, type_ in (("i8", "i1"), ("u8", "u1"))}
    found |= {"i32": rng.integers(-(2**31), 2**31, LENGTH, np.int32), "i64": rng.integers(-(2**62), 2**62, LENGTH)}
    found |= {f"f{bits}": (rng.integers(-9, 9, LENGTH) / 10).astype(f"float{bits}") for bits in (16, 32, 64)}
    found |= {"times": 1.7e9 + rng.random(LENGTH) * 3, "flags": rng.random(LENGTH) < 0.5}
    return found | {"weights": (rng.integers(-2, 3, LENGTH) / 2).astype(np.float32)}


def function_of(source, library, captured):
    if library is np:
        helpers = {"to": lambda x, dtype: x.astype(dtype), "relu": lambda x: np.maximum(x, 0)}
    else:
        helpers = {"to": lambda x, dtype: x.to(dtype), "relu": library.relu}
    return eval(f"lambda score, b, h, i, j: {source}", {"xp": library, **helpers, **captured})
