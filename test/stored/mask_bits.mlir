#map = affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d4, d3)>
#map2 = affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d4, d5)>
#map3 = affine_map<(d0, d1, d2, d3, d4, d5) -> ()>
#map4 = affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d2, d4)>
#map5 = affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d2, d5)>
module {
  func.func @main(%q: tensor<?x?x?x8xf32>, %k: tensor<?x?x?x8xf32>, %v: tensor<?x?x?x8xf32>, %mask: tensor<?x?x?x?xi1>) -> tensor<?x?x?x8xf32> {
    %c1 = arith.constant 1 : index
    %dim = tensor.dim %k, %c1 : tensor<?x?x?x8xf32>
    %0 = arith.index_cast %dim : index to i32
    %cst = arith.constant 0.353553385 : f32
    %c0 = arith.constant 0 : index
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x8xf32>
    %1 = arith.index_cast %dim_0 : index to i32
    %c2 = arith.constant 2 : index
    %dim_1 = tensor.dim %q, %c2 : tensor<?x?x?x8xf32>
    %2 = arith.index_cast %dim_1 : index to i32
    %3 = arith.index_cast %1 : i32 to index
    %4 = arith.index_cast %0 : i32 to index
    %5 = arith.index_cast %2 : i32 to index
    %6 = tensor.empty(%3, %4, %5) : tensor<?x?x?x8xf32>
    %out = attn.attention {decomposition_config = {block_m = 16 : i64, block_n = 48 : i64, block_v = 8 : i64, sort_mask = 2 : i64, max_splits = 1 : i64, pack = 1 : i64, workers = 2 : i64}, indexing_maps = [#map, #map1, #map2, #map3, #map4, #map5], sequence_dims = array<i64: 2, 4>} ins(%q, %k, %v, %cst, %mask : tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>, f32, tensor<?x?x?x?xi1>) outs(%6 : tensor<?x?x?x8xf32>) {
    ^bb0(%score: f32):
      attn.yield %score : f32
    } -> tensor<?x?x?x8xf32>
    return %out : tensor<?x?x?x8xf32>
  }
}
