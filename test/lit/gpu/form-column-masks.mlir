// RUN: attn-opt %s --attn-gpu-form-column-masks | FileCheck %s

#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>
#rows = #attn_gpu.mma<warps = 4, lanes_per_row = 4, rows = 64, warp_rows = 16>
!flags = tensor<64x32xi1, #mma>
!numbers = tensor<64x32xi32, #mma>

// A window's two comparisons become one mask. A comparison with a bound for each element stays.
// CHECK-LABEL: func.func @window
// CHECK:         %[[MASK:.*]] = attn_gpu.column_mask start(%n : i32) stop(%row : tensor<64xi32
// CHECK-NOT:     attn_gpu.column_mask
// CHECK:         %[[OTHER:.*]] = arith.cmpi slt, %{{.*}}, %squares
// CHECK:         arith.ori %[[MASK]], %[[OTHER]]
func.func @window(%init: tensor<?x32xi1>, %n: i32) -> tensor<?x32xi1> {
  %c0 = arith.constant 0 : i32
  %result = attn_gpu.kernel {stage = "layouts", target = "sm_80", warps = 4} count(%n : i32) outs(%init : tensor<?x32xi1>) {
  ^bb0(%tile: i32, %out: tensor<?x32xi1>):
    %row = attn.iota -> tensor<64xi32, #rows>
    %column = attn.iota -> tensor<1x32xi32, #mma>
    %columns = attn.broadcast %column : tensor<1x32xi32, #mma> -> !numbers
    %stop = attn.broadcast %row : tensor<64xi32, #rows> -> !numbers
    %start = attn.broadcast %n : i32 -> !numbers
    %below = arith.cmpi slt, %columns, %stop : !numbers
    %from = arith.cmpi sge, %columns, %start : !numbers
    %inside = arith.andi %below, %from : !flags
    %squares = arith.muli %columns, %stop : !numbers
    %other = arith.cmpi slt, %columns, %squares : !numbers
    %either = arith.ori %inside, %other : !flags
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %either : !flags into(%out : tensor<?x32xi1>) at(%tile, %c0 : i32, i32)
    attn.yield
  } -> tensor<?x32xi1>
  return %result : tensor<?x32xi1>
}
