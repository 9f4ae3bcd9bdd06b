// RUN: attn-opt %s --attn-gpu-coalesce-gathers | FileCheck %s

#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>
#rows = #attn_gpu.mma<warps = 4, lanes_per_row = 4, rows = 64, warp_rows = 16>
!columns = tensor<1x32xi32, #mma>
!tile = tensor<64x32xbf16, #mma>

// The columns of a bias are adjacent, but for the clamp at its end. Those of every second key are not.
// CHECK-LABEL: func.func @bias
// CHECK:         %adjacent = attn.gather {attn_gpu.vector = 8 : i64} %bias
// CHECK:         %apart = attn.gather %bias
func.func @bias(%bias: tensor<?x?xbf16>, %init: tensor<?x32xbf16>, %n: i32) -> tensor<?x32xbf16> {
  %c0 = arith.constant 0 : i32
  %result = attn_gpu.kernel {stage = "layouts", target = "sm_80", warps = 4} count(%n : i32) outs(%init : tensor<?x32xbf16>) {
  ^bb0(%tile: i32, %out: tensor<?x32xbf16>):
    %row = attn.iota -> tensor<64xi32, #rows>
    %column = attn.iota -> !columns
    %last = attn.broadcast %n : i32 -> !columns
    %clamped = arith.minsi %column, %last : !columns
    %doubled = arith.addi %column, %column : !columns
    %adjacent = attn.gather %bias : tensor<?x?xbf16> at(%row, %clamped : tensor<64xi32, #rows>, !columns) -> !tile
    %apart = attn.gather %bias : tensor<?x?xbf16> at(%row, %doubled : tensor<64xi32, #rows>, !columns) -> !tile
    %sum = arith.addf %adjacent, %apart : !tile
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %sum : !tile into(%out : tensor<?x32xbf16>) at(%tile, %c0 : i32, i32)
    attn.yield
  } -> tensor<?x32xbf16>
  return %result : tensor<?x32xbf16>
}
