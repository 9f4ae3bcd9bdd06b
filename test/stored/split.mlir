// Decoding with sinks, after the keys were split.
#map = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d4, d3)>
#map2 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d4, d5)>
#map3 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> ()>
#map4 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d6, d0, d1, d2, d5)>
#map5 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d6, d0, d1, d2)>
#map6 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>
#map7 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3)>
#map8 = affine_map<(d0, d1, d2, d3, d4) -> (d1, d2, d3, d4)>
#map9 = affine_map<(d0, d1, d2, d3, d4) -> (d1, d2, d3)>
#map10 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map11 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map12 = affine_map<(d0, d1, d2, d3) -> (d1)>
module {
  func.func @main(%q: tensor<?x?x?x8xf32>, %k: tensor<?x?x?x8xf32>, %v: tensor<?x?x?x8xf32>, %sinks: tensor<?xf32>) -> tensor<?x?x?x8xf32> {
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
    %dim_2 = tensor.dim %q, %c1 : tensor<?x?x?x8xf32>
    %7 = arith.index_cast %dim_2 : index to i32
    %8 = arith.index_cast %7 : i32 to index
    %cst_3 = arith.constant 0.000000e+00 : f32
    %splat = tensor.splat %cst_3[%3, %8, %5] : tensor<?x?x?x8xf32>
    %cst_4 = arith.constant 0xFF800000 : f32
    %splat_5 = tensor.splat %cst_4[%3, %8, %5] : tensor<?x?x?xf32>
    %splat_6 = tensor.splat %cst_3[%3, %8, %5] : tensor<?x?x?xf32>
    %dim_7 = tensor.dim %k, %c2 : tensor<?x?x?x8xf32>
    %9 = arith.index_cast %dim_7 : index to i32
    %10 = arith.muli %1, %7 : i32
    %11 = arith.muli %10, %2 : i32
    %c1_i32 = arith.constant 1 : i32
    %12 = arith.maxsi %11, %c1_i32 : i32
    %c2_i32 = arith.constant 2 : i32
    %13 = arith.cmpi sle, %12, %c2_i32 : i32
    %14 = arith.divui %c2_i32, %12 : i32
    %15 = arith.subi %12, %c1_i32 : i32
    %c8_i32 = arith.constant 8 : i32
    %16 = arith.addi %15, %c8_i32 : i32
    %17 = arith.divui %16, %12 : i32
    %18 = arith.select %13, %14, %17 : i32
    %c255_i32 = arith.constant 255 : i32
    %19 = arith.addi %9, %c255_i32 : i32
    %c256_i32 = arith.constant 256 : i32
    %20 = arith.divui %19, %c256_i32 : i32
    %21 = arith.minsi %18, %20 : i32
    %c64_i32 = arith.constant 64 : i32
    %22 = arith.minsi %21, %c64_i32 : i32
    %23 = arith.maxsi %22, %c1_i32 : i32
    %24 = arith.index_cast %23 : i32 to index
    %splat_8 = tensor.splat %cst_3[%24, %3, %8, %5] : tensor<?x?x?x?x8xf32>
    %splat_9 = tensor.splat %cst_4[%24, %3, %8, %5] : tensor<?x?x?x?xf32>
    %splat_10 = tensor.splat %cst_3[%24, %3, %8, %5] : tensor<?x?x?x?xf32>
    %25:3 = attn.online_attention {decomposition_config = {block_m = 1 : i64, block_n = 128 : i64, block_v = 8 : i64, cache_kib = 0 : i64, max_splits = 64 : i64, pack = 1 : i64, workers = 2 : i64}, indexing_maps = [#map, #map1, #map2, #map3, #map4, #map5, #map5], sequence_dims = array<i64: 2, 4>, split_dim = 6 : i64} ins(%q, %k, %v, %cst : tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>, f32) outs(%splat_8, %splat_9, %splat_10 : tensor<?x?x?x?x8xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>) {
    ^bb0(%score: f32):
      attn.yield %score : f32
    } -> tensor<?x?x?x?x8xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>
    %26:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map8, #map9, #map9]} ins(%25#0, %25#1, %25#2 : tensor<?x?x?x?x8xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>) outs(%splat, %splat_5, %splat_6 : tensor<?x?x?x8xf32>, tensor<?x?x?xf32>, tensor<?x?x?xf32>) -> tensor<?x?x?x8xf32>, tensor<?x?x?xf32>, tensor<?x?x?xf32>
    %out = attn.finalize {indexing_maps = [#map10, #map11, #map11, #map12, #map10]} ins(%26#0, %26#1, %26#2 : tensor<?x?x?x8xf32>, tensor<?x?x?xf32>, tensor<?x?x?xf32>) sinks(%sinks : tensor<?xf32>) outs(%6 : tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32>
    return %out : tensor<?x?x?x8xf32>
  }
}
