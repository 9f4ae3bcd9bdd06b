// RUN: sed 's/into(%out : !rows) at(%row, %c0 : i32, i32)/& live(%keys : i32)/' "%S/Inputs/forward.mlir" \
// RUN:   | attn-opt --attn-gpu-assign-layouts --attn-gpu-pipeline | FileCheck %s

// Where the store has live rows, a warpgroup with none of them only keeps the pipelines and the ping-pong going.
// CHECK:     attn_gpu.role {label = "consumer"
// CHECK:       %has_rows = arith.cmpi slt, %first_row, %keys
// CHECK:       scf.if %has_rows
// CHECK:         attn_gpu.wgmma
// CHECK:         attn.store
// CHECK-NEXT:  } else {
// CHECK-NOT:     attn_gpu.wgmma
// CHECK:         attn_gpu.ping_pong {action = "pass"}
// CHECK-NOT:     attn_gpu.wgmma
// CHECK:         attn_gpu.release %q
// CHECK-NOT:     attn_gpu.wgmma
