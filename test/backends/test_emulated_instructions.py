"""The emulator itself, on small kernels in PTX: instructions and faults that attention's kernels need not contain."""

import numpy as np
import pytest

from support.emulator.copies import encode_tensor_map
from support.emulator.kernel import Kernel
from support.emulator.machine import Machine

MAP, MATRIX, RESULT = 2**20, 2**21, 2**22
TILE, BARRIER = 1024, 1024 + 2**14
"""Shared addresses."""
PROLOGUE = f"""
  .reg .pred first, second, done; .reg .b32 t, u, a0, a1, a2, a3; .reg .b64 address; .reg .f32 d0, d1, d2, d3;
  setp.eq.u32 first, %tid.x, 0; setp.eq.u32 second, %tid.x, 32;
  @first mbarrier.init.shared.b64 [{BARRIER}], 1; bar.sync 0;"""


def run(ptx, width=128, columns=64):
    """In one warpgroup. The tensor map has boxes of 64 rows, in a matrix of small f16 integers with 60 rows."""
    text = " ".join((PROLOGUE + ptx).split())
    kernel = Kernel(
        f"""llvm.func @kernel() attributes {{subgroup_size = 32}} {{
              llvm.inline_asm has_side_effects "{text}", "" : () -> ()
              llvm.return
            }}
            llvm.mlir.global private @shared() {{addr_space = 3 : i32}} : !llvm.array<{2**14 + 16} x i8>""",
        "sm_90",
    )
    matrix = np.random.default_rng(0).integers(-4, 5, (64, 64)).astype(np.float16)
    result = np.zeros((128, 4), np.float32)
    tensor_map = encode_tensor_map(MATRIX, 2, [columns, 60], [128], [width // 2, 64], width)
    regions = {MAP: tensor_map, MATRIX: matrix, RESULT: result}
    Machine(kernel, 1, 128, {address: array.view(np.uint8).ravel() for address, array in regions.items()}).run([])
    return matrix, result


def wait(barrier, parity, guard=""):
    return f"{guard} mbarrier.try_wait.parity.shared.b64 done, [{barrier}], {parity};"


def load_tile(width=128, waits=True):
    """The matrix's first 16 columns or more."""
    boxes = max(32 // width, 1)
    copy = "@first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
    copies = "".join(f"{copy} [{TILE + 64 * width * n}], [{MAP}, {{{8 * n}, 0}}], [{BARRIER}];" for n in range(boxes))
    expect = f"@first mbarrier.arrive.expect_tx.shared.b64 _, [{BARRIER}], {64 * width * boxes};"
    return expect + copies + wait(BARRIER, 0) * waits


def descriptor(width, leading, stride):
    return [16, 128, 64, 32].index(width) << 62 | stride // 16 << 32 | leading // 16 << 16 | TILE // 16


def wgmma(a, b, transposes):
    return f"""wgmma.fence.sync.aligned;
      wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{d0, d1, d2, d3}}, {a}, {b}, 0, 1, 1, {transposes};
      wgmma.commit_group.sync.aligned;"""


K_MAJOR = descriptor(128, 0, 1024)
FINISH = f"""wgmma.wait_group.sync.aligned 0;
  mul.lo.u64 address, %tid.x, 16; st.global.v4.f32 [address + {RESULT}], {{d0, d1, d2, d3}};"""
WRITE_TILE = f"""
  and.b32 t, %tid.x, 15; shr.u32 u, %tid.x, 5; shl.b32 u, u, 4; add.u32 t, t, u; shl.b32 t, t, 7;
  shr.u32 u, %laneid, 4; xor.b32 u, u, %laneid; and.b32 u, u, 1; and.b32 a0, %laneid, 6; or.b32 u, u, a0;
  shl.b32 u, u, 4; add.u32 t, t, u; mov.b32 a0, %tid.x; add.u32 a1, a0, 128; add.u32 a2, a0, 256; add.u32 a3, a0, 384;
  stmatrix.sync.aligned.m8n8.x4.shared.b16 [t + {TILE}], {{a0, a1, a2, a3}};"""
"""Each warp writes 16 swizzled rows of 16 columns."""
PUBLISH = "fence.proxy.async; bar.sync 0;"
STORE_TILE = f"""@first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [{MAP}, {{0, 0}}], [{TILE}];
  @first cp.async.bulk.commit_group;"""
STORE_ENDS = "@first cp.async.bulk.wait_group.read 0;"


@pytest.mark.parametrize("width", [16, 32, 64, 128])
@pytest.mark.parametrize("transposes_b", [False, True])
def test_wgmma_reads_what_tma_wrote(width, transposes_b):
    a = descriptor(width, 64 * width, 8 * width)
    b = descriptor(width, 8 * width, 8 * width) if transposes_b else a
    matrix, result = run(load_tile(width) + wgmma(a, b, f"0, {transposes_b:d}") + FINISH, width)
    matrix[60:] = 0
    got = result.reshape(4, 8, 4, 2, 2).transpose(0, 3, 1, 2, 4).reshape(64, 8)
    np.testing.assert_array_equal(got, matrix[:, :16] @ (matrix[:16, :8] if transposes_b else matrix[:8, :16].T))


def test_stmatrix_and_a_tma_store_that_is_clipped():
    before, _ = run("")
    matrix, _ = run(WRITE_TILE + PUBLISH + STORE_TILE + STORE_ENDS, columns=16)
    # By the register's half of the columns and of the rows, then the warp, the lane's row and its pair of columns.
    words = np.arange(512, dtype=np.uint32).reshape(2, 2, 4, 8, 4).transpose(2, 1, 3, 0, 4).reshape(64, 8)
    before[:60, :16] = words.view(np.float16)[:60]
    np.testing.assert_array_equal(matrix, before)


ARRIVE = "mbarrier.arrive.shared.b64 _,"
FAULTS = {
    "before the wait for its TMA load": load_tile(waits=False) + wgmma(K_MAJOR, K_MAJOR, "0, 0"),
    "between a wgmma's read of shared memory and a write": (
        load_tile() + wgmma(K_MAJOR, K_MAJOR, "0, 0") + "bar.sync 0;" + WRITE_TILE
    ),
    "a register is overwritten while a wgmma still reads it": (
        WRITE_TILE + PUBLISH + wgmma("{a0, a1, a2, a3}", K_MAJOR, "0") + "mov.b32 a2, 0;"
    ),
    "no wgmma.fence between": (
        WRITE_TILE + PUBLISH + wgmma("{a0, a1, a2, a3}", K_MAJOR, "0").replace(";", "; mov.b32 a2, 0;", 1)
    ),
    "an accumulator is touched": load_tile() + wgmma(K_MAJOR, K_MAJOR, "0, 0") + "mov.b32 d1, 0;",
    "no fence.proxy.async": WRITE_TILE + "bar.sync 0;" + STORE_TILE,
    "no barrier between a write to shared memory and a read": WRITE_TILE + "fence.proxy.async;" + STORE_TILE,
    "between a TMA store's read of shared memory and a write": (
        WRITE_TILE + PUBLISH + STORE_TILE + STORE_ENDS + WRITE_TILE
    ),
    "may exit while its shared memory is still in use": WRITE_TILE + PUBLISH + STORE_TILE,
    "holds an mbarrier": f"st.shared.b32 [{BARRIER}], 0;",
    "two threads write the same": f"st.shared.b32 [{TILE}], %tid.x;",
    "an arrival may count for the phase before": f"@first {ARRIVE} [{BARRIER}]; @second {ARRIVE} [{BARRIER}];",
    "a slow warp may miss a phase": f"@first {ARRIVE} [{BARRIER}];"
    + wait(BARRIER, 0)
    + f"@first {ARRIVE} [{BARRIER}];",
    "a fast warp may pass on an old phase": (
        f"@first {ARRIVE} [{BARRIER}];"
        + wait(BARRIER, 0, "@first")
        + f"@first {ARRIVE} [{BARRIER}];"
        + wait(BARRIER, 1, "@second")
    ),
    "a deadlock": wait(BARRIER, 0),
    "only some lanes": "@first bar.sync 0;",
}


@pytest.mark.parametrize(("message", "ptx"), FAULTS.items(), ids=FAULTS)
def test_a_fault(message, ptx):
    with pytest.raises(AssertionError, match=message):
        run(ptx)
