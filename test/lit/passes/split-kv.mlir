// RUN: attn-opt %s --attn-split-kv=splits=3 | FileCheck %s
// RUN: attn-opt %s --attn-split-kv | FileCheck %s --check-prefix=CHOSEN
// RUN: not attn-opt %s --attn-split-kv=splits=0 2>&1 | FileCheck %s --check-prefix=BAD

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

// CHECK:       %[[PARTS:.*]]:3 = attn.online_attention {{.*}}split_dim = 5
// CHECK:       } -> tensor<2x100x3x16xf32>, tensor<2x100x3xf32>, tensor<2x100x3xf32>
// CHECK-NEXT:  %[[STATE:.*]]:3 = attn.merge {{.*}} ins(%[[PARTS]]#0, {{.*}} -> tensor<2x100x16xf32>,
// CHECK-NEXT:  attn.finalize {{.*}} ins(%[[STATE]]#0,

// CHOSEN:      attn.online_attention
// CHOSEN-NOT:  attn.merge

// BAD: error: splits must be from 1 to 4096, got 0
func.func @told_not_to_split(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {decomposition_config = {max_splits = 1},
      indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
