// RUN: attn-opt %s --attn-gpu-pack-operands-in-branches | FileCheck %s --check-prefix=PACKED
// RUN: attn-opt %s --attn-gpu-pack-operands-in-branches --attn-gpu-mask-packed-operands | FileCheck %s --check-prefix=MASKED

#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16, columns = 32, k_run = 2>
!tile = tensor<64x32xf32, #mma>
!packed = tensor<64x32xf16, #operand>
!shared = tensor<32x32xf16, #attn_gpu.swizzled<rows = 32>>

// The backward pass zeroes hidden weights like this, in the tiles at a mask's edge.
// PACKED:      scf.if %is_edge -> (tensor<64x32xf16, #operand>)
// PACKED:        attn_gpu.to_operand %masked
// PACKED:      } else {
// PACKED-NEXT:   attn_gpu.to_operand %weights
// PACKED-NOT:  attn_gpu.to_operand

// MASKED:      %[[ALL:.*]] = attn_gpu.to_operand %weights
// MASKED-NEXT: scf.if %is_edge
// MASKED-NOT:    arith.select
// MASKED:        attn_gpu.mask_operand %[[ALL]] {{.*}} keep(%visible :
// MASKED:      } else {
// MASKED-NEXT:   scf.yield %[[ALL]]
func.func @edge(%x: tensor<?x32xf32>, %vs: tensor<?x32xf16>, %is_edge: i1, %init: tensor<?x32xf32>, %n: i32) -> tensor<?x32xf32> {
  %c0 = arith.constant 0 : i32
  %result = attn_gpu.kernel {stage = "layouts", target = "sm_90", warps = 4} count(%n : i32) outs(%init : tensor<?x32xf32>) {
  ^bb0(%tile: i32, %out: tensor<?x32xf32>):
    %weights = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %x : tensor<?x32xf32> at(%tile, %c0 : i32, i32) -> !tile
    %kept = scf.if %is_edge -> (!tile) {
      %zero = arith.constant 0.0 : f32
      %zeros = attn.broadcast %zero : f32 -> !tile
      %visible = attn_gpu.column_mask stop(%n : i32) -> tensor<64x32xi1, #mma>
      %masked = arith.select %visible, %weights, %zeros : tensor<64x32xi1, #mma>, !tile
      scf.yield %masked : !tile
    } else {
      scf.yield %weights : !tile
    }
    %operand = attn_gpu.to_operand %kept : !tile -> !packed
    %v = attn_gpu.load_shared {aligned, engine = "tma", rows = array<i64: 0>, columns = array<i64: 1>} %vs : tensor<?x32xf16> at(%c0, %c0 : i32, i32) -> !shared
    %pv = attn_gpu.mma {instruction = "WGMMA", k_run = 2} ins(%operand, %v : !packed, !shared) -> !tile
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %pv : !tile into(%out : tensor<?x32xf32>) at(%tile, %c0 : i32, i32)
    attn.yield
  } -> tensor<?x32xf32>
  return %result : tensor<?x32xf32>
}
