// RUN: attn-opt %s --attn-gpu-assign-layouts --attn-gpu-fuse-addends | FileCheck %s --check-prefix=FUSED
// RUN: attn-opt %s --attn-gpu-assign-layouts --attn-gpu-fuse-addends --attn-gpu-pipeline | FileCheck %s --check-prefix=PIPELINED
// RUN: attn-opt %s --attn-gpu-assign-layouts="target=sm_80" --attn-gpu-fuse-addends | FileCheck %s --check-prefix=AMPERE

// FUSED:      %[[TERMS:.*]] = attn_gpu.load_shared {{.*}} -> tensor<32x8xbf16, #addend>
// FUSED-NEXT: %products = attn_gpu.mma {{.*}} plus(%[[TERMS]] :

// PIPELINED:  %vector_pipeline = attn_gpu.pipeline {{.*}} tiles = [tensor<32x8xbf16, #addend>]
// PIPELINED:  attn_gpu.copy {asynchronous
// PIPELINED:  %[[TERMS:.*]] = attn_gpu.wait %vector_pipeline
// PIPELINED:  attn_gpu.wgmma {{.*}} plus(%[[TERMS]] :
// PIPELINED:  attn_gpu.wgmma_wait
// PIPELINED:  attn_gpu.release %[[TERMS]]

// AMPERE-NOT: #addend
func.func @shifted(%a: tensor<?x64xf16>, %b: tensor<?x64xf16>, %room: tensor<?x8xbf16>, %init: tensor<?x32xf32>, %n: i32) -> tensor<?x32xf32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %one = arith.constant 1.0 : f32
  // Only what another grid has written is known to be contiguous.
  %table = attn.grid count(%n : i32) outs(%room : tensor<?x8xbf16>) {
  ^bb0(%item: i32, %out: tensor<?x8xbf16>):
    %term = arith.constant 2.0 : bf16
    %row = attn.broadcast %term : bf16 -> tensor<1x8xbf16>
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %row : tensor<1x8xbf16> into(%out : tensor<?x8xbf16>) at(%item, %c0 : i32, i32)
    attn.yield
  } -> tensor<?x8xbf16>
  %result = attn.grid count(%n : i32) outs(%init : tensor<?x32xf32>) {
  ^bb0(%item: i32, %out: tensor<?x32xf32>):
    %held = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %a : tensor<?x64xf16> at(%item, %c0 : i32, i32) -> tensor<64x64xf16>
    %start = attn.broadcast %one : f32 -> tensor<64x32xf32>
    %largest = scf.for %step = %c0 to %n step %c1 iter_args(%so_far = %start) -> (tensor<64x32xf32>) : i32 {
      %streamed = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %b : tensor<?x64xf16> at(%step, %c0 : i32, i32) -> tensor<32x64xf16>
      %terms = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %table : tensor<?x8xbf16> at(%step, %c0 : i32, i32) -> tensor<32x8xbf16>
      %ones = attn.broadcast %one : f32 -> tensor<64x8xf32>
      %sums = attn.matmul {transpose_rhs} ins(%ones, %terms : tensor<64x8xf32>, tensor<32x8xbf16>) -> tensor<64x32xf32>
      %products = attn.matmul {transpose_rhs} ins(%held, %streamed : tensor<64x64xf16>, tensor<32x64xf16>) plus(%sums : tensor<64x32xf32>) -> tensor<64x32xf32>
      %larger = arith.maxnumf %so_far, %products : tensor<64x32xf32>
      scf.yield %larger : tensor<64x32xf32>
    }
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %largest : tensor<64x32xf32> into(%out : tensor<?x32xf32>) at(%item, %c0 : i32, i32)
    attn.yield
  } -> tensor<?x32xf32>
  return %result : tensor<?x32xf32>
}
