// Both passes of attention with a scale of 0.25 and a bias for each key.
#map = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d3, d2)>
#map2 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d3, d4)>
#map3 = affine_map<(d0, d1, d2, d3, d4) -> ()>
#map4 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d4)>
#map5 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1)>
module {
  func.func @main_forward(%q: tensor<2x20x8xf32>, %k: tensor<2x20x8xf32>, %v: tensor<2x20x8xf32>, %bias: tensor<20xf32>) -> (tensor<2x20x8xf32>, tensor<2x20xf32>, tensor<2x20xf32>) {
    %scale = arith.constant 2.500000e-01 : f32
    %init = tensor.empty() : tensor<2x20x8xf32>
    %0 = tensor.empty() : tensor<2x20xf32>
    %out:4 = attn.attention {indexing_maps = [#map, #map1, #map2, #map3, #map4, #map5, #map5, #map5]} ins(%q, %k, %v, %scale : tensor<2x20x8xf32>, tensor<2x20x8xf32>, tensor<2x20x8xf32>, f32) outs(%init, %0, %0, %0 : tensor<2x20x8xf32>, tensor<2x20xf32>, tensor<2x20xf32>, tensor<2x20xf32>) {
    ^bb0(%score: f32):
      %key = attn.index 3 : index
      %own = tensor.extract %bias[%key] : tensor<20xf32>
      %biased = arith.addf %score, %own : f32
      attn.yield %biased : f32
    } -> tensor<2x20x8xf32>, tensor<2x20xf32>, tensor<2x20xf32>, tensor<2x20xf32>
    return %out#0, %out#2, %out#3 : tensor<2x20x8xf32>, tensor<2x20xf32>, tensor<2x20xf32>
  }
  func.func @main_backward(%q: tensor<2x20x8xf32>, %k: tensor<2x20x8xf32>, %v: tensor<2x20x8xf32>, %bias: tensor<20xf32>, %output: tensor<2x20x8xf32>, %max: tensor<2x20xf32>, %sum: tensor<2x20xf32>, %d_output: tensor<2x20x8xf32>) -> (tensor<2x20x8xf32>, tensor<2x20x8xf32>, tensor<2x20x8xf32>, tensor<20xf32>) {
    %scale = arith.constant 2.500000e-01 : f32
    %0:4 = attn.attention_backward {indexing_maps = [#map, #map1, #map2, #map3, #map4, #map5, #map5, #map4], wrt = ["query", "key", "value"]} ins(%q, %k, %v, %scale : tensor<2x20x8xf32>, tensor<2x20x8xf32>, tensor<2x20x8xf32>, f32) saved(%output, %max, %sum : tensor<2x20x8xf32>, tensor<2x20xf32>, tensor<2x20xf32>) incoming(%d_output : tensor<2x20x8xf32>) captured(%bias : tensor<20xf32>) {
    ^bb0(%score: f32):
      %key = attn.index 3 : index
      %own = tensor.extract %bias[%key] : tensor<20xf32>
      %biased = arith.addf %score, %own : f32
      attn.yield %biased : f32
    } -> tensor<2x20x8xf32>, tensor<2x20x8xf32>, tensor<2x20x8xf32>, tensor<20xf32>
    return %0#0, %0#1, %0#2, %0#3 : tensor<2x20x8xf32>, tensor<2x20x8xf32>, tensor<2x20x8xf32>, tensor<20xf32>
  }
}
