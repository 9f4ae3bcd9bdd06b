// RUN: attn-opt "%S/Inputs/forward.mlir" --attn-gpu-assign-layouts=target=sm_80 --attn-gpu-pipeline | attn-opt \
// RUN:   | FileCheck %s --check-prefix=AMPERE -DFIRST=k -DSECOND=v
// RUN: attn-opt "%S/Inputs/backward.mlir" --attn-gpu-assign-layouts=target=sm_80 --attn-gpu-pipeline \
// RUN:   | FileCheck %s --check-prefix=AMPERE -DFIRST=q -DSECOND=do
// RUN: attn-opt "%S/Inputs/forward.mlir" --attn-gpu-assign-layouts=target=gfx942 --attn-gpu-pipeline | attn-opt \
// RUN:   | FileCheck %s --check-prefix=OVERLAP
// RUN: attn-opt "%S/Inputs/backward.mlir" --attn-gpu-assign-layouts=target=gfx942 --attn-gpu-pipeline \
// RUN:   | FileCheck %s --check-prefix=CDNA -DFIRST=q -DSECOND=do
// RUN: sed 's/stages = 2/stages = 1/' "%S/Inputs/forward.mlir" \
// RUN:   | attn-opt --attn-gpu-assign-layouts=target=sm_80 --attn-gpu-pipeline | FileCheck %s --check-prefix=SINGLE
// RUN: attn-opt %s --attn-gpu-assign-layouts=direct=true --attn-gpu-pipeline | FileCheck %s

// With two stages an iteration has one barrier. Behind it the next tiles start, into the other stage.
// AMPERE:      %[[FIRST]]_buffer = attn_gpu.buffer {stages = 2
// AMPERE:      scf.if
// AMPERE:        attn_gpu.copy {aligned, asynchronous{{.*}} %[[FIRST]]s :
// AMPERE:        attn_gpu.copy {aligned, asynchronous{{.*}} %[[SECOND]]s :
// AMPERE-NEXT:   attn_gpu.commit_group
// AMPERE:      scf.for
// AMPERE-NEXT:   %[[NOW:.*]] = attn_gpu.stage %[[FIRST]]_buffer {{.*}} turn(%turn :
// AMPERE:        attn_gpu.wait_group {in_flight = 0
// AMPERE-NEXT:   attn_gpu.barrier
// AMPERE:        %[[TURN:.*]] = arith.addi %turn, %c1
// AMPERE-NEXT:   %[[NEXT:.*]] = attn_gpu.stage %[[FIRST]]_buffer {{.*}} turn(%[[TURN]] :
// AMPERE-NEXT:   attn_gpu.copy {{.*}} into(%[[NEXT]] :
// AMPERE:        attn_gpu.commit_group
// AMPERE-NEXT:   attn_gpu.mma {{.*}}, %[[NOW]] :
// AMPERE-NOT:    attn_gpu.barrier

// AMD has no cp.async, so the loop carries the next tiles in registers.
// CDNA:        scf.if
// CDNA:          attn_gpu.fetch {{.*}} %[[FIRST]]s :
// CDNA:        } else {
// CDNA-NEXT:     attn_gpu.nothing_fetched
// CDNA:        scf.for {{.*}}#fetched>)
// CDNA:          attn_gpu.deposit {{.*}} into(%[[FIRST]] :
// CDNA-NEXT:     attn_gpu.deposit {{.*}} into(%[[SECOND]] :
// CDNA-NEXT:     attn_gpu.barrier
// CDNA:          attn_gpu.fetch {{.*}} %[[FIRST]]s :
// CDNA:          attn_gpu.fetch {{.*}} %[[SECOND]]s :
// CDNA-NEXT:     attn_gpu.scheduling_barrier
// CDNA-NEXT:     attn_gpu.mma

// On CDNA, PV is put off into the next iteration, where it alternates with the ops after QK. So V lands a step late.
// OVERLAP:      scf.for {{.*}}#fetched
// OVERLAP:        attn_gpu.deposit {{.*}} into(%k
// OVERLAP:        attn_gpu.deposit {{.*}} into(%[[V:v[^ ]*]] :
// OVERLAP-NEXT:   attn_gpu.barrier
// OVERLAP:        attn_gpu.fetch {{.*}} %vs :
// OVERLAP:        attn_gpu.fetch {{.*}} %ks :
// OVERLAP-NEXT:   attn_gpu.mma {attn_gpu.interleave = 16
// OVERLAP-NOT:    attn_gpu.barrier
// OVERLAP:        attn_gpu.to_operand
// OVERLAP-NEXT:   attn_gpu.mma {attn_gpu.interleave = 16{{.*}}, %[[V]] :

// With one stage, V loads during the first matmul and the next K during the second.
// SINGLE:      scf.for
// SINGLE:        attn_gpu.barrier
// SINGLE:        attn_gpu.copy {{.*}} %vs :
// SINGLE:        %qk = attn_gpu.mma
// SINGLE:        attn_gpu.barrier
// SINGLE:        attn_gpu.copy {{.*}} %ks :
// SINGLE:        %pv = attn_gpu.mma

// A kernel without matmuls starts early, and has several loads in flight before it uses the first.
// CHECK-LABEL: func.func @sum_of_parts
// CHECK:         attn_gpu.grid_dependency
// CHECK:         scf.for
// CHECK-COUNT-8:   attn.load
// CHECK-NEXT:      attn_gpu.scheduling_barrier
// CHECK-COUNT-8:   arith.addf
func.func @sum_of_parts(%parts: tensor<?x64xf32>, %tiles: i32, %count: i32) -> tensor<?x64xf32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %result = attn.grid count(%tiles : i32) outs(%parts : tensor<?x64xf32>) {
  ^bb0(%tile: i32, %out: tensor<?x64xf32>):
    %zero = arith.constant dense<0.0> : tensor<1x64xf32>
    %total = scf.for %part = %c0 to %count step %c1 iter_args(%sum = %zero) -> (tensor<1x64xf32>) : i32 {
      %row = attn.load {columns = array<i64: 1>} %parts : tensor<?x64xf32> at(%part, %c0 : i32, i32) -> tensor<1x64xf32>
      %new = arith.addf %sum, %row : tensor<1x64xf32>
      scf.yield %new : tensor<1x64xf32>
    }
    attn.store {columns = array<i64: 1>} %total : tensor<1x64xf32> into(%out : tensor<?x64xf32>) at(%tile, %c0 : i32, i32)
    attn.yield
  } -> tensor<?x64xf32>
  return %result : tensor<?x64xf32>
}
