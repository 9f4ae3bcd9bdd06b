// Causal attention over 12 heads of 1024 tokens.
func.func @attention(%q: tensor<12x1024x64xf32>, %k: tensor<12x1024x64xf32>, %v: tensor<12x1024x64xf32>)
    -> tensor<12x1024x64xf32> {
  %scale = arith.constant 0.125 : f32
  %init = tensor.empty() : tensor<12x1024x64xf32>
  %out = attn.attention {
      band = #attn.band<right = 0>,
      indexing_maps = [affine_map<(b, m, k1, k2, n) -> (b, m, k1)>, affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>,
                       affine_map<(b, m, k1, k2, n) -> (b, k2, n)>, affine_map<(b, m, k1, k2, n) -> ()>,
                       affine_map<(b, m, k1, k2, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %scale : tensor<12x1024x64xf32>, tensor<12x1024x64xf32>, tensor<12x1024x64xf32>, f32)
      outs(%init : tensor<12x1024x64xf32>) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> tensor<12x1024x64xf32>
  return %out : tensor<12x1024x64xf32>
}
