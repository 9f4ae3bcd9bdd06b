// Grouped heads, a causal window of 5, a soft-cap of 3, ALiBi, a mask, sinks and the LSE.
#map = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d2, d3, d4)>
#map1 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d5, d4)>
#map2 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d5, d6)>
#map3 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> ()>
#map4 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d2, d3, d5)>
#map5 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d1, d2)>
#map6 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d2, d3, d6)>
#map7 = affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d2, d3)>
module {
  func.func @main(%q: tensor<?x?x?x8xf32>, %k: tensor<?x?x?x8xf32>, %v: tensor<?x?x?x8xf32>, %alibi_slopes: tensor<?x?xf32>, %mask: tensor<?x?x?x?xi1>, %sinks: tensor<?xf32>) -> (tensor<?x?x?x8xf32>, tensor<?x?x?xf32>) {
    %c1 = arith.constant 1 : index
    %dim = tensor.dim %k, %c1 : tensor<?x?x?x8xf32>
    %0 = arith.index_cast %dim : index to i32
    %dim_0 = tensor.dim %q, %c1 : tensor<?x?x?x8xf32>
    %1 = arith.index_cast %dim_0 : index to i32
    %c2_i32 = arith.constant 2 : i32
    %2 = arith.muli %0, %c2_i32 : i32
    %3 = arith.cmpi eq, %1, %2 : i32
    cf.assert %3, "q must have 2 heads for each head of k"
    %c0 = arith.constant 0 : index
    %dim_1 = tensor.dim %q, %c0 : tensor<?x?x?x8xf32>
    %4 = arith.index_cast %dim_1 : index to i32
    %c2 = arith.constant 2 : index
    %dim_2 = tensor.dim %q, %c2 : tensor<?x?x?x8xf32>
    %5 = arith.index_cast %dim_2 : index to i32
    %6 = arith.index_cast %4 : i32 to index
    %7 = arith.index_cast %0 : i32 to index
    %8 = arith.index_cast %5 : i32 to index
    %expanded = tensor.expand_shape %q [[0], [1, 2], [3], [4]] output_shape [%6, %7, 2, %8, 8] : tensor<?x?x?x8xf32> into tensor<?x?x2x?x8xf32>
    %cst = arith.constant 0.353553385 : f32
    %dim_3 = tensor.dim %mask, %c1 : tensor<?x?x?x?xi1>
    %9 = arith.index_cast %dim_3 : index to i32
    %10 = arith.cmpi eq, %9, %2 : i32
    cf.assert %10, "mask must have 2 heads for each head of k"
    %dim_4 = tensor.dim %mask, %c0 : tensor<?x?x?x?xi1>
    %11 = arith.index_cast %dim_4 : index to i32
    %dim_5 = tensor.dim %mask, %c2 : tensor<?x?x?x?xi1>
    %12 = arith.index_cast %dim_5 : index to i32
    %c3 = arith.constant 3 : index
    %dim_6 = tensor.dim %mask, %c3 : tensor<?x?x?x?xi1>
    %13 = arith.index_cast %dim_6 : index to i32
    %14 = arith.index_cast %11 : i32 to index
    %15 = arith.index_cast %12 : i32 to index
    %16 = arith.index_cast %13 : i32 to index
    %expanded_7 = tensor.expand_shape %mask [[0], [1, 2], [3], [4]] output_shape [%14, %7, 2, %15, %16] : tensor<?x?x?x?xi1> into tensor<?x?x2x?x?xi1>
    %dim_8 = tensor.dim %sinks, %c0 : tensor<?xf32>
    %17 = arith.index_cast %dim_8 : index to i32
    %18 = arith.cmpi eq, %17, %2 : i32
    cf.assert %18, "sinks must have 2 heads for each head of k"
    %expanded_9 = tensor.expand_shape %sinks [[0, 1]] output_shape [%7, 2] : tensor<?xf32> into tensor<?x2xf32>
    %19 = tensor.empty(%6, %7, %8) : tensor<?x?x2x?x8xf32>
    %20 = tensor.empty(%6, %7, %8) : tensor<?x?x2x?xf32>
    %21:2 = attn.attention {band = #attn.band<left = 4, right = 0, align = end>, indexing_maps = [#map, #map1, #map2, #map3, #map4, #map5, #map6, #map7], sequence_dims = array<i64: 3, 5>} ins(%expanded, %k, %v, %cst, %expanded_7 : tensor<?x?x2x?x8xf32>, tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>, f32, tensor<?x?x2x?x?xi1>) sinks(%expanded_9 : tensor<?x2xf32>) outs(%19, %20 : tensor<?x?x2x?x8xf32>, tensor<?x?x2x?xf32>) {
    ^bb0(%score: f32):
      %cst_10 = arith.constant 0.333333343 : f32
      %22 = arith.mulf %score, %cst_10 : f32
      %23 = math.tanh %22 : f32
      %cst_11 = arith.constant 3.000000e+00 : f32
      %24 = arith.mulf %23, %cst_11 : f32
      %25 = attn.index 0 : index
      %26 = arith.index_cast %25 : index to i32
      %27 = attn.index 1 : index
      %28 = arith.index_cast %27 : index to i32
      %29 = arith.muli %28, %c2_i32 : i32
      %30 = attn.index 2 : index
      %31 = arith.index_cast %30 : index to i32
      %32 = arith.addi %29, %31 : i32
      %33 = arith.index_cast %26 : i32 to index
      %34 = arith.index_cast %32 : i32 to index
      %extracted = tensor.extract %alibi_slopes[%33, %34] : tensor<?x?xf32>
      %35 = attn.index 3 : index
      %36 = arith.index_cast %35 : index to i32
      %37 = attn.extent 5 : index
      %38 = arith.index_cast %37 : index to i32
      %39 = attn.extent 3 : index
      %40 = arith.index_cast %39 : index to i32
      %41 = arith.subi %38, %40 : i32
      %42 = arith.addi %36, %41 : i32
      %43 = arith.sitofp %42 : i32 to f32
      %44 = attn.index 5 : index
      %45 = arith.index_cast %44 : index to i32
      %46 = arith.sitofp %45 : i32 to f32
      %47 = arith.subf %43, %46 : f32
      %48 = arith.mulf %extracted, %47 : f32
      %49 = arith.subf %24, %48 : f32
      attn.yield %49 : f32
    } -> tensor<?x?x2x?x8xf32>, tensor<?x?x2x?xf32>
    %out = tensor.collapse_shape %21#0 [[0], [1, 2], [3], [4]] : tensor<?x?x2x?x8xf32> into tensor<?x?x?x8xf32>
    %lse = tensor.collapse_shape %21#1 [[0], [1, 2], [3]] : tensor<?x?x2x?xf32> into tensor<?x?x?xf32>
    return %out, %lse : tensor<?x?x?x8xf32>, tensor<?x?x?xf32>
  }
}
