// RUN: attn-opt %s --attn-convert-to-online | FileCheck %s

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

// CHECK-LABEL: func.func @keeps_config_and_region
// CHECK-DAG:   %[[ZERO:.*]] = arith.constant 0.000000e+00 : f32
// CHECK-DAG:   %[[LOWEST:.*]] = arith.constant 0xFF800000 : f32
// CHECK-DAG:   %[[ACC:.*]] = tensor.splat %[[ZERO]] : tensor<2x100x16xf32>
// CHECK-DAG:   %[[MAX:.*]] = tensor.splat %[[LOWEST]] : tensor<2x100xf32>
// CHECK-DAG:   %[[SUM:.*]] = tensor.splat %[[ZERO]] : tensor<2x100xf32>
// CHECK:       %[[STATE:.*]]:3 = attn.online_attention
// CHECK-SAME:    decomposition_config = {pv_attrs = {attention_pv_matmul}, qk_attrs = {attention_qk_matmul}}
// CHECK-SAME:    outs(%[[ACC]], %[[MAX]], %[[SUM]] :
// CHECK:         math.tanh %score
// CHECK:       %out = attn.finalize {{.*}} ins(%[[STATE]]#0, %[[STATE]]#1, %[[STATE]]#2 : {{.*}} outs(%init :
// CHECK-NEXT:  return %out
func.func @keeps_config_and_region(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {decomposition_config = {qk_attrs = {attention_qk_matmul}, pv_attrs = {attention_pv_matmul}},
      indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    %capped = math.tanh %score : f32
    attn.yield %capped : f32
  } -> !t
  return %out : !t
}
