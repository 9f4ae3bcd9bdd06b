#map = affine_map<(d0, d1, d2, d3) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d2, d1)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map3 = affine_map<(d0, d1, d2, d3) -> ()>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d3)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0)>
#map6 = affine_map<(d0, d1) -> (d0, d1)>
#map7 = affine_map<(d0, d1) -> (d0)>
module {
  func.func @main(%q: tensor<?x?x?x16xf16>, %k: tensor<?x?x?x16xf16>, %v: tensor<?x?x?x16xf16>) -> tensor<?x?x?x16xf16> {
    %c1 = arith.constant 1 : index
    %dim = tensor.dim %k, %c1 : tensor<?x?x?x16xf16>
    %0 = arith.index_cast %dim : index to i32
    %cst = arith.constant 2.500000e-01 : f32
    %c0 = arith.constant 0 : index
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x16xf16>
    %1 = arith.index_cast %dim_0 : index to i32
    %c2 = arith.constant 2 : index
    %dim_1 = tensor.dim %q, %c2 : tensor<?x?x?x16xf16>
    %2 = arith.index_cast %dim_1 : index to i32
    %3 = arith.index_cast %1 : i32 to index
    %4 = arith.index_cast %2 : i32 to index
    %dim_2 = tensor.dim %q, %c1 : tensor<?x?x?x16xf16>
    %5 = arith.index_cast %dim_2 : index to i32
    %6 = arith.index_cast %5 : i32 to index
    %cst_3 = arith.constant 0.000000e+00 : f32
    %cst_4 = arith.constant 0xFF800000 : f32
    %dim_5 = tensor.dim %k, %c2 : tensor<?x?x?x16xf16>
    %7 = arith.index_cast %dim_5 : index to i32
    %c63_i32 = arith.constant 63 : i32
    %8 = arith.addi %2, %c63_i32 : i32
    %c64_i32 = arith.constant 64 : i32
    %9 = arith.divui %8, %c64_i32 : i32
    %10 = arith.muli %1, %5 : i32
    %11 = arith.muli %10, %9 : i32
    %c1_i32 = arith.constant 1 : i32
    %12 = arith.maxsi %11, %c1_i32 : i32
    %c38_i32 = arith.constant 38 : i32
    %13 = arith.divui %c38_i32, %12 : i32
    %c2048_i32 = arith.constant 2048 : i32
    %14 = arith.divui %7, %c2048_i32 : i32
    %15 = arith.maxsi %13, %c1_i32 : i32
    %16 = arith.divui %14, %15 : i32
    %c4_i32 = arith.constant 4 : i32
    %17 = arith.minsi %16, %c4_i32 : i32
    %18 = arith.muli %17, %13 : i32
    %19 = arith.cmpi sle, %13, %c1_i32 : i32
    %c2_i32 = arith.constant 2 : i32
    %20 = arith.select %19, %c2_i32, %c1_i32 : i32
    %c152_i32 = arith.constant 152 : i32
    %21 = arith.muli %20, %c152_i32 : i32
    %22 = arith.subi %12, %c1_i32 : i32
    %23 = arith.addi %21, %22 : i32
    %24 = arith.divui %23, %12 : i32
    %c1024_i32 = arith.constant 1024 : i32
    %25 = arith.divui %7, %c1024_i32 : i32
    %c8_i32 = arith.constant 8 : i32
    %26 = arith.muli %20, %c8_i32 : i32
    %27 = arith.minsi %24, %25 : i32
    %28 = arith.minsi %27, %26 : i32
    %c16_i32 = arith.constant 16 : i32
    %29 = arith.cmpi sle, %2, %c16_i32 : i32
    %30 = arith.muli %28, %12 : i32
    %c57_i32 = arith.constant 57 : i32
    %31 = arith.cmpi sge, %30, %c57_i32 : i32
    %32 = arith.andi %29, %31 : i1
    %c0_i32 = arith.constant 0 : i32
    %33 = arith.select %32, %28, %c0_i32 : i32
    %34 = arith.maxsi %13, %18 : i32
    %35 = arith.maxsi %34, %33 : i32
    %36 = arith.cmpi sgt, %13, %c1_i32 : i32
    %37 = arith.select %36, %13, %35 : i32
    %c31_i32 = arith.constant 31 : i32
    %38 = arith.addi %7, %c31_i32 : i32
    %c32_i32 = arith.constant 32 : i32
    %39 = arith.divui %38, %c32_i32 : i32
    %c5120_i32 = arith.constant 5120 : i32
    %40 = arith.divui %7, %c5120_i32 : i32
    %41 = arith.addi %40, %c1_i32 : i32
    %42 = arith.muli %41, %c8_i32 : i32
    %43 = arith.minsi %37, %39 : i32
    %44 = arith.minsi %43, %42 : i32
    %c19_i32 = arith.constant 19 : i32
    %45 = arith.minsi %44, %c19_i32 : i32
    %46 = arith.maxsi %45, %c1_i32 : i32
    %47 = arith.index_cast %46 : i32 to index
    %dim_6 = tensor.dim %k, %c0 : tensor<?x?x?x16xf16>
    %48 = arith.index_cast %dim_6 : index to i32
    %49 = arith.cmpi eq, %48, %1 : i32
    cf.assert %49, "axis 0 of key must be as long as axis 0 of query"
    %dim_7 = tensor.dim %v, %c0 : tensor<?x?x?x16xf16>
    %50 = arith.index_cast %dim_7 : index to i32
    %51 = arith.cmpi eq, %50, %1 : i32
    cf.assert %51, "axis 0 of value must be as long as axis 0 of query"
    %52 = arith.cmpi eq, %0, %5 : i32
    cf.assert %52, "axis 1 of key must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c1 : tensor<?x?x?x16xf16>
    %53 = arith.index_cast %dim_8 : index to i32
    %54 = arith.cmpi eq, %53, %5 : i32
    cf.assert %54, "axis 1 of value must be as long as axis 1 of query"
    %dim_9 = tensor.dim %v, %c2 : tensor<?x?x?x16xf16>
    %55 = arith.index_cast %dim_9 : index to i32
    %56 = arith.cmpi eq, %55, %7 : i32
    cf.assert %56, "axis 2 of value must be as long as axis 2 of key"
    %57 = arith.muli %10, %46 : i32
    %58 = arith.muli %57, %9 : i32
    %59 = tensor.empty(%3, %6, %4, %47) : tensor<?x?x?x?x16xf32>
    %60 = tensor.empty(%3, %6, %4, %47) : tensor<?x?x?x?xf32>
    %61:3 = attn.grid {decomposition_config = {cache_kib = 0 : i64, stages = 1 : i64, warps = 4 : i64, workers = 38 : i64}} count(%58 : i32) outs(%59, %60, %60 : tensor<?x?x?x?x16xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x?x16xf32>, %arg5: tensor<?x?x?x?xf32>, %arg6: tensor<?x?x?x?xf32>):
      %65 = arith.maxsi %9, %c1_i32 : i32
      %66 = arith.divui %item, %65 : i32
      %67 = arith.muli %66, %65 : i32
      %68 = arith.subi %item, %67 : i32
      %69 = arith.subi %65, %c1_i32 : i32
      %70 = arith.subi %69, %68 : i32
      %71 = arith.divui %66, %46 : i32
      %72 = arith.muli %71, %46 : i32
      %73 = arith.subi %66, %72 : i32
      %74 = arith.divui %71, %5 : i32
      %75 = arith.muli %74, %5 : i32
      %76 = arith.subi %71, %75 : i32
      %first_query = arith.muli %70, %c64_i32 : i32
      %77 = arith.subi %2, %first_query : i32
      %78 = arith.minsi %77, %c64_i32 : i32
      %79 = arith.maxsi %78, %c0_i32 : i32
      %q_10 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %q : tensor<?x?x?x16xf16> at(%74, %76, %first_query, %c0_i32 : i32, i32, i32, i32) live(%79 : i32) -> tensor<64x16xf16>
      %80 = attn.broadcast %cst_3 : f32 -> tensor<64x16xf32>
      %81 = attn.broadcast %cst_4 : f32 -> tensor<64xf32>
      %82 = attn.broadcast %cst_3 : f32 -> tensor<64xf32>
      %c15_i32 = arith.constant 15 : i32
      %83 = arith.addi %7, %c15_i32 : i32
      %84 = arith.divui %83, %c16_i32 : i32
      %85 = arith.divui %84, %46 : i32
      %86 = arith.muli %85, %46 : i32
      %87 = arith.subi %84, %86 : i32
      %88 = arith.muli %85, %73 : i32
      %89 = arith.minsi %73, %87 : i32
      %90 = arith.addi %88, %89 : i32
      %91 = arith.addi %73, %c1_i32 : i32
      %92 = arith.muli %85, %91 : i32
      %93 = arith.minsi %91, %87 : i32
      %94 = arith.addi %92, %93 : i32
      %95:3 = scf.for %arg7 = %90 to %94 step %c1_i32 iter_args(%acc = %80, %max = %81, %sum = %82) -> (tensor<64x16xf32>, tensor<64xf32>, tensor<64xf32>)  : i32 {
        %first_key = arith.muli %arg7, %c16_i32 : i32
        %96 = arith.subi %7, %first_key : i32
        %live_keys = arith.minsi %96, %c16_i32 : i32
        %partial = arith.cmpi slt, %live_keys, %c16_i32 : i32
        %k_11 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %k : tensor<?x?x?x16xf16> at(%74, %76, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<16x16xf16>
        %v_12 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %v : tensor<?x?x?x16xf16> at(%74, %76, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<16x16xf16>
        %97:3 = attn.online_attention {decomposition_config = {rescale_slack = 0 : i64}, indexing_maps = [#map, #map1, #map2, #map3, #map3, #map4, #map5, #map5]} ins(%q_10, %k_11, %v_12, %cst : tensor<64x16xf16>, tensor<16x16xf16>, tensor<16x16xf16>, f32) partial(%partial : i1) outs(%acc, %max, %sum : tensor<64x16xf32>, tensor<64xf32>, tensor<64xf32>) {
        ^bb0(%arg11: f32):
          attn.yield %arg11 : f32
        } visible {
          %98 = attn.index 2 : index
          %99 = arith.index_cast %98 : index to i32
          %100 = arith.cmpi slt, %99, %live_keys : i32
          attn.yield %100 : i1
        } -> tensor<64x16xf32>, tensor<64xf32>, tensor<64xf32>
        scf.yield %97#0, %97#1, %97#2 : tensor<64x16xf32>, tensor<64xf32>, tensor<64xf32>
      }
      attn.store {columns = array<i64: 4>, rows = array<i64: 2>} %95#0 : tensor<64x16xf32> into(%arg4 : tensor<?x?x?x?x16xf32>) at(%74, %76, %first_query, %73, %c0_i32 : i32, i32, i32, i32, i32) live(%79 : i32)
      attn.store {rows = array<i64: 2>} %95#1 : tensor<64xf32> into(%arg5 : tensor<?x?x?x?xf32>) at(%74, %76, %first_query, %73 : i32, i32, i32, i32) live(%79 : i32)
      attn.store {rows = array<i64: 2>} %95#2 : tensor<64xf32> into(%arg6 : tensor<?x?x?x?xf32>) at(%74, %76, %first_query, %73 : i32, i32, i32, i32) live(%79 : i32)
      attn.yield
    } -> tensor<?x?x?x?x16xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>
    %62 = arith.muli %10, %2 : i32
    %63 = arith.muli %62, %c2_i32 : i32
    %64 = tensor.empty(%3, %6, %4) : tensor<?x?x?x16xf16>
    %out = attn.grid count(%63 : i32) outs(%64 : tensor<?x?x?x16xf16>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x16xf16>):
      %65 = attn.iota -> tensor<16xi32>
      %66 = arith.divui %item, %c2_i32 : i32
      %67 = attn.broadcast %66 : i32 -> tensor<16xi32>
      %68 = attn.broadcast %2 : i32 -> tensor<16xi32>
      %69 = arith.divui %67, %68 : tensor<16xi32>
      %70 = arith.muli %69, %68 : tensor<16xi32>
      %71 = arith.subi %67, %70 : tensor<16xi32>
      %72 = attn.broadcast %5 : i32 -> tensor<16xi32>
      %73 = arith.divui %69, %72 : tensor<16xi32>
      %74 = arith.muli %73, %72 : tensor<16xi32>
      %75 = arith.subi %69, %74 : tensor<16xi32>
      %76 = arith.remui %item, %c2_i32 : i32
      %77 = arith.muli %76, %c8_i32 : i32
      %78 = arith.minsi %77, %c8_i32 : i32
      %79 = arith.addi %46, %c63_i32 : i32
      %80 = arith.divui %79, %c64_i32 : i32
      %81 = arith.muli %80, %c4_i32 : i32
      %82 = attn.broadcast %c1_i32 : i32 -> tensor<16xi32>
      %83 = arith.cmpi slt, %65, %82 : tensor<16xi32>
      %84 = attn.broadcast %cst_3 : f32 -> tensor<16x8xf32>
      %85 = attn.broadcast %cst_4 : f32 -> tensor<16xf32>
      %86 = attn.broadcast %cst_3 : f32 -> tensor<16xf32>
      %87 = attn.broadcast %83 : tensor<16xi1> -> tensor<16x8xi1>
      %88 = arith.select %87, %84, %84 : tensor<16x8xi1>, tensor<16x8xf32>
      %89 = arith.select %83, %85, %85 : tensor<16xi1>, tensor<16xf32>
      %90 = arith.select %83, %86, %86 : tensor<16xi1>, tensor<16xf32>
      %91:3 = scf.for %arg5 = %c0_i32 to %81 step %c1_i32 iter_args(%arg6 = %88, %arg7 = %89, %arg8 = %90) -> (tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>)  : i32 {
        %111 = arith.muli %arg5, %c16_i32 : i32
        %112 = attn.broadcast %111 : i32 -> tensor<16xi32>
        %113 = arith.addi %65, %112 : tensor<16xi32>
        %114 = arith.subi %46, %c1_i32 : i32
        %115 = attn.broadcast %114 : i32 -> tensor<16xi32>
        %116 = arith.minsi %113, %115 : tensor<16xi32>
        %117 = attn.broadcast %46 : i32 -> tensor<16xi32>
        %118 = arith.cmpi slt, %113, %117 : tensor<16xi32>
        %119 = attn.load {columns = array<i64: 4>} %61#0 : tensor<?x?x?x?x16xf32> at(%73, %75, %71, %116, %78 : tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, i32) live(%c16_i32 : i32) -> tensor<16x8xf32>
        %120 = attn.load %61#1 : tensor<?x?x?x?xf32> at(%73, %75, %71, %116 : tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, tensor<16xi32>) live(%c16_i32 : i32) -> tensor<16xf32>
        %121 = attn.load %61#2 : tensor<?x?x?x?xf32> at(%73, %75, %71, %116 : tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, tensor<16xi32>) live(%c16_i32 : i32) -> tensor<16xf32>
        %122 = attn.broadcast %118 : tensor<16xi1> -> tensor<16x8xi1>
        %123 = arith.select %122, %119, %84 : tensor<16x8xi1>, tensor<16x8xf32>
        %124 = arith.select %118, %120, %85 : tensor<16xi1>, tensor<16xf32>
        %125 = arith.select %118, %121, %86 : tensor<16xi1>, tensor<16xf32>
        %126:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%123, %124, %125 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%arg6, %arg7, %arg8 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
        scf.yield %126#0, %126#1, %126#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      }
      %92 = attn.rotate_rows {by = 8 : i64} %91#0 : tensor<16x8xf32> -> tensor<16x8xf32>
      %93 = attn.rotate_rows {by = 8 : i64} %91#1 : tensor<16xf32> -> tensor<16xf32>
      %94 = attn.rotate_rows {by = 8 : i64} %91#2 : tensor<16xf32> -> tensor<16xf32>
      %95:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%92, %93, %94 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%91#0, %91#1, %91#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      %96 = attn.rotate_rows {by = 4 : i64} %95#0 : tensor<16x8xf32> -> tensor<16x8xf32>
      %97 = attn.rotate_rows {by = 4 : i64} %95#1 : tensor<16xf32> -> tensor<16xf32>
      %98 = attn.rotate_rows {by = 4 : i64} %95#2 : tensor<16xf32> -> tensor<16xf32>
      %99:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%96, %97, %98 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%95#0, %95#1, %95#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      %100 = attn.rotate_rows {by = 2 : i64} %99#0 : tensor<16x8xf32> -> tensor<16x8xf32>
      %101 = attn.rotate_rows {by = 2 : i64} %99#1 : tensor<16xf32> -> tensor<16xf32>
      %102 = attn.rotate_rows {by = 2 : i64} %99#2 : tensor<16xf32> -> tensor<16xf32>
      %103:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%100, %101, %102 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%99#0, %99#1, %99#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      %104 = attn.rotate_rows {by = 1 : i64} %103#0 : tensor<16x8xf32> -> tensor<16x8xf32>
      %105 = attn.rotate_rows {by = 1 : i64} %103#1 : tensor<16xf32> -> tensor<16xf32>
      %106 = attn.rotate_rows {by = 1 : i64} %103#2 : tensor<16xf32> -> tensor<16xf32>
      %107:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%104, %105, %106 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%103#0, %103#1, %103#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      %108 = tensor.empty() : tensor<16x8xf32>
      %109 = attn.finalize {indexing_maps = [#map6, #map7, #map7, #map6]} ins(%107#0, %107#1, %107#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%108 : tensor<16x8xf32>) -> tensor<16x8xf32>
      %110 = arith.truncf %109 : tensor<16x8xf32> to tensor<16x8xf16>
      attn.store {columns = array<i64: 3>} %110 : tensor<16x8xf16> into(%arg4 : tensor<?x?x?x16xf16>) at(%73, %75, %71, %78 : tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, i32) live(%c1_i32 : i32)
      attn.yield
    } -> tensor<?x?x?x16xf16>
    return %out : tensor<?x?x?x16xf16>
  }
}
