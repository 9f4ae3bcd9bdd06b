// Causal attention over packed sequences.
#map = affine_map<(d0, d1, d2, d3, d4, d5) -> (d2, d1, d3)>
#map1 = affine_map<(d0, d1, d2, d3, d4, d5) -> (d4, d1, d3)>
#map2 = affine_map<(d0, d1, d2, d3, d4, d5) -> (d4, d1, d5)>
#map3 = affine_map<(d0, d1, d2, d3, d4, d5) -> ()>
#map4 = affine_map<(d0, d1, d2, d3, d4, d5) -> (d0)>
#map5 = affine_map<(d0, d1, d2, d3, d4, d5) -> (d2, d1, d5)>
module {
  func.func @main(%q: tensor<?x?x8xf32>, %k: tensor<?x?x8xf32>, %v: tensor<?x?x8xf32>, %q_offsets: tensor<?xi32>, %kv_offsets: tensor<?xi32>) -> tensor<?x?x8xf32> {
    %c1 = arith.constant 1 : index
    %dim = tensor.dim %k, %c1 : tensor<?x?x8xf32>
    %0 = arith.index_cast %dim : index to i32
    %cst = arith.constant 0.353553385 : f32
    %c0 = arith.constant 0 : index
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x8xf32>
    %1 = arith.index_cast %dim_0 : index to i32
    %2 = arith.index_cast %1 : i32 to index
    %3 = arith.index_cast %0 : i32 to index
    %4 = tensor.empty(%2, %3) : tensor<?x?x8xf32>
    %out = attn.attention {band = #attn.band<right = 0, align = end>, indexing_maps = [#map, #map1, #map2, #map3, #map4, #map4, #map5], sequence_dims = array<i64: 2, 4>} ins(%q, %k, %v, %cst : tensor<?x?x8xf32>, tensor<?x?x8xf32>, tensor<?x?x8xf32>, f32) query_offsets(%q_offsets : tensor<?xi32>) key_offsets(%kv_offsets : tensor<?xi32>) outs(%4 : tensor<?x?x8xf32>) {
    ^bb0(%score: f32):
      attn.yield %score : f32
    } -> tensor<?x?x8xf32>
    return %out : tensor<?x?x8xf32>
  }
}
