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
    %20 = arith.extui %19 : i1 to i32
    %21 = arith.addi %20, %c1_i32 : i32
    %c152_i32 = arith.constant 152 : i32
    %22 = arith.muli %21, %c152_i32 : i32
    %23 = arith.subi %12, %c1_i32 : i32
    %24 = arith.addi %22, %23 : i32
    %25 = arith.divui %24, %12 : i32
    %c1024_i32 = arith.constant 1024 : i32
    %26 = arith.divui %7, %c1024_i32 : i32
    %c8_i32 = arith.constant 8 : i32
    %27 = arith.muli %21, %c8_i32 : i32
    %28 = arith.minsi %25, %26 : i32
    %29 = arith.minsi %28, %27 : i32
    %c16_i32 = arith.constant 16 : i32
    %30 = arith.cmpi sle, %2, %c16_i32 : i32
    %31 = arith.muli %29, %12 : i32
    %c57_i32 = arith.constant 57 : i32
    %32 = arith.cmpi sge, %31, %c57_i32 : i32
    %33 = arith.andi %30, %32 : i1
    %c0_i32 = arith.constant 0 : i32
    %34 = arith.select %33, %29, %c0_i32 : i32
    %35 = arith.maxsi %13, %18 : i32
    %36 = arith.maxsi %35, %34 : i32
    %37 = arith.cmpi sgt, %13, %c1_i32 : i32
    %38 = arith.select %37, %13, %36 : i32
    %c31_i32 = arith.constant 31 : i32
    %39 = arith.addi %7, %c31_i32 : i32
    %c32_i32 = arith.constant 32 : i32
    %40 = arith.divui %39, %c32_i32 : i32
    %c5120_i32 = arith.constant 5120 : i32
    %41 = arith.divui %7, %c5120_i32 : i32
    %42 = arith.addi %41, %c1_i32 : i32
    %43 = arith.muli %42, %c8_i32 : i32
    %44 = arith.minsi %38, %40 : i32
    %45 = arith.minsi %44, %43 : i32
    %c19_i32 = arith.constant 19 : i32
    %46 = arith.minsi %45, %c19_i32 : i32
    %47 = arith.maxsi %46, %c1_i32 : i32
    %48 = arith.index_cast %47 : i32 to index
    %dim_6 = tensor.dim %k, %c0 : tensor<?x?x?x16xf16>
    %49 = arith.index_cast %dim_6 : index to i32
    %50 = arith.cmpi eq, %49, %1 : i32
    cf.assert %50, "axis 0 of key must be as long as axis 0 of query"
    %dim_7 = tensor.dim %v, %c0 : tensor<?x?x?x16xf16>
    %51 = arith.index_cast %dim_7 : index to i32
    %52 = arith.cmpi eq, %51, %1 : i32
    cf.assert %52, "axis 0 of value must be as long as axis 0 of query"
    %53 = arith.cmpi eq, %0, %5 : i32
    cf.assert %53, "axis 1 of key must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c1 : tensor<?x?x?x16xf16>
    %54 = arith.index_cast %dim_8 : index to i32
    %55 = arith.cmpi eq, %54, %5 : i32
    cf.assert %55, "axis 1 of value must be as long as axis 1 of query"
    %dim_9 = tensor.dim %v, %c2 : tensor<?x?x?x16xf16>
    %56 = arith.index_cast %dim_9 : index to i32
    %57 = arith.cmpi eq, %56, %7 : i32
    cf.assert %57, "axis 2 of value must be as long as axis 2 of key"
    %58 = arith.muli %10, %47 : i32
    %59 = arith.muli %58, %9 : i32
    %60 = tensor.empty(%3, %6, %4, %48) : tensor<?x?x?x?x16xf32>
    %61 = tensor.empty(%3, %6, %4, %48) : tensor<?x?x?x?xf32>
    %62:3 = attn.grid {decomposition_config = {cache_kib = 0 : i64, stages = 1 : i64, warps = 4 : i64, workers = 38 : i64}} count(%59 : i32) outs(%60, %61, %61 : tensor<?x?x?x?x16xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x?x16xf32>, %arg5: tensor<?x?x?x?xf32>, %arg6: tensor<?x?x?x?xf32>):
      %66 = arith.maxsi %9, %c1_i32 : i32
      %67 = arith.divui %item, %66 : i32
      %68 = arith.muli %67, %66 : i32
      %69 = arith.subi %item, %68 : i32
      %70 = arith.subi %66, %c1_i32 : i32
      %71 = arith.subi %70, %69 : i32
      %72 = arith.divui %67, %47 : i32
      %73 = arith.muli %72, %47 : i32
      %74 = arith.subi %67, %73 : i32
      %75 = arith.divui %72, %5 : i32
      %76 = arith.muli %75, %5 : i32
      %77 = arith.subi %72, %76 : i32
      %first_query = arith.muli %71, %c64_i32 : i32
      %78 = arith.subi %2, %first_query : i32
      %79 = arith.minsi %78, %c64_i32 : i32
      %80 = arith.maxsi %79, %c0_i32 : i32
      %q_10 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %q : tensor<?x?x?x16xf16> at(%75, %77, %first_query, %c0_i32 : i32, i32, i32, i32) live(%80 : i32) -> tensor<64x16xf16>
      %81 = attn.broadcast %cst_3 : f32 -> tensor<64x16xf32>
      %82 = attn.broadcast %cst_4 : f32 -> tensor<64xf32>
      %83 = attn.broadcast %cst_3 : f32 -> tensor<64xf32>
      %c15_i32 = arith.constant 15 : i32
      %84 = arith.addi %7, %c15_i32 : i32
      %85 = arith.divui %84, %c16_i32 : i32
      %86 = arith.divui %85, %47 : i32
      %87 = arith.muli %86, %47 : i32
      %88 = arith.subi %85, %87 : i32
      %89 = arith.muli %86, %74 : i32
      %90 = arith.minsi %74, %88 : i32
      %91 = arith.addi %89, %90 : i32
      %92 = arith.addi %74, %c1_i32 : i32
      %93 = arith.muli %86, %92 : i32
      %94 = arith.minsi %92, %88 : i32
      %95 = arith.addi %93, %94 : i32
      %96:3 = scf.for %arg7 = %91 to %95 step %c1_i32 iter_args(%acc = %81, %max = %82, %sum = %83) -> (tensor<64x16xf32>, tensor<64xf32>, tensor<64xf32>)  : i32 {
        %first_key = arith.muli %arg7, %c16_i32 : i32
        %97 = arith.subi %7, %first_key : i32
        %live_keys = arith.minsi %97, %c16_i32 : i32
        %partial = arith.cmpi slt, %live_keys, %c16_i32 : i32
        %k_11 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %k : tensor<?x?x?x16xf16> at(%75, %77, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<16x16xf16>
        %v_12 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %v : tensor<?x?x?x16xf16> at(%75, %77, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<16x16xf16>
        %98:3 = attn.online_attention {decomposition_config = {rescale_slack = 0 : i64}, indexing_maps = [#map, #map1, #map2, #map3, #map3, #map4, #map5, #map5]} ins(%q_10, %k_11, %v_12, %cst : tensor<64x16xf16>, tensor<16x16xf16>, tensor<16x16xf16>, f32) partial(%partial : i1) outs(%acc, %max, %sum : tensor<64x16xf32>, tensor<64xf32>, tensor<64xf32>) {
        ^bb0(%arg11: f32):
          attn.yield %arg11 : f32
        } visible {
          %99 = attn.index 2 : index
          %100 = arith.index_cast %99 : index to i32
          %101 = arith.cmpi slt, %100, %live_keys : i32
          attn.yield %101 : i1
        } -> tensor<64x16xf32>, tensor<64xf32>, tensor<64xf32>
        scf.yield %98#0, %98#1, %98#2 : tensor<64x16xf32>, tensor<64xf32>, tensor<64xf32>
      }
      attn.store {columns = array<i64: 4>, rows = array<i64: 2>} %96#0 : tensor<64x16xf32> into(%arg4 : tensor<?x?x?x?x16xf32>) at(%75, %77, %first_query, %74, %c0_i32 : i32, i32, i32, i32, i32) live(%80 : i32)
      attn.store {rows = array<i64: 2>} %96#1 : tensor<64xf32> into(%arg5 : tensor<?x?x?x?xf32>) at(%75, %77, %first_query, %74 : i32, i32, i32, i32) live(%80 : i32)
      attn.store {rows = array<i64: 2>} %96#2 : tensor<64xf32> into(%arg6 : tensor<?x?x?x?xf32>) at(%75, %77, %first_query, %74 : i32, i32, i32, i32) live(%80 : i32)
      attn.yield
    } -> tensor<?x?x?x?x16xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>
    %63 = arith.muli %10, %2 : i32
    %c2_i32 = arith.constant 2 : i32
    %64 = arith.muli %63, %c2_i32 : i32
    %65 = tensor.empty(%3, %6, %4) : tensor<?x?x?x16xf16>
    %out = attn.grid count(%64 : i32) outs(%65 : tensor<?x?x?x16xf16>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x16xf16>):
      %66 = attn.iota -> tensor<16xi32>
      %67 = arith.divui %item, %c2_i32 : i32
      %68 = attn.broadcast %67 : i32 -> tensor<16xi32>
      %69 = attn.broadcast %2 : i32 -> tensor<16xi32>
      %70 = arith.divui %68, %69 : tensor<16xi32>
      %71 = arith.muli %70, %69 : tensor<16xi32>
      %72 = arith.subi %68, %71 : tensor<16xi32>
      %73 = attn.broadcast %5 : i32 -> tensor<16xi32>
      %74 = arith.divui %70, %73 : tensor<16xi32>
      %75 = arith.muli %74, %73 : tensor<16xi32>
      %76 = arith.subi %70, %75 : tensor<16xi32>
      %77 = arith.remui %item, %c2_i32 : i32
      %78 = arith.muli %77, %c8_i32 : i32
      %79 = arith.minsi %78, %c8_i32 : i32
      %80 = arith.addi %47, %c63_i32 : i32
      %81 = arith.divui %80, %c64_i32 : i32
      %82 = arith.muli %81, %c4_i32 : i32
      %83 = attn.broadcast %c1_i32 : i32 -> tensor<16xi32>
      %84 = arith.cmpi slt, %66, %83 : tensor<16xi32>
      %85 = attn.broadcast %cst_3 : f32 -> tensor<16x8xf32>
      %86 = attn.broadcast %cst_4 : f32 -> tensor<16xf32>
      %87 = attn.broadcast %cst_3 : f32 -> tensor<16xf32>
      %88 = attn.broadcast %84 : tensor<16xi1> -> tensor<16x8xi1>
      %89 = arith.select %88, %85, %85 : tensor<16x8xi1>, tensor<16x8xf32>
      %90 = arith.select %84, %86, %86 : tensor<16xi1>, tensor<16xf32>
      %91 = arith.select %84, %87, %87 : tensor<16xi1>, tensor<16xf32>
      %92:3 = scf.for %arg5 = %c0_i32 to %82 step %c1_i32 iter_args(%arg6 = %89, %arg7 = %90, %arg8 = %91) -> (tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>)  : i32 {
        %112 = arith.muli %arg5, %c16_i32 : i32
        %113 = attn.broadcast %112 : i32 -> tensor<16xi32>
        %114 = arith.addi %66, %113 : tensor<16xi32>
        %115 = arith.subi %47, %c1_i32 : i32
        %116 = attn.broadcast %115 : i32 -> tensor<16xi32>
        %117 = arith.minsi %114, %116 : tensor<16xi32>
        %118 = attn.broadcast %47 : i32 -> tensor<16xi32>
        %119 = arith.cmpi slt, %114, %118 : tensor<16xi32>
        %120 = attn.load {columns = array<i64: 4>} %62#0 : tensor<?x?x?x?x16xf32> at(%74, %76, %72, %117, %79 : tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, i32) live(%c16_i32 : i32) -> tensor<16x8xf32>
        %121 = attn.load %62#1 : tensor<?x?x?x?xf32> at(%74, %76, %72, %117 : tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, tensor<16xi32>) live(%c16_i32 : i32) -> tensor<16xf32>
        %122 = attn.load %62#2 : tensor<?x?x?x?xf32> at(%74, %76, %72, %117 : tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, tensor<16xi32>) live(%c16_i32 : i32) -> tensor<16xf32>
        %123 = attn.broadcast %119 : tensor<16xi1> -> tensor<16x8xi1>
        %124 = arith.select %123, %120, %85 : tensor<16x8xi1>, tensor<16x8xf32>
        %125 = arith.select %119, %121, %86 : tensor<16xi1>, tensor<16xf32>
        %126 = arith.select %119, %122, %87 : tensor<16xi1>, tensor<16xf32>
        %127:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%124, %125, %126 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%arg6, %arg7, %arg8 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
        scf.yield %127#0, %127#1, %127#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      }
      %93 = attn.rotate_rows {by = 8 : i64} %92#0 : tensor<16x8xf32> -> tensor<16x8xf32>
      %94 = attn.rotate_rows {by = 8 : i64} %92#1 : tensor<16xf32> -> tensor<16xf32>
      %95 = attn.rotate_rows {by = 8 : i64} %92#2 : tensor<16xf32> -> tensor<16xf32>
      %96:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%93, %94, %95 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%92#0, %92#1, %92#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      %97 = attn.rotate_rows {by = 4 : i64} %96#0 : tensor<16x8xf32> -> tensor<16x8xf32>
      %98 = attn.rotate_rows {by = 4 : i64} %96#1 : tensor<16xf32> -> tensor<16xf32>
      %99 = attn.rotate_rows {by = 4 : i64} %96#2 : tensor<16xf32> -> tensor<16xf32>
      %100:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%97, %98, %99 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%96#0, %96#1, %96#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      %101 = attn.rotate_rows {by = 2 : i64} %100#0 : tensor<16x8xf32> -> tensor<16x8xf32>
      %102 = attn.rotate_rows {by = 2 : i64} %100#1 : tensor<16xf32> -> tensor<16xf32>
      %103 = attn.rotate_rows {by = 2 : i64} %100#2 : tensor<16xf32> -> tensor<16xf32>
      %104:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%101, %102, %103 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%100#0, %100#1, %100#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      %105 = attn.rotate_rows {by = 1 : i64} %104#0 : tensor<16x8xf32> -> tensor<16x8xf32>
      %106 = attn.rotate_rows {by = 1 : i64} %104#1 : tensor<16xf32> -> tensor<16xf32>
      %107 = attn.rotate_rows {by = 1 : i64} %104#2 : tensor<16xf32> -> tensor<16xf32>
      %108:3 = attn.merge {indexing_maps = [#map6, #map7, #map7, #map6, #map7, #map7]} ins(%105, %106, %107 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%104#0, %104#1, %104#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) -> tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      %109 = tensor.empty() : tensor<16x8xf32>
      %110 = attn.finalize {indexing_maps = [#map6, #map7, #map7, #map6]} ins(%108#0, %108#1, %108#2 : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>) outs(%109 : tensor<16x8xf32>) -> tensor<16x8xf32>
      %111 = arith.truncf %110 : tensor<16x8xf32> to tensor<16x8xf16>
      attn.store {columns = array<i64: 3>} %111 : tensor<16x8xf16> into(%arg4 : tensor<?x?x?x16xf16>) at(%74, %76, %72, %79 : tensor<16xi32>, tensor<16xi32>, tensor<16xi32>, i32) live(%c1_i32 : i32)
      attn.yield
    } -> tensor<?x?x?x16xf16>
    return %out : tensor<?x?x?x16xf16>
  }
}
