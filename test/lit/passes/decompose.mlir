// RUN: attn-opt %s --attn-decompose | FileCheck %s

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

// CHECK-LABEL: func.func @with_config
// CHECK:       scf.for
// CHECK:         attn.matmul {attention_qk_matmul, transpose_rhs} ins(
// CHECK:         math.tanh %{{.*}} : tensor<64x64xf32>
// CHECK:         attn.reduce {kind = "max"}
// CHECK:         %[[WEIGHTS:weights.*]] = math.exp2
// CHECK:         attn.reduce {kind = "add"} %[[WEIGHTS]]
// CHECK:         attn.matmul {attention_pv_matmul} ins(%[[WEIGHTS]], {{.*}} plus(
// CHECK:       attn.store
func.func @with_config(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {decomposition_config = {qk_attrs = {attention_qk_matmul}, pv_attrs = {attention_pv_matmul}},
      indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    %capped = math.tanh %score : f32
    attn.yield %capped : f32
  } -> !t
  return %out : !t
}

// CHECK-LABEL: func.func @without_config
// CHECK:         attn.matmul {transpose_rhs} ins(
// CHECK:         attn.matmul ins(
func.func @without_config(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
