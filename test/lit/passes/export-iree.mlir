// RUN: attn-opt %s --attn-export-iree | iree-opt | FileCheck %s
// RUN: attn-opt %s --attn-export-iree --attn-import-iree | FileCheck %s --check-prefix=BACK

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

// CHECK-LABEL: func.func @plain
// CHECK-NEXT:  %[[OUT:.*]] = iree_linalg_ext.attention <
// CHECK-SAME:    decomposition_config = {qk_attrs = {attention_qk_matmul}}
// CHECK-NEXT:  ^bb0(%[[SCORE:.*]]: f32):
// CHECK-NEXT:    iree_linalg_ext.yield %[[SCORE]] : f32
// CHECK:       return %[[OUT]]
func.func @plain(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {decomposition_config = {block_m = 8, qk_attrs = {attention_qk_matmul}},
      indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// CHECK-LABEL: func.func @region_in_base_2
// CHECK:         %[[LN_2:.*]] = arith.constant 0.693147182
// CHECK-NEXT:    %[[NATURAL:.*]] = arith.mulf %{{.*}}, %[[LN_2]]
// CHECK-NEXT:    %[[CAPPED:.*]] = math.tanh %[[NATURAL]]
// CHECK-NEXT:    %[[LOG2_E:.*]] = arith.constant 1.44269502
// CHECK-NEXT:    arith.mulf %[[CAPPED]], %[[LOG2_E]]

// BACK-LABEL:  func.func @region_in_base_2
// BACK:          %capped = math.tanh %score
// BACK:          attn.yield %capped
func.func @region_in_base_2(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    %capped = math.tanh %score : f32
    attn.yield %capped : f32
  } -> !t
  return %out : !t
}

// CHECK-LABEL: func.func @band_becomes_a_mask
// CHECK:       %[[MASK:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<100x100xi1>)
// CHECK:       iree_linalg_ext.attention {{.*}}, %[[MASK]] :
// CHECK:       arith.select
func.func @band_becomes_a_mask(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {band = #attn.band<right = 0>,
      indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
