// RUN: attn-opt %s --pass-pipeline='builtin.module(inline, attn-tile{block-m=8 block-n=4}, func.func(cse), attn-decompose)' | FileCheck %s
// RUN: attn-opt -inline --attn-tile='block_m=8,block_n=4' --cse --attn-decompose --mlir-print-ir-after-all < %s -o %t 2>&1 | FileCheck %s --check-prefix=DUMP
// RUN: FileCheck %s < %t
// RUN: attn-opt %s --canonicalize | FileCheck %s --check-prefix=TIDY

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

// CHECK-NOT: @identity
// CHECK:     attn.matmul {{.*}} -> tensor<8x4xf32>

// DUMP: // -----// IR Dump After inline //----- //
// DUMP: attn.attention
// DUMP: // -----// IR Dump After attn-tile //----- //
// DUMP: attn.online_attention
// DUMP: // -----// IR Dump After cse //----- //
// DUMP: // -----// IR Dump After attn-decompose //----- //

// TIDY-NOT: attn.iota
func.func @main(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %unused = attn.iota -> tensor<4xi32>
  %same = call @identity(%q) : (!t) -> !t
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%same, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

func.func private @identity(%q: !t) -> !t {
  return %q : !t
}
