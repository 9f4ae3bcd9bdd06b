!q = tensor<8x100x64xf32>
!kv = tensor<2x100x64xf32>

func.func @main(%q: !q, %k: !kv, %v: !kv) -> !q {
  // repeat_kv: each of the 2 heads of K and V serves 4 heads of Q.
  %wide = tensor.empty() : tensor<2x4x100x64xf32>
  %k4 = linalg.broadcast ins(%k : !kv) outs(%wide : tensor<2x4x100x64xf32>) dimensions = [1]
  %v4 = linalg.broadcast ins(%v : !kv) outs(%wide : tensor<2x4x100x64xf32>) dimensions = [1]
  %k8 = tensor.collapse_shape %k4 [[0, 1], [2], [3]] : tensor<2x4x100x64xf32> into !q
  %v8 = tensor.collapse_shape %v4 [[0, 1], [2], [3]] : tensor<2x4x100x64xf32> into !q

  %scale = arith.constant 0.125 : f32
  %init = tensor.empty() : !q
  %out = iree_linalg_ext.attention <
      indexing_maps = [affine_map<(h, m, k1, k2, n) -> (h, m, k1)>, affine_map<(h, m, k1, k2, n) -> (h, k2, k1)>,
                       affine_map<(h, m, k1, k2, n) -> (h, k2, n)>, affine_map<(h, m, k1, k2, n) -> ()>,
                       affine_map<(h, m, k1, k2, n) -> (h, m, n)>],
      decomposition_config = {qk_attrs = {attention_qk_matmul}, pv_attrs = {attention_pv_matmul}}>
      ins(%q, %k8, %v8, %scale : !q, !q, !q, f32) outs(%init : !q) {
  ^bb0(%score: f32):
    %capped = math.tanh %score : f32
    iree_linalg_ext.yield %capped : f32
  } -> !q
  return %out : !q
}
