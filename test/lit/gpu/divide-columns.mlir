// RUN: attn-opt %s --attn-gpu-assign-layouts --attn-gpu-share-tiles | FileCheck %s --check-prefix=SHARED
// RUN: attn-opt %s --attn-gpu-assign-layouts --attn-gpu-share-tiles --attn-gpu-specialize-warps | attn-opt | FileCheck %s

// As in MLA, V is the leading columns of K, and the output is too wide for one warpgroup's registers.
// SHARED:      %k = attn_gpu.load_shared
// SHARED-NOT:  attn_gpu.load_shared
// SHARED:      %pv = attn_gpu.mma {first_column = 0 : i64{{.*}} ins(%{{.*}}, %k :

// The first consumer computes the weights and hands them to the second. Each has half of the columns.
// CHECK:       %k_pipeline = attn_gpu.pipeline {readers = 8
// CHECK:       attn_gpu.role {label = "consumer"
// CHECK:         %[[WEIGHTS:.*]] = attn_gpu.to_operand
// CHECK:         attn_gpu.send %[[WEIGHTS]]
// CHECK:         attn_gpu.mma {first_column = 0 : i64{{.*}} -> tensor<64x256xf32
// CHECK:       attn_gpu.role {label = "other columns"
// CHECK-NOT:     transpose_rhs
// CHECK:         %[[RECEIVED:.*]] = attn_gpu.receive
// CHECK:         attn_gpu.mma {first_column = 256 : i64{{.*}} ins(%[[RECEIVED]], {{.*}} -> tensor<64x256xf32
!rows = tensor<?x576xf16>
!sums = tensor<?x512xf32>
func.func @latent(%qs: !rows, %cache: !rows, %init: !sums, %tiles: i32) -> !sums {
  %c0 = arith.constant 0 : i32
  %result = attn.grid count(%tiles : i32) outs(%init : !sums) {
  ^bb0(%tile: i32, %out: !sums):
    %q = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %qs : !rows at(%tile, %c0 : i32, i32) -> tensor<64x576xf16>
    %k = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %cache : !rows at(%c0, %c0 : i32, i32) -> tensor<32x576xf16>
    %v = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %cache : !rows at(%c0, %c0 : i32, i32) -> tensor<32x512xf16>
    %qk = attn.matmul {transpose_rhs} ins(%q, %k : tensor<64x576xf16>, tensor<32x576xf16>) -> tensor<64x32xf32>
    %pv = attn.matmul ins(%qk, %v : tensor<64x32xf32>, tensor<32x512xf16>) -> tensor<64x512xf32>
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %pv : tensor<64x512xf32> into(%out : !sums) at(%tile, %c0 : i32, i32)
    attn.yield
  } -> !sums
  return %result : !sums
}
