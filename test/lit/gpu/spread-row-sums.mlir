// RUN: attn-opt %s --attn-gpu-spread-row-sums | FileCheck %s

#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>
#rows = #attn_gpu.mma<warps = 4, lanes_per_row = 4, rows = 64, warp_rows = 16>
!sums = tensor<64xf32, #rows>

// The loop carries a sum for each of a row's four lanes, and they are added up once, after it.
// CHECK-LABEL: func.func @in_any_order
// CHECK:         %total = scf.for {{.*}} -> (tensor<64x4xf32
// CHECK-NOT:       attn.reduce
// CHECK:           attn_gpu.lane_sums %weights
// CHECK:           scf.yield
// CHECK:         %[[WHOLE:.*]] = attn.reduce {kind = "add"} %total
// CHECK:         attn.store {{.*}} %[[WHOLE]]
func.func @in_any_order(%x: tensor<?x32xf32>, %init: tensor<?xf32>, %n: i32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : i32
  %result = attn_gpu.kernel {stage = "layouts", target = "sm_80", warps = 4} count(%n : i32) outs(%init : tensor<?xf32>) {
  ^bb0(%tile: i32, %out: tensor<?xf32>):
    %one = arith.constant 1.0 : f32
    %step = arith.constant 64 : i32
    %ones = attn.broadcast %one : f32 -> !sums
    %total = scf.for %row = %c0 to %n step %step iter_args(%sum = %ones) -> (!sums) : i32 {
      %weights = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %x : tensor<?x32xf32> at(%row, %c0 : i32, i32) -> tensor<64x32xf32, #mma>
      %part = attn.reduce {kind = "add"} %weights : tensor<64x32xf32, #mma> -> !sums
      %new = math.fma %sum, %ones, %part fastmath<reassoc> : !sums
      scf.yield %new : !sums
    }
    attn.store {rows = array<i64: 0>} %total : !sums into(%out : tensor<?xf32>) at(%tile : i32)
    attn.yield
  } -> tensor<?xf32>
  return %result : tensor<?xf32>
}

// CHECK-LABEL: func.func @in_order
// CHECK-NOT:     attn_gpu.lane_sums
// CHECK:         attn.reduce {kind = "add"} %weights
func.func @in_order(%x: tensor<?x32xf32>, %init: tensor<?xf32>, %n: i32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : i32
  %result = attn_gpu.kernel {stage = "layouts", target = "sm_80", warps = 4} count(%n : i32) outs(%init : tensor<?xf32>) {
  ^bb0(%tile: i32, %out: tensor<?xf32>):
    %one = arith.constant 1.0 : f32
    %step = arith.constant 64 : i32
    %ones = attn.broadcast %one : f32 -> !sums
    %total = scf.for %row = %c0 to %n step %step iter_args(%sum = %ones) -> (!sums) : i32 {
      %weights = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %x : tensor<?x32xf32> at(%row, %c0 : i32, i32) -> tensor<64x32xf32, #mma>
      %part = attn.reduce {kind = "add"} %weights : tensor<64x32xf32, #mma> -> !sums
      %new = math.fma %sum, %ones, %part : !sums
      scf.yield %new : !sums
    }
    attn.store {rows = array<i64: 0>} %total : !sums into(%out : tensor<?xf32>) at(%tile : i32)
    attn.yield
  } -> tensor<?xf32>
  return %result : tensor<?xf32>
}
