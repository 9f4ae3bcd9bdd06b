// RUN: attn-opt %s --attn-gpu-allocate-shared-memory --split-input-file --verify-diagnostics | FileCheck %s

// 16 rows of 144 bytes, and 16 of 128 at a multiple of 1,024.
!padded = tensor<16x64xf16, #attn_gpu.padded<rows = 16, columns = 64>>
!swizzled = tensor<16x64xf16, #attn_gpu.swizzled<rows = 16>>

// What has a place keeps it. Each of the others takes the first gap that holds it.
// CHECK:      attn_gpu.kernel {stage = "allocated"
// CHECK:        %placed = attn_gpu.buffer {offset = 4096 : i64
// CHECK-NEXT:   %behind = attn_gpu.pipeline {barriers = {{[0-9]+}} : i64, offset = 7168 : i64
// CHECK-NEXT:   %in_the_gap = attn_gpu.buffer {offset = {{0|48}} : i64
func.func @gaps(%n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_90", warps = 4} count(%n : i32) {
  ^bb0(%tile: i32):
    %placed = attn_gpu.buffer {offset = 4096, stages = 1, tiles = [!padded]} -> !attn_gpu.handle
    %behind = attn_gpu.pipeline {readers = 4, stages = 3, tiles = [!swizzled], writers = 1} -> !attn_gpu.handle
    %in_the_gap = attn_gpu.buffer {stages = 1, tiles = [!padded]} -> !attn_gpu.handle
    attn.yield
  }
  return
}

// -----

func.func @too_much(%n: i32) {
  // expected-error @+1 {{needs 73728 bytes of shared memory (8 × 9216), but gfx942 has 65536}}
  attn_gpu.kernel {stage = "pipelined", target = "gfx942", warps = 4} count(%n : i32) {
  ^bb0(%tile: i32):
    %buffer = attn_gpu.buffer {stages = 8, tiles = [tensor<64x64xf16, #attn_gpu.padded<rows = 64, columns = 64>>]} -> !attn_gpu.handle
    attn.yield
  }
  return
}
