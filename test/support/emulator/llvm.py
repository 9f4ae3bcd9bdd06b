"""The ops that mean the same on every GPU. Integers are held unsigned."""

import math
import operator
import re

import numpy as np

from support.emulator.memory import RANK_SHIFT, SHARED_BASE

_ORDERS = [operator.eq, operator.gt, operator.ge, operator.lt, operator.le]


def bytes_of(value):
    return np.ascontiguousarray(value).view(np.uint8).reshape(len(value), -1)


def as_result(op, value):
    return bytes_of(value).view(op.dtype).reshape(-1, *op.lanes)


def signed(value):
    return -value.astype(np.int8) if value.dtype == bool else value.view(f"i{value.itemsize}")


def numbers_in(attribute):
    return [int(it) for it in re.findall(r"\b\d+\b", attribute)]


def _constant(team, op):
    text = op.attributes["value"].partition(" :")[0]
    if op.dtype.kind in "ub" or text.startswith("0x"):
        bits = int({"true": "1", "false": "0"}.get(text, text), 0) % 2 ** (8 * op.dtype.itemsize)
        return np.full(team.count, bits, f"u{op.dtype.itemsize}").view(op.dtype)
    return np.full(team.count, float(text), op.dtype)


def _compare_integers(team, op, a, b):
    [code] = numbers_in(op.attributes["predicate"])
    test = [operator.eq, operator.ne, *[operator.lt, operator.le, operator.gt, operator.ge] * 2][code]
    return test(signed(a), signed(b)) if 2 <= code < 6 else test(a, b)


def _compare_floats(team, op, a, b):
    [code], unordered = numbers_in(op.attributes["predicate"]), np.isnan(a) | np.isnan(b)
    test = [*_ORDERS, operator.ne, lambda a, b: (code == 7) & ~unordered][(code - 1) % 7]
    return test(a, b) & ~unordered if code <= 7 else test(a, b) | unordered


def _insert(team, op, vector, element, position):
    vector = vector.copy()
    vector[:, position[0]] = element
    return vector


def _load(team, op, address):
    return as_result(op, team.read(address, op.dtype.itemsize * math.prod(op.lanes), op.attributes["space"]))


def _address_of(team, op):
    if op.attributes["global_name"] == "@zeros":
        return np.full(team.count, team.machine.zeros, np.uint64)
    return (team.rank << RANK_SHIFT | SHARED_BASE).astype(np.uint64)


def copy(team, op, value):
    return value


def plain(function, view=lambda it: it):
    return lambda team, op, *operands: function(*map(view, operands)).astype(op.dtype, copy=False)


def _wide(value):
    return value.astype(np.float64)


def _fma(a, b, c):
    return a * b + c


def _same(value):
    return value


def _count_ones(value):
    return np.unpackbits(bytes_of(value), axis=1).sum(1)


_ON_BITS = {
    **{"addi": np.add, "subi": np.subtract, "muli": np.multiply, "divui": np.floor_divide, "remui": np.remainder},
    **{"andi": np.bitwise_and, "ori": np.bitwise_or, "xori": np.bitwise_xor, "shli": np.left_shift},
    **{"shrui": np.right_shift, "minui": np.minimum, "maxui": np.maximum, "extui": _same, "uitofp": _same},
    **{"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide, "negf": np.negative},
    **{"maxnumf": np.fmax, "minnumf": np.fmin, "maximumf": np.maximum, "minimumf": np.minimum, "extf": _same},
    "select": np.where,
}
_ON_SIGNED = {"minsi": np.minimum, "maxsi": np.maximum, "shrsi": np.right_shift, "extsi": _same, "sitofp": _same}
_ON_SIGNED |= {"remsi": np.fmod, "floordivsi": np.floor_divide, "divsi": lambda a, b: (a - np.fmod(a, b)) // b}
_MATH = {name: getattr(np, name) for name in ("exp", "exp2", "log", "log2", "tanh", "sqrt", "floor", "sin", "cos")}

INTRINSICS = {"fma": plain(_fma, _wide), "fabs": plain(np.abs), "log": plain(np.log)}
"""By the first words of their names."""
OPS = {
    **{f"arith.{name}": plain(it) for name, it in _ON_BITS.items()},
    **{f"arith.{name}": plain(it, signed) for name, it in _ON_SIGNED.items()},
    **{f"math.{name}": plain(it) for name, it in _MATH.items()},
    **{f"llvm.{name}": plain(_same) for name in ("fptrunc", "inttoptr", "ptrtoint")},
    "math.absi": plain(np.abs, signed),
    "math.ctpop": plain(_count_ones),
    "math.cttz": plain(lambda it: _count_ones(~it & it - 1)),
    "math.ctlz": plain(lambda it: 8 * it.itemsize - np.frexp(it)[1]),
    "arith.trunci": lambda team, op, it: (it & 1 if op.dtype == bool else it).astype(op.dtype),
    "arith.fptosi": plain(lambda it: it.astype(np.int64)),
    "arith.constant": _constant,
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    **dict.fromkeys(("arith.bitcast", "llvm.bitcast"), lambda team, op, value: as_result(op, value)),
    "llvm.mlir.poison": lambda team, op: np.zeros((team.count, *op.lanes), op.dtype),
    "llvm.mlir.addressof": _address_of,
    "llvm.insertelement": _insert,
    "llvm.extractelement": lambda team, op, vector, position: vector[:, position[0]],
    "llvm.shufflevector": lambda team, op, a, b: np.hstack([a, b])[:, numbers_in(op.attributes["mask"])],
    "llvm.getelementptr": lambda team, op, pointer, by: pointer + signed(by).astype(np.uint64),
    "llvm.load": _load,
    "llvm.store": lambda team, op, value, address: team.write(address, value, op.attributes["space"]),
    "llvm.atomicrmw": lambda team, op, at, term: team.update(at, term, operator.add),
    "llvm.fence": lambda team, op: None,
}
