// RUN: attn-opt "%S/Inputs/forward.mlir" --attn-gpu-assign-layouts=target=sm_90 | FileCheck %s --check-prefix=HOPPER
// RUN: attn-opt "%S/Inputs/forward.mlir" --attn-gpu-assign-layouts=target=sm_80 | FileCheck %s --check-prefix=AMPERE
// RUN: attn-opt "%S/Inputs/forward.mlir" --attn-gpu-assign-layouts=target=gfx942 | FileCheck %s --check-prefix=CDNA
// RUN: attn-opt "%S/Inputs/backward.mlir" --attn-gpu-assign-layouts=target=sm_90 | FileCheck %s --check-prefix=BACKWARD
// RUN: attn-opt %s --attn-gpu-assign-layouts=target=sm_90 | FileCheck %s

// Two warpgroups have 64 rows each. TMA loads every tile, and only the weights are an operand in registers.
// HOPPER-DAG: #[[MMA:.*]] = #attn_gpu.mma<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16>
// HOPPER:     attn_gpu.kernel {{.*}}stage = "layouts", target = "sm_90", warps = 8
// HOPPER:       %q = attn_gpu.load_shared {{.*}}engine = "tma"{{.*}} -> tensor<128x64xf16, #swizzled{{.*}}>
// HOPPER:       scf.for
// HOPPER:         %k = attn_gpu.load_shared {{.*}}engine = "tma"
// HOPPER:         %qk = attn_gpu.mma {instruction = "WGMMA"{{.*}} ins(%q, %k : {{.*}} -> tensor<128x64xf32, #[[MMA]]>
// HOPPER:         %weights = math.exp %qk : tensor<128x64xf32, #[[MMA]]>
// HOPPER:         %[[PACKED:.*]] = attn_gpu.to_operand %weights
// HOPPER:         %pv = attn_gpu.mma {instruction = "WGMMA"{{.*}} ins(%[[PACKED]], %v :
// HOPPER:       attn.store {attn_gpu.vector = 8

// AMPERE-DAG: #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 32>
// AMPERE:       %q = attn_gpu.load_shared {{.*}}engine = "cp_async"{{.*}} -> tensor<128x64xf16, #padded{{.*}}>
// AMPERE:       %qk = attn_gpu.mma {instruction = "NV_MMA_SYNC_F32_16x8x16_F16"

// AMD holds Q in registers, and copies through them.
// CDNA-DAG:   #attn_gpu.mma<warps = 4, lanes_per_row = 2, run = 4, lane_stride = 32, warp_size = 64, rows = 128
// CDNA:         %q = attn_gpu.load_operand {{.*}} -> tensor<128x64xf16, #operand{{.*}}>
// CDNA:         %k = attn_gpu.load_shared {{.*}}engine = "registers"
// CDNA:         %qk = attn_gpu.mma {instruction = "MFMA_F32_32x32x8_F16"

// One shared tile serves a matmul that transposes it and one that does not.
// BACKWARD:     scf.for
// BACKWARD:       %q = attn_gpu.load_shared
// BACKWARD-NEXT:  %do = attn_gpu.load_shared
// BACKWARD-NOT:   attn_gpu.load_shared
// BACKWARD:       %s = attn_gpu.mma {{.*}}transpose_rhs} ins(%k, %q :
// BACKWARD:       %new_dk = attn_gpu.mma {instruction = "WGMMA", k_run = 2 : i64} ins(%{{.*}}, %q :

// With no matmul, neighbouring lanes lie along a row. With no tile at all, each thread takes a work tile.
// CHECK:       #[[BLOCKED:.*]] = #attn_gpu.blocked<
// CHECK-LABEL: func.func @without_matmuls
// CHECK:         attn_gpu.kernel
// CHECK:           %rows = attn.load {{.*}} -> tensor<16x64xf32, #[[BLOCKED]]>
// CHECK:         attn_gpu.kernel {{.*}}tile_per_thread
// CHECK:           scf.if
// CHECK-NEXT:        attn.store
func.func @without_matmuls(%x: tensor<?x64xf32>, %init: tensor<?xi32>, %n: i32) -> (tensor<?x64xf32>, tensor<?xi32>) {
  %c0 = arith.constant 0 : i32
  %copy = attn.grid count(%n : i32) outs(%x : tensor<?x64xf32>) {
  ^bb0(%tile: i32, %out: tensor<?x64xf32>):
    %rows = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %x : tensor<?x64xf32> at(%tile, %c0 : i32, i32) -> tensor<16x64xf32>
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %rows : tensor<16x64xf32> into(%out : tensor<?x64xf32>) at(%tile, %c0 : i32, i32)
    attn.yield
  } -> tensor<?x64xf32>
  %numbers = attn.grid count(%n : i32) outs(%init : tensor<?xi32>) {
  ^bb0(%tile: i32, %out: tensor<?xi32>):
    attn.store %tile : i32 into(%out : tensor<?xi32>) at(%tile : i32)
    attn.yield
  } -> tensor<?xi32>
  return %copy, %numbers : tensor<?x64xf32>, tensor<?xi32>
}
