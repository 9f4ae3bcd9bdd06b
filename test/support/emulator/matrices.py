"""A matrix instruction, from where the vendor says that each element of D = A·B + C lies."""

import ml_dtypes
import numpy as np

from support.emulator.llvm import bytes_of

ELEMENTS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "e4m3": ml_dtypes.float8_e4m3fn}
ELEMENTS |= {name: getattr(ml_dtypes, f"float8_{name}") for name in ("e5m2", "e4m3fnuz", "e5m2fnuz")}


def multiply(team, element, operands, places):
    """`places` has a function each for A, B and C, from a lane and an element's number in it to a row and a column."""
    matrices = []
    for registers, place, dtype in zip(operands, places, (ELEMENTS[element], ELEMENTS[element], "f4"), strict=True):
        held = team.by_warp(bytes_of(registers).view(dtype).astype(np.float64))
        rows, columns = np.broadcast_arrays(*place(*np.ogrid[: team.warp, : held.shape[2]]))
        matrix = np.full((len(held), rows.max() + 1, columns.max() + 1), np.nan)
        matrix[:, rows, columns] = held
        active = team.active[:: team.warp]
        assert np.array_equal(matrix[:, rows, columns][active], held[active], equal_nan=True), (
            "copies of an element differ"
        )
        matrices.append(matrix)
    a, b, c = matrices
    return (a @ b + c)[:, rows, columns].astype(np.float32).reshape(team.count, -1)
