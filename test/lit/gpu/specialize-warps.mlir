// RUN: attn-opt "%S/Inputs/forward.mlir" --attn-gpu-assign-layouts --attn-gpu-specialize-warps | attn-opt | FileCheck %s
// RUN: attn-opt "%S/Inputs/backward.mlir" --attn-gpu-assign-layouts --attn-gpu-specialize-warps \
// RUN:   | FileCheck %s --check-prefix=BACKWARD
// RUN: attn-opt "%S/Inputs/forward.mlir" --attn-gpu-assign-layouts=target=sm_80 --attn-gpu-specialize-warps \
// RUN:   | FileCheck %s --check-prefix=AMPERE

// Each load gets a pipeline and a producer warp. The consumers wait where the load was, and keep the matmuls.
// CHECK:      attn_gpu.kernel {{.*}}stage = "roles", target = "sm_90", warps = 12
// CHECK:        %k_pipeline = attn_gpu.pipeline {readers = 8 : i64, stages = 2 : i64, {{.*}} writers = 1 : i64}
// CHECK:        %scheduler = attn_gpu.tile_scheduler
// CHECK-NEXT:   attn_gpu.barrier {init}
// CHECK:        attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64}
// CHECK:          attn_gpu.role {label = "k", warps = 1 : i64}
// CHECK-NEXT:       %k_map = attn_gpu.tensor_map {{.*}} %ks
// CHECK:            attn_gpu.for_each_tile
// CHECK:              scf.for %key
// CHECK-NEXT:           %[[STAGE:.*]] = attn_gpu.acquire %k_pipeline
// CHECK-NEXT:           attn_gpu.tma_load %k_map {{.*}} at(%key, {{.*}} into(%[[STAGE]] :
// CHECK:            describe
// CHECK:          attn_gpu.role {label = "v"
// CHECK:          attn_gpu.role {label = "q"
// CHECK-NOT:      attn_gpu.mma
// CHECK:        attn_gpu.role {label = "consumer", registers = 240 : i64, warps = 8 : i64}
// CHECK:          attn_gpu.for_each_tile
// CHECK:            %q = attn_gpu.wait %q_pipeline
// CHECK:            scf.for
// CHECK-NEXT:         %k = attn_gpu.wait %k_pipeline
// CHECK-NEXT:         %qk = attn_gpu.mma {{.*}} ins(%q, %k :
// CHECK:            attn.store

// A value for each column goes through a pipeline too, which one warp fills with cp.async.
// BACKWARD:     %vector_pipeline = attn_gpu.pipeline {{.*}}tiles = [tensor<1x64xf32, #vector>], writers = 32 : i64}
// BACKWARD:     attn_gpu.role {label = "lse"
// BACKWARD:       %[[STAGE:.*]] = attn_gpu.acquire %vector_pipeline
// BACKWARD-NEXT:  attn_gpu.copy {asynchronous{{.*}} %lses {{.*}} into(%[[STAGE]] :
// BACKWARD-NEXT:  attn_gpu.commit {asynchronous} %[[STAGE]]
// BACKWARD:     attn_gpu.role {label = "consumer"
// BACKWARD:       %lse = attn_gpu.wait %vector_pipeline
// BACKWARD:       attn_gpu.read %lse

// Without wgmma, all warps do the same.
// AMPERE:       stage = "roles"
// AMPERE-NOT:   attn_gpu.role
// AMPERE:       attn_gpu.load_shared
