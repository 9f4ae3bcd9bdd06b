// RUN: attn-opt "%S/../../stored/scan.mlir" --attn-gpu-assign-layouts=target=sm_90 | attn-opt | FileCheck %s

// One warp holds the rows of a scan, and four such warps share a CTA. The last CTA may have too many.
// CHECK: #attn_gpu.blocked<warps = 1
// CHECK: attn_gpu.kernel {{.*}}tile_per_warp{{.*}}warps = 4
// CHECK:   scf.if
// CHECK:     attn.scan
