// RUN: attn-opt "%S/Inputs/forward.mlir" --attn-gpu-assign-layouts --attn-gpu-pipeline | attn-opt | FileCheck %s
// RUN: attn-opt "%S/Inputs/backward.mlir" --attn-gpu-assign-layouts --attn-gpu-pipeline \
// RUN:   | FileCheck %s --check-prefix=BACKWARD
// RUN: attn-opt "%S/Inputs/forward.mlir" --attn-gpu-assign-layouts --canonicalize --attn-gpu-specialize-warps --cse \
// RUN:   --attn-gpu-pipeline --canonicalize | FileCheck %s

// The prologue is the first tile's QK and exp.
// CHECK:      attn_gpu.role {label = "consumer"
// CHECK-NEXT:   attn_gpu.ping_pong {action = "start"}
// CHECK:        scf.if
// CHECK:          attn_gpu.wgmma {transpose_rhs} ins(%q,
// CHECK:          math.exp
// In the loop, the last tile's PV runs during this tile's exp. Each stage is released as soon as its wgmma ends.
// CHECK:          scf.for
// CHECK-NEXT:       %[[K:.*]] = attn_gpu.wait %k_pipeline
// CHECK-NEXT:       attn_gpu.ping_pong {action = "wait"}
// CHECK-NEXT:       %[[QK:.*]] = attn_gpu.wgmma {transpose_rhs} ins(%q, %[[K]] :
// CHECK-NEXT:       %[[V:.*]] = attn_gpu.wait %v_pipeline
// CHECK-NEXT:       %[[PV:.*]] = attn_gpu.wgmma ins(%{{.*}}, %[[V]] : {{.*}} plus(%acc :
// CHECK-NEXT:       attn_gpu.ping_pong {action = "pass"}
// CHECK-NEXT:       attn_gpu.wgmma_wait %[[QK]] :
// CHECK-NEXT:       attn_gpu.release %[[K]] :
// CHECK-NEXT:       math.exp
// CHECK-NEXT:       attn_gpu.wgmma_wait %[[PV]] :
// CHECK-NEXT:       attn_gpu.release %[[V]] :
// CHECK-NEXT:       attn_gpu.to_operand
// CHECK-NEXT:       scf.yield
// The epilogue is the last PV. It needs no Q, so the next work tile's can load meanwhile.
// CHECK:          attn_gpu.release %q :
// CHECK:          attn_gpu.wgmma ins(
// CHECK:        } else {
// CHECK-NEXT:     attn_gpu.release %q :

// dV and dK are put off into the next iteration, so the loop carries their stages and releases them there.
// BACKWARD:      attn_gpu.role {label = "consumer"
// BACKWARD:        scf.for {{.*}} -> ({{.*}}#operand>, tensor<64x64xf16, #swizzled{{.*}}>
// BACKWARD-NEXT:     attn_gpu.ping_pong {action = "wait"}
// BACKWARD-NEXT:     %[[DV:.*]] = attn_gpu.wgmma ins(%{{[^ ]*}}, %[[OLD_DO:[^ ]*]] : {{.*}} plus(%dv :
// BACKWARD-NEXT:     %[[DK:.*]] = attn_gpu.wgmma ins(%{{[^ ]*}}, %[[OLD_Q:[^ ]*]] : {{.*}} plus(%dk :
// BACKWARD-NEXT:     attn_gpu.wait %q_pipeline
// BACKWARD-NEXT:     attn_gpu.wgmma {transpose_rhs} ins(%k,
// BACKWARD-NEXT:     attn_gpu.wait %do_pipeline
// BACKWARD-NEXT:     attn_gpu.wait %vector_pipeline
// BACKWARD-NEXT:     attn_gpu.wgmma_wait %[[DV]], %[[DK]] :
// BACKWARD-DAG:      attn_gpu.release %[[OLD_Q]] :
// BACKWARD-DAG:      attn_gpu.release %[[OLD_DO]] :
// BACKWARD:          attn_gpu.wgmma {transpose_rhs} ins(%v,
// BACKWARD-NEXT:     attn_gpu.ping_pong {action = "pass"}
// BACKWARD:          math.exp

// A quarter of the exponentials of base 2 start while dP is still on its way.
// RUN: sed 's/math.exp /math.exp2 /' "%S/Inputs/backward.mlir" | attn-opt --attn-gpu-assign-layouts --attn-gpu-pipeline \
// RUN:   | FileCheck %s --check-prefix=HEAD-START
// HEAD-START:      attn_gpu.ping_pong {action = "pass"}
// HEAD-START-NEXT: attn_gpu.wgmma_wait %s_started
// HEAD-START:      %[[FIRST:.*]] = math.exp2 %[[EXPONENTS:[^ ]*]] :
// HEAD-START-NEXT: %[[MIXED:.*]] = attn_gpu.splice {columns = 16 : i64} %[[FIRST]] {{.*}}%[[EXPONENTS]]
// HEAD-START-NEXT: %[[BEGUN:.*]] = attn_gpu.pin %[[MIXED]]
// HEAD-START-NEXT: attn_gpu.scheduling_barrier
// HEAD-START-NEXT: attn_gpu.wgmma_wait %dp_started
// HEAD-START-NEXT: %[[REST:.*]] = math.exp2 %[[BEGUN]]
// HEAD-START-NEXT: attn_gpu.splice {columns = 16 : i64} %[[BEGUN]] {{.*}}%[[REST]]
