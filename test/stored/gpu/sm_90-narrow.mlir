#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 8>
#blocked1 = #attn_gpu.blocked<warps = 4, lanes_per_row = 8, run = 8>
#swizzled = #attn_gpu.swizzled<rows = 128>
#swizzled1 = #attn_gpu.swizzled<rows = 64>
#vector = #attn_gpu.vector<>
#vector1 = #attn_gpu.vector<copies = 2>
#mma = #attn_gpu.mma<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, columns = 64, k_run = 2>
#swizzled2 = #attn_gpu.swizzled<rows = 192>
#swizzled3 = #attn_gpu.swizzled<rows = 112>
#mma1 = #attn_gpu.mma<warps = 12, lanes_per_row = 4, rows = 192, warp_rows = 16>
#mma2 = #attn_gpu.mma<warps = 12, lanes_per_row = 4, run = 2, rows = 192, warp_rows = 16>
#operand1 = #attn_gpu.operand<warps = 12, lanes_per_row = 4, run = 2, rows = 192, warp_rows = 16, columns = 112, k_run = 2>
module {
  func.func @main(%q: tensor<?x?x?x32xf16>, %k: tensor<?x?x?x32xf16>, %v: tensor<?x?x?x32xf16>, %output: tensor<?x?x?x32xf16>, %max: tensor<?x?x?xf32>, %sum: tensor<?x?x?xf32>, %d_output: tensor<?x?x?x32xf16>) -> (tensor<?x?x?x32xf16>, tensor<?x?x?x32xf16>, tensor<?x?x?x32xf16>) {
    %cst = arith.constant 0.176776692 : f32
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %k, %c0 : tensor<?x?x?x32xf16>
    %0 = arith.index_cast %dim : index to i32
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x32xf16>
    %1 = arith.index_cast %dim_0 : index to i32
    %2 = arith.cmpi eq, %0, %1 : i32
    cf.assert %2, "axis 0 of key must be as long as axis 0 of query"
    %dim_1 = tensor.dim %v, %c0 : tensor<?x?x?x32xf16>
    %3 = arith.index_cast %dim_1 : index to i32
    %4 = arith.cmpi eq, %3, %1 : i32
    cf.assert %4, "axis 0 of value must be as long as axis 0 of query"
    %dim_2 = tensor.dim %output, %c0 : tensor<?x?x?x32xf16>
    %5 = arith.index_cast %dim_2 : index to i32
    %6 = arith.cmpi eq, %5, %1 : i32
    cf.assert %6, "axis 0 of output must be as long as axis 0 of query"
    %dim_3 = tensor.dim %max, %c0 : tensor<?x?x?xf32>
    %7 = arith.index_cast %dim_3 : index to i32
    %8 = arith.cmpi eq, %7, %1 : i32
    cf.assert %8, "axis 0 of saved_max must be as long as axis 0 of query"
    %dim_4 = tensor.dim %sum, %c0 : tensor<?x?x?xf32>
    %9 = arith.index_cast %dim_4 : index to i32
    %10 = arith.cmpi eq, %9, %1 : i32
    cf.assert %10, "axis 0 of saved_sum must be as long as axis 0 of query"
    %dim_5 = tensor.dim %d_output, %c0 : tensor<?x?x?x32xf16>
    %11 = arith.index_cast %dim_5 : index to i32
    %12 = arith.cmpi eq, %11, %1 : i32
    cf.assert %12, "axis 0 of output_gradient must be as long as axis 0 of query"
    %c1 = arith.constant 1 : index
    %dim_6 = tensor.dim %k, %c1 : tensor<?x?x?x32xf16>
    %13 = arith.index_cast %dim_6 : index to i32
    %dim_7 = tensor.dim %q, %c1 : tensor<?x?x?x32xf16>
    %14 = arith.index_cast %dim_7 : index to i32
    %15 = arith.cmpi eq, %13, %14 : i32
    cf.assert %15, "axis 1 of key must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c1 : tensor<?x?x?x32xf16>
    %16 = arith.index_cast %dim_8 : index to i32
    %17 = arith.cmpi eq, %16, %14 : i32
    cf.assert %17, "axis 1 of value must be as long as axis 1 of query"
    %dim_9 = tensor.dim %output, %c1 : tensor<?x?x?x32xf16>
    %18 = arith.index_cast %dim_9 : index to i32
    %19 = arith.cmpi eq, %18, %14 : i32
    cf.assert %19, "axis 1 of output must be as long as axis 1 of query"
    %dim_10 = tensor.dim %max, %c1 : tensor<?x?x?xf32>
    %20 = arith.index_cast %dim_10 : index to i32
    %21 = arith.cmpi eq, %20, %14 : i32
    cf.assert %21, "axis 1 of saved_max must be as long as axis 1 of query"
    %dim_11 = tensor.dim %sum, %c1 : tensor<?x?x?xf32>
    %22 = arith.index_cast %dim_11 : index to i32
    %23 = arith.cmpi eq, %22, %14 : i32
    cf.assert %23, "axis 1 of saved_sum must be as long as axis 1 of query"
    %dim_12 = tensor.dim %d_output, %c1 : tensor<?x?x?x32xf16>
    %24 = arith.index_cast %dim_12 : index to i32
    %25 = arith.cmpi eq, %24, %14 : i32
    cf.assert %25, "axis 1 of output_gradient must be as long as axis 1 of query"
    %c2 = arith.constant 2 : index
    %dim_13 = tensor.dim %output, %c2 : tensor<?x?x?x32xf16>
    %26 = arith.index_cast %dim_13 : index to i32
    %dim_14 = tensor.dim %q, %c2 : tensor<?x?x?x32xf16>
    %27 = arith.index_cast %dim_14 : index to i32
    %28 = arith.cmpi eq, %26, %27 : i32
    cf.assert %28, "axis 2 of output must be as long as axis 2 of query"
    %dim_15 = tensor.dim %max, %c2 : tensor<?x?x?xf32>
    %29 = arith.index_cast %dim_15 : index to i32
    %30 = arith.cmpi eq, %29, %27 : i32
    cf.assert %30, "axis 2 of saved_max must be as long as axis 2 of query"
    %dim_16 = tensor.dim %sum, %c2 : tensor<?x?x?xf32>
    %31 = arith.index_cast %dim_16 : index to i32
    %32 = arith.cmpi eq, %31, %27 : i32
    cf.assert %32, "axis 2 of saved_sum must be as long as axis 2 of query"
    %dim_17 = tensor.dim %d_output, %c2 : tensor<?x?x?x32xf16>
    %33 = arith.index_cast %dim_17 : index to i32
    %34 = arith.cmpi eq, %33, %27 : i32
    cf.assert %34, "axis 2 of output_gradient must be as long as axis 2 of query"
    %dim_18 = tensor.dim %v, %c2 : tensor<?x?x?x32xf16>
    %35 = arith.index_cast %dim_18 : index to i32
    %dim_19 = tensor.dim %k, %c2 : tensor<?x?x?x32xf16>
    %36 = arith.index_cast %dim_19 : index to i32
    %37 = arith.cmpi eq, %35, %36 : i32
    cf.assert %37, "axis 2 of value must be as long as axis 2 of key"
    %c127_i32 = arith.constant 127 : i32
    %38 = arith.addi %36, %c127_i32 : i32
    %c128_i32 = arith.constant 128 : i32
    %39 = arith.divui %38, %c128_i32 : i32
    %40 = arith.muli %1, %14 : i32
    %41 = arith.muli %40, %39 : i32
    %c31_i32 = arith.constant 31 : i32
    %42 = arith.addi %27, %c31_i32 : i32
    %c32_i32 = arith.constant 32 : i32
    %43 = arith.divui %42, %c32_i32 : i32
    %c2_i32 = arith.constant 2 : i32
    %44 = arith.addi %43, %c2_i32 : i32
    %45 = arith.muli %44, %c32_i32 : i32
    %46 = arith.index_cast %1 : i32 to index
    %47 = arith.index_cast %14 : i32 to index
    %48 = arith.index_cast %45 : i32 to index
    %49 = tensor.empty(%46, %47, %48) : tensor<4x?x?x?xf32>
    %50 = arith.muli %40, %43 : i32
    %51 = attn_gpu.kernel {direct, stage = "allocated", target = "sm_90", warps = 4 : i64} count(%50 : i32) outs(%49 : tensor<4x?x?x?xf32>) {
    ^bb0(%item: i32, %arg8: tensor<4x?x?x?xf32>):
      attn_gpu.grid_dependency
      %61 = arith.divui %item, %43 : i32
      %62 = arith.muli %61, %43 : i32
      %63 = arith.subi %item, %62 : i32
      %64 = arith.divui %61, %14 : i32
      %65 = arith.muli %64, %14 : i32
      %66 = arith.subi %61, %65 : i32
      %67 = arith.muli %63, %c32_i32 : i32
      %68 = arith.subi %27, %67 : i32
      %69 = arith.minsi %68, %c32_i32 : i32
      %70 = attn.load {rows = array<i64: 2>} %max : tensor<?x?x?xf32> at(%64, %66, %67 : i32, i32, i32) live(%69 : i32) -> tensor<32xf32, #blocked>
      %71 = attn.load {rows = array<i64: 2>} %sum : tensor<?x?x?xf32> at(%64, %66, %67 : i32, i32, i32) live(%69 : i32) -> tensor<32xf32, #blocked>
      %72 = math.absf %70 : tensor<32xf32, #blocked>
      %cst_20 = arith.constant 4.096000e+03 : f32
      %73 = attn.broadcast %cst_20 : f32 -> tensor<32xf32, #blocked>
      %74 = arith.cmpf ogt, %72, %73 : tensor<32xf32, #blocked>
      %cst_21 = arith.constant 0xFF800000 : f32
      %75 = attn.broadcast %cst_21 : f32 -> tensor<32xf32, #blocked>
      %76 = arith.cmpf oeq, %70, %75 : tensor<32xf32, #blocked>
      %cst_22 = arith.constant 0.000000e+00 : f32
      %77 = attn.broadcast %cst_22 : f32 -> tensor<32xf32, #blocked>
      %78 = arith.select %76, %77, %70 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %79 = arith.select %74, %78, %77 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %80 = arith.subf %79, %70 : tensor<32xf32, #blocked>
      %cst_23 = arith.constant 1.44269502 : f32
      %81 = attn.broadcast %cst_23 : f32 -> tensor<32xf32, #blocked>
      %82 = arith.mulf %80, %81 : tensor<32xf32, #blocked>
      %83 = math.log2 %71 : tensor<32xf32, #blocked>
      %84 = arith.subf %82, %83 : tensor<32xf32, #blocked>
      %85 = arith.cmpf oeq, %71, %77 : tensor<32xf32, #blocked>
      %86 = arith.select %85, %75, %84 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %c0_i32 = arith.constant 0 : i32
      %87 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %output : tensor<?x?x?x32xf16> at(%64, %66, %67, %c0_i32 : i32, i32, i32, i32) live(%69 : i32) -> tensor<32x32xf16, #blocked1>
      %88 = arith.extf %87 : tensor<32x32xf16, #blocked1> to tensor<32x32xf32, #blocked1>
      %89 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %d_output : tensor<?x?x?x32xf16> at(%64, %66, %67, %c0_i32 : i32, i32, i32, i32) live(%69 : i32) -> tensor<32x32xf16, #blocked1>
      %90 = arith.extf %89 : tensor<32x32xf16, #blocked1> to tensor<32x32xf32, #blocked1>
      %91 = arith.mulf %88, %90 : tensor<32x32xf32, #blocked1>
      %92 = attn.reduce {kind = "add"} %91 : tensor<32x32xf32, #blocked1> -> tensor<32xf32, #blocked>
      %cst_24 = arith.constant -1.000000e+00 : f32
      %93 = attn.broadcast %cst_24 : f32 -> tensor<32xf32, #blocked>
      %94 = arith.mulf %92, %93 : tensor<32xf32, #blocked>
      %95 = arith.select %85, %77, %94 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      attn.store {rows = array<i64: 3>} %86 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c0_i32, %64, %66, %67 : i32, i32, i32, i32) live(%69 : i32)
      %c1_i32 = arith.constant 1 : i32
      attn.store {rows = array<i64: 3>} %79 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c1_i32, %64, %66, %67 : i32, i32, i32, i32) live(%69 : i32)
      attn.store {rows = array<i64: 3>} %95 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c2_i32, %64, %66, %67 : i32, i32, i32, i32) live(%69 : i32)
      %c16_i32 = arith.constant 16 : i32
      %96 = arith.remui %63, %c16_i32 : i32
      %97 = arith.cmpi slt, %96, %c1_i32 : i32
      scf.if %97 {
        %98 = attn.iota -> tensor<16xi32, #blocked>
        %99 = attn.broadcast %c32_i32 : i32 -> tensor<16xi32, #blocked>
        %100 = arith.muli %98, %99 : tensor<16xi32, #blocked>
        %101 = attn.iota -> tensor<1x96xi32, #blocked1>
        %102 = attn.broadcast %100 : tensor<16xi32, #blocked> -> tensor<16x96xi32, #blocked1>
        %103 = attn.broadcast %101 : tensor<1x96xi32, #blocked1> -> tensor<16x96xi32, #blocked1>
        %104 = arith.addi %102, %103 : tensor<16x96xi32, #blocked1>
        %105 = attn.broadcast %67 : i32 -> tensor<16x96xi32, #blocked1>
        %106 = arith.addi %104, %105 : tensor<16x96xi32, #blocked1>
        %107 = arith.subi %7, %c1_i32 : i32
        %108 = arith.minsi %64, %107 : i32
        %109 = arith.maxsi %108, %c0_i32 : i32
        %110 = arith.subi %20, %c1_i32 : i32
        %111 = arith.minsi %66, %110 : i32
        %112 = arith.maxsi %111, %c0_i32 : i32
        %113 = arith.subi %29, %c1_i32 : i32
        %114 = attn.broadcast %113 : i32 -> tensor<16x96xi32, #blocked1>
        %115 = arith.minsi %106, %114 : tensor<16x96xi32, #blocked1>
        %116 = attn.broadcast %c0_i32 : i32 -> tensor<16x96xi32, #blocked1>
        %117 = arith.maxsi %115, %116 : tensor<16x96xi32, #blocked1>
        %118 = attn.gather %max : tensor<?x?x?xf32> at(%109, %112, %117 : i32, i32, tensor<16x96xi32, #blocked1>) -> tensor<16x96xf32, #blocked1>
        %119 = math.absf %118 : tensor<16x96xf32, #blocked1>
        %120 = attn.broadcast %cst_20 : f32 -> tensor<16x96xf32, #blocked1>
        %121 = arith.cmpf ogt, %119, %120 : tensor<16x96xf32, #blocked1>
        %122 = attn.broadcast %cst_21 : f32 -> tensor<16x96xf32, #blocked1>
        %123 = arith.cmpf oeq, %118, %122 : tensor<16x96xf32, #blocked1>
        %124 = attn.broadcast %cst_22 : f32 -> tensor<16x96xf32, #blocked1>
        %125 = arith.select %123, %124, %118 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %126 = arith.select %121, %125, %124 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %127 = math.absf %126 : tensor<16x96xf32, #blocked1>
        %128 = attn.reduce {kind = "max"} %127 : tensor<16x96xf32, #blocked1> -> tensor<16xf32, #blocked>
        %129 = arith.subi %43, %63 : i32
        %130 = arith.minsi %129, %c16_i32 : i32
        %c3_i32 = arith.constant 3 : i32
        attn.store {rows = array<i64: 3>} %128 : tensor<16xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c3_i32, %64, %66, %63 : i32, i32, i32, i32) live(%130 : i32)
      } else {
      }
      attn.yield
    } -> tensor<4x?x?x?xf32>
    %c191_i32 = arith.constant 191 : i32
    %52 = arith.addi %27, %c191_i32 : i32
    %c192_i32 = arith.constant 192 : i32
    %53 = arith.divui %52, %c192_i32 : i32
    %54 = arith.muli %40, %53 : i32
    %55 = arith.index_cast %36 : i32 to index
    %56 = tensor.empty(%46, %47, %55) : tensor<?x?x?x32xf16>
    %57:2 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 25600 : i64, stages = 2 : i64}, direct, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%41 : i32) outs(%56, %56 : tensor<?x?x?x32xf16>, tensor<?x?x?x32xf16>) {
    ^bb0(%item: i32, %arg8: tensor<?x?x?x32xf16>, %arg9: tensor<?x?x?x32xf16>):
      %key_pipeline = attn_gpu.pipeline {barriers = 101632 : i64, offset = 0 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x32xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %value_pipeline = attn_gpu.pipeline {barriers = 101664 : i64, offset = 32768 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x32xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %query_pipeline = attn_gpu.pipeline {barriers = 101696 : i64, offset = 65536 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x32xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %output_gradient_pipeline = attn_gpu.pipeline {barriers = 101728 : i64, offset = 81920 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x32xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %vector_pipeline = attn_gpu.pipeline {barriers = 101760 : i64, offset = 98304 : i64, readers = 8 : i64, stages = 4 : i64, tiles = [tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector1>, tensor<1x1xf32, #vector>], writers = 32 : i64} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 101824 : i64, fields = 5 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {init}
      attn_gpu.specialize {warps = 12 : i64} {
        attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64} {
          attn_gpu.specialize {warps = 4 : i64} {
            attn_gpu.role {label = "query", warps = 1 : i64} {
              %query_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x32xf16, #swizzled1>, warp = 0 : i64} %q : tensor<?x?x?x32xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg11: i32, %arg12: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c63_i32 = arith.constant 63 : i32
                %61 = arith.addi %27, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %62 = arith.divui %61, %c64_i32 : i32
                scf.for %arg13 = %c0_i32 to %62 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg13, %c64_i32 : i32
                  %63 = arith.subi %27, %first_key : i32
                  %live_keys = arith.minsi %63, %c64_i32 : i32
                  %64 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                  attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg12, %arg11, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%64 : tensor<64x32xf16, #swizzled1>)
                }
                attn.yield
              } describe {
              ^bb0(%arg10: i32):
                %c1_i32 = arith.constant 1 : i32
                %61 = arith.maxsi %39, %c1_i32 : i32
                %62 = arith.divui %arg10, %61 : i32
                %63 = arith.muli %62, %61 : i32
                %64 = arith.subi %arg10, %63 : i32
                %65 = arith.subi %61, %c1_i32 : i32
                %66 = arith.subi %65, %64 : i32
                %67 = arith.divui %62, %14 : i32
                %68 = arith.muli %67, %14 : i32
                %69 = arith.subi %62, %68 : i32
                %first_query = arith.muli %66, %c128_i32 : i32
                %70 = arith.subi %36, %first_query : i32
                %71 = arith.minsi %70, %c128_i32 : i32
                %c0_i32 = arith.constant 0 : i32
                %72 = arith.maxsi %71, %c0_i32 : i32
                attn.yield %72, %first_query, %69, %67 : i32, i32, i32, i32
              }
              attn.yield
            }
            attn_gpu.role {label = "output_gradient", warps = 1 : i64} {
              %output_gradient_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x32xf16, #swizzled1>, warp = 1 : i64} %d_output : tensor<?x?x?x32xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg11: i32, %arg12: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c63_i32 = arith.constant 63 : i32
                %61 = arith.addi %27, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %62 = arith.divui %61, %c64_i32 : i32
                scf.for %arg13 = %c0_i32 to %62 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg13, %c64_i32 : i32
                  %63 = arith.subi %27, %first_key : i32
                  %live_keys = arith.minsi %63, %c64_i32 : i32
                  %64 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                  attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg12, %arg11, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%64 : tensor<64x32xf16, #swizzled1>)
                }
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "key value", warps = 1 : i64} {
              %key_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x32xf16, #swizzled>, warp = 2 : i64} %k : tensor<?x?x?x32xf16> -> !attn_gpu.handle
              %value_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x32xf16, #swizzled>, warp = 2 : i64} %v : tensor<?x?x?x32xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg11: i32, %first_query: i32, %arg13: i32, %arg14: i32):
                %c0_i32 = arith.constant 0 : i32
                %61 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<128x32xf16, #swizzled>
                attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32) into(%61 : tensor<128x32xf16, #swizzled>)
                %62 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<128x32xf16, #swizzled>
                attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32) into(%62 : tensor<128x32xf16, #swizzled>)
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "shift minus_delta tile", warps = 1 : i64} {
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg11: i32, %arg12: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c63_i32 = arith.constant 63 : i32
                %61 = arith.addi %27, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %62 = arith.divui %61, %c64_i32 : i32
                scf.for %arg13 = %c0_i32 to %62 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg13, %c64_i32 : i32
                  %63 = arith.divui %first_key, %c32_i32 : i32
                  %c3_i32 = arith.constant 3 : i32
                  %64:3 = attn_gpu.acquire %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector1>, tensor<1x1xf32, #vector>
                  attn_gpu.copy {asynchronous, columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c0_i32, %arg12, %arg11, %first_key : i32, i32, i32, i32) into(%64#0 : tensor<1x64xf32, #vector>)
                  attn_gpu.copy {asynchronous, columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c2_i32, %arg12, %arg11, %first_key : i32, i32, i32, i32) into(%64#1 : tensor<1x64xf32, #vector1>)
                  attn_gpu.copy {asynchronous} %51 : tensor<4x?x?x?xf32> at(%c3_i32, %arg12, %arg11, %63 : i32, i32, i32, i32) into(%64#2 : tensor<1x1xf32, #vector>)
                  attn_gpu.commit {asynchronous} %64#0 : tensor<1x64xf32, #vector>
                }
                attn.yield
              }
              attn.yield
            }
            attn.yield
          }
          attn.yield
        }
        attn_gpu.role {label = "consumer", registers = 240 : i64, warps = 8 : i64} {
          attn_gpu.ping_pong {action = "start"}
          attn_gpu.grid_dependency
          %61 = attn_gpu.warp_id -> i32
          %c4_i32 = arith.constant 4 : i32
          %62 = arith.subi %61, %c4_i32 : i32
          %c4_i32_20 = arith.constant 4 : i32
          %63 = arith.divui %62, %c4_i32_20 : i32
          %c64_i32 = arith.constant 64 : i32
          %first_row = arith.muli %63, %c64_i32 : i32
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_21: i32, %arg11: i32, %first_query: i32, %arg13: i32, %arg14: i32):
            %has_rows = arith.cmpi slt, %first_row, %arg11 : i32
            scf.if %has_rows {
              %c1_i32 = arith.constant 1 : i32
              %c0_i32 = arith.constant 0 : i32
              %c63_i32 = arith.constant 63 : i32
              %64 = arith.addi %27, %c63_i32 : i32
              %c64_i32_22 = arith.constant 64 : i32
              %65 = arith.divui %64, %c64_i32_22 : i32
              %cst_23 = arith.constant 0.000000e+00 : f32
              %66 = attn.broadcast %cst_23 : f32 -> tensor<128x32xf32, #mma>
              %67 = arith.cmpi slt, %c0_i32, %65 : i32
              %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x32xf16, #swizzled>
              %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x32xf16, #swizzled>
              %d_value:2 = scf.if %67 -> (tensor<128x32xf32, #mma>, tensor<128x32xf32, #mma>) {
                %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%key, %query : tensor<128x32xf16, #swizzled>, tensor<64x32xf16, #swizzled1>) -> !attn_gpu.handle
                %shift:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector1>, tensor<1x1xf32, #vector>
                %71 = attn_gpu.read %shift#1 : tensor<1x64xf32, #vector1> -> tensor<128x64xf32, #mma>
                %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient : tensor<128x32xf16, #swizzled>, tensor<64x32xf16, #swizzled1>) plus(%71 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %72 = attn_gpu.read %shift#2 : tensor<1x1xf32, #vector> -> f32
                %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                %first_key = arith.muli %c0_i32, %c64_i32_22 : i32
                %73 = arith.subi %27, %first_key : i32
                %live_keys = arith.minsi %73, %c64_i32_22 : i32
                %partial = arith.cmpi slt, %live_keys, %c64_i32_22 : i32
                %far = arith.cmpf ogt, %72, %cst_23 : f32
                %74 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                %75 = scf.if %far -> (tensor<128x64xf32, #mma>) {
                  %origin = attn.load {columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c1_i32, %arg14, %arg13, %first_key : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                  %87 = arith.mulf %qk#0, %74 : tensor<128x64xf32, #mma>
                  %88 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %89 = arith.subf %87, %88 : tensor<128x64xf32, #mma>
                  %cst_26 = arith.constant 1.000000e+00 : f32
                  %90 = arith.divf %cst_26, %cst fastmath<afn> : f32
                  %91 = attn.broadcast %90 : f32 -> tensor<128x64xf32, #mma>
                  %92 = arith.mulf %89, %91 : tensor<128x64xf32, #mma>
                  scf.yield %92 : tensor<128x64xf32, #mma>
                } else {
                  scf.yield %qk#0 : tensor<128x64xf32, #mma>
                }
                %cst_24 = arith.constant 1.44269502 : f32
                %76 = arith.mulf %cst, %cst_24 : f32
                %77 = attn.broadcast %76 : f32 -> tensor<128x64xf32, #mma>
                %78 = attn_gpu.read %shift#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                %79 = attn.broadcast %78 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                %80 = math.fma %75, %77, %79 : tensor<128x64xf32, #mma>
                %weights = math.exp2 %80 : tensor<128x64xf32, #mma>
                %81 = arith.mulf %weights, %qk#1 : tensor<128x64xf32, #mma>
                %82 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %83 = attn_gpu.to_operand %81 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %p:2 = scf.if %partial -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                  %87 = attn_gpu.column_mask stop(%live_keys : i32) -> tensor<1x64xi1, #mma>
                  %88 = attn.broadcast %87 : tensor<1x64xi1, #mma> -> tensor<128x64xi1, #mma>
                  %89 = attn_gpu.mask_operand %82 : tensor<128x64xf16, #operand> keep(%88 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  %90 = attn_gpu.mask_operand %83 : tensor<128x64xf16, #operand> keep(%88 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  scf.yield %89, %90 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                } else {
                  scf.yield %82, %83 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                }
                %84 = arith.addi %c0_i32, %c1_i32 : i32
                attn_gpu.release %shift#0 : tensor<1x64xf32, #vector>
                %85:6 = scf.for %arg15 = %84 to %65 step %c1_i32 iter_args(%arg16 = %66, %arg17 = %66, %p_26 = %p#0, %output_gradient_27 = %output_gradient, %p_28 = %p#1, %query_29 = %query) -> (tensor<128x32xf32, #mma>, tensor<128x32xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x32xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x32xf16, #swizzled1>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %matmul_started_30 = attn_gpu.wgmma ins(%p_26, %output_gradient_27 : tensor<128x64xf16, #operand>, tensor<64x32xf16, #swizzled1>) plus(%arg16 : tensor<128x32xf32, #mma>) -> !attn_gpu.handle
                  %matmul_started_31 = attn_gpu.wgmma ins(%p_28, %query_29 : tensor<128x64xf16, #operand>, tensor<64x32xf16, #swizzled1>) plus(%arg17 : tensor<128x32xf32, #mma>) -> !attn_gpu.handle
                  %query_32 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                  %qk_started_33 = attn_gpu.wgmma {transpose_rhs} ins(%key, %query_32 : tensor<128x32xf16, #swizzled>, tensor<64x32xf16, #swizzled1>) -> !attn_gpu.handle
                  %shift_34:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector1>, tensor<1x1xf32, #vector>
                  %output_gradient_35 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                  %87:2 = attn_gpu.wgmma_wait %matmul_started_30, %matmul_started_31 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x32xf32, #mma>, tensor<128x32xf32, #mma>
                  attn_gpu.release %query_29 : tensor<64x32xf16, #swizzled1>
                  attn_gpu.release %output_gradient_27 : tensor<64x32xf16, #swizzled1>
                  %88 = attn_gpu.read %shift_34#1 : tensor<1x64xf32, #vector1> -> tensor<128x64xf32, #mma>
                  %dp_started_36 = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient_35 : tensor<128x32xf16, #swizzled>, tensor<64x32xf16, #swizzled1>) plus(%88 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %89 = attn_gpu.read %shift_34#2 : tensor<1x1xf32, #vector> -> f32
                  %qk_37 = attn_gpu.wgmma_wait %qk_started_33 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  %first_key_38 = arith.muli %arg15, %c64_i32_22 : i32
                  %far_39 = arith.cmpf ogt, %89, %cst_23 : f32
                  %90 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                  %91 = scf.if %far_39 -> (tensor<128x64xf32, #mma>) {
                    %origin = attn.load {columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c1_i32, %arg14, %arg13, %first_key_38 : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                    %104 = arith.mulf %qk_37, %90 : tensor<128x64xf32, #mma>
                    %105 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %106 = arith.subf %104, %105 : tensor<128x64xf32, #mma>
                    %cst_46 = arith.constant 1.000000e+00 : f32
                    %107 = arith.divf %cst_46, %cst fastmath<afn> : f32
                    %108 = attn.broadcast %107 : f32 -> tensor<128x64xf32, #mma>
                    %109 = arith.mulf %106, %108 : tensor<128x64xf32, #mma>
                    scf.yield %109 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %qk_37 : tensor<128x64xf32, #mma>
                  }
                  %cst_40 = arith.constant 1.44269502 : f32
                  %92 = arith.mulf %cst, %cst_40 : f32
                  %93 = attn.broadcast %92 : f32 -> tensor<128x64xf32, #mma>
                  %94 = attn_gpu.read %shift_34#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                  %95 = attn.broadcast %94 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %96 = math.fma %91, %93, %95 : tensor<128x64xf32, #mma>
                  %weights_41 = math.exp2 %96 : tensor<128x64xf32, #mma>
                  %97 = attn_gpu.splice {columns = 16 : i64} %weights_41 : tensor<128x64xf32, #mma> right(%96 : tensor<128x64xf32, #mma>) -> tensor<128x64xf32, #mma>
                  %98 = attn_gpu.pin %97 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  attn_gpu.scheduling_barrier
                  %dp = attn_gpu.wgmma_wait %dp_started_36 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  %weights_42 = math.exp2 %98 : tensor<128x64xf32, #mma>
                  %99 = attn_gpu.splice {columns = 16 : i64} %98 : tensor<128x64xf32, #mma> right(%weights_42 : tensor<128x64xf32, #mma>) -> tensor<128x64xf32, #mma>
                  %100 = arith.subi %27, %first_key_38 : i32
                  %live_keys_43 = arith.minsi %100, %c64_i32_22 : i32
                  %partial_44 = arith.cmpi slt, %live_keys_43, %c64_i32_22 : i32
                  %101 = arith.mulf %99, %dp : tensor<128x64xf32, #mma>
                  %102 = attn_gpu.to_operand %99 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %103 = attn_gpu.to_operand %101 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %p_45:2 = scf.if %partial_44 -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                    %104 = attn_gpu.column_mask stop(%live_keys_43 : i32) -> tensor<1x64xi1, #mma>
                    %105 = attn.broadcast %104 : tensor<1x64xi1, #mma> -> tensor<128x64xi1, #mma>
                    %106 = attn_gpu.mask_operand %102 : tensor<128x64xf16, #operand> keep(%105 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    %107 = attn_gpu.mask_operand %103 : tensor<128x64xf16, #operand> keep(%105 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    scf.yield %106, %107 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  } else {
                    scf.yield %102, %103 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  }
                  attn_gpu.release %shift_34#0 : tensor<1x64xf32, #vector>
                  scf.yield %87#0, %87#1, %p_45#0, %output_gradient_35, %p_45#1, %query_32 : tensor<128x32xf32, #mma>, tensor<128x32xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x32xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x32xf16, #swizzled1>
                }
                attn_gpu.release %value : tensor<128x32xf16, #swizzled>
                attn_gpu.release %key : tensor<128x32xf16, #swizzled>
                %matmul_started = attn_gpu.wgmma ins(%85#2, %85#3 : tensor<128x64xf16, #operand>, tensor<64x32xf16, #swizzled1>) plus(%85#0 : tensor<128x32xf32, #mma>) -> !attn_gpu.handle
                %matmul_started_25 = attn_gpu.wgmma ins(%85#4, %85#5 : tensor<128x64xf16, #operand>, tensor<64x32xf16, #swizzled1>) plus(%85#1 : tensor<128x32xf32, #mma>) -> !attn_gpu.handle
                %86:2 = attn_gpu.wgmma_wait %matmul_started, %matmul_started_25 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x32xf32, #mma>, tensor<128x32xf32, #mma>
                attn_gpu.release %85#5 : tensor<64x32xf16, #swizzled1>
                attn_gpu.release %85#3 : tensor<64x32xf16, #swizzled1>
                scf.yield %86#0, %86#1 : tensor<128x32xf32, #mma>, tensor<128x32xf32, #mma>
              } else {
                attn_gpu.release %value : tensor<128x32xf16, #swizzled>
                attn_gpu.release %key : tensor<128x32xf16, #swizzled>
                scf.yield %66, %66 : tensor<128x32xf32, #mma>, tensor<128x32xf32, #mma>
              }
              %68 = arith.truncf %d_value#0 : tensor<128x32xf32, #mma> to tensor<128x32xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %68 : tensor<128x32xf16, #mma> into(%arg8 : tensor<?x?x?x32xf16>) at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32)
              %69 = attn.broadcast %cst : f32 -> tensor<128x32xf32, #mma>
              %d_key = arith.mulf %d_value#1, %69 : tensor<128x32xf32, #mma>
              %70 = arith.truncf %d_key : tensor<128x32xf32, #mma> to tensor<128x32xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %70 : tensor<128x32xf16, #mma> into(%arg9 : tensor<?x?x?x32xf16>) at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32)
            } else {
              %c1_i32 = arith.constant 1 : i32
              %c0_i32 = arith.constant 0 : i32
              %c63_i32 = arith.constant 63 : i32
              %64 = arith.addi %27, %c63_i32 : i32
              %c64_i32_22 = arith.constant 64 : i32
              %65 = arith.divui %64, %c64_i32_22 : i32
              %66 = arith.cmpi slt, %c0_i32, %65 : i32
              %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x32xf16, #swizzled>
              %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x32xf16, #swizzled>
              scf.if %66 {
                %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                %shift:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector1>, tensor<1x1xf32, #vector>
                %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                %67 = arith.addi %c0_i32, %c1_i32 : i32
                attn_gpu.release %shift#0 : tensor<1x64xf32, #vector>
                %68:2 = scf.for %arg15 = %67 to %65 step %c1_i32 iter_args(%output_gradient_23 = %output_gradient, %query_24 = %query) -> (tensor<64x32xf16, #swizzled1>, tensor<64x32xf16, #swizzled1>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %query_25 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                  %shift_26:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector1>, tensor<1x1xf32, #vector>
                  %output_gradient_27 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x32xf16, #swizzled1>
                  attn_gpu.release %query_24 : tensor<64x32xf16, #swizzled1>
                  attn_gpu.release %output_gradient_23 : tensor<64x32xf16, #swizzled1>
                  attn_gpu.ping_pong {action = "pass"}
                  attn_gpu.release %shift_26#0 : tensor<1x64xf32, #vector>
                  scf.yield %output_gradient_27, %query_25 : tensor<64x32xf16, #swizzled1>, tensor<64x32xf16, #swizzled1>
                }
                attn_gpu.release %value : tensor<128x32xf16, #swizzled>
                attn_gpu.release %key : tensor<128x32xf16, #swizzled>
                attn_gpu.release %68#1 : tensor<64x32xf16, #swizzled1>
                attn_gpu.release %68#0 : tensor<64x32xf16, #swizzled1>
              } else {
                attn_gpu.release %value : tensor<128x32xf16, #swizzled>
                attn_gpu.release %key : tensor<128x32xf16, #swizzled>
              }
            }
            attn.yield
          }
          attn.yield
        }
        attn.yield
      }
      attn.yield
    } -> tensor<?x?x?x32xf16>, tensor<?x?x?x32xf16>
    %58 = arith.index_cast %27 : i32 to index
    %59 = tensor.empty(%46, %47, %58) : tensor<?x?x?x32xf16>
    %60 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 25600 : i64}, direct, stage = "allocated", target = "sm_90", warps = 16 : i64} count(%54 : i32) outs(%59 : tensor<?x?x?x32xf16>) {
    ^bb0(%item: i32, %arg8: tensor<?x?x?x32xf16>):
      %query_pipeline = attn_gpu.pipeline {barriers = 212992 : i64, offset = 0 : i64, readers = 12 : i64, stages = 2 : i64, tiles = [tensor<192x32xf16, #swizzled2>], writers = 1 : i64} -> !attn_gpu.handle
      %output_gradient_pipeline = attn_gpu.pipeline {barriers = 213024 : i64, offset = 49152 : i64, readers = 12 : i64, stages = 2 : i64, tiles = [tensor<192x32xf16, #swizzled2>], writers = 1 : i64} -> !attn_gpu.handle
      %key_pipeline = attn_gpu.pipeline {barriers = 213056 : i64, offset = 98304 : i64, readers = 12 : i64, stages = 4 : i64, tiles = [tensor<112x32xf16, #swizzled3>], writers = 1 : i64} -> !attn_gpu.handle
      %value_pipeline = attn_gpu.pipeline {barriers = 213120 : i64, offset = 155648 : i64, readers = 12 : i64, stages = 4 : i64, tiles = [tensor<112x32xf16, #swizzled3>], writers = 1 : i64} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 213184 : i64, fields = 5 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {init}
      attn_gpu.specialize {warps = 16 : i64} {
        attn_gpu.role {label = "producer", registers = 32 : i64, warps = 4 : i64} {
          attn_gpu.specialize {warps = 4 : i64} {
            attn_gpu.role {label = "key", warps = 1 : i64} {
              %key_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<112x32xf16, #swizzled3>, warp = 0 : i64} %k : tensor<?x?x?x32xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg10: i32, %arg11: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c111_i32 = arith.constant 111 : i32
                %61 = arith.addi %36, %c111_i32 : i32
                %c112_i32 = arith.constant 112 : i32
                %62 = arith.divui %61, %c112_i32 : i32
                scf.for %arg12 = %c0_i32 to %62 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg12, %c112_i32 : i32
                  %63 = arith.subi %36, %first_key : i32
                  %live_keys = arith.minsi %63, %c112_i32 : i32
                  %64 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                  attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg11, %arg10, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%64 : tensor<112x32xf16, #swizzled3>)
                }
                attn.yield
              } describe {
              ^bb0(%arg9: i32):
                %c1_i32 = arith.constant 1 : i32
                %61 = arith.maxsi %53, %c1_i32 : i32
                %62 = arith.divui %arg9, %61 : i32
                %63 = arith.muli %62, %61 : i32
                %64 = arith.subi %arg9, %63 : i32
                %65 = arith.subi %61, %c1_i32 : i32
                %66 = arith.subi %65, %64 : i32
                %67 = arith.divui %62, %14 : i32
                %68 = arith.muli %67, %14 : i32
                %69 = arith.subi %62, %68 : i32
                %first_query = arith.muli %66, %c192_i32 : i32
                %70 = arith.subi %27, %first_query : i32
                %71 = arith.minsi %70, %c192_i32 : i32
                %c0_i32 = arith.constant 0 : i32
                %72 = arith.maxsi %71, %c0_i32 : i32
                attn.yield %72, %first_query, %69, %67 : i32, i32, i32, i32
              }
              attn.yield
            }
            attn_gpu.role {label = "value", warps = 1 : i64} {
              %value_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<112x32xf16, #swizzled3>, warp = 1 : i64} %v : tensor<?x?x?x32xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg10: i32, %arg11: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c111_i32 = arith.constant 111 : i32
                %61 = arith.addi %36, %c111_i32 : i32
                %c112_i32 = arith.constant 112 : i32
                %62 = arith.divui %61, %c112_i32 : i32
                scf.for %arg12 = %c0_i32 to %62 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg12, %c112_i32 : i32
                  %63 = arith.subi %36, %first_key : i32
                  %live_keys = arith.minsi %63, %c112_i32 : i32
                  %64 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                  attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg11, %arg10, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%64 : tensor<112x32xf16, #swizzled3>)
                }
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "query output_gradient", warps = 1 : i64} {
              %query_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<192x32xf16, #swizzled2>, warp = 2 : i64} %q : tensor<?x?x?x32xf16> -> !attn_gpu.handle
              %output_gradient_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<192x32xf16, #swizzled2>, warp = 2 : i64} %d_output : tensor<?x?x?x32xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg10: i32, %first_query: i32, %arg12: i32, %arg13: i32):
                %c0_i32 = arith.constant 0 : i32
                %61 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<192x32xf16, #swizzled2>
                attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32) into(%61 : tensor<192x32xf16, #swizzled2>)
                %62 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<192x32xf16, #swizzled2>
                attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32) into(%62 : tensor<192x32xf16, #swizzled2>)
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "idle", warps = 1 : i64} {
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32):
                attn.yield
              }
              attn.yield
            }
            attn.yield
          }
          attn.yield
        }
        attn_gpu.role {label = "consumer", registers = 160 : i64, warps = 12 : i64} {
          attn_gpu.ping_pong {action = "start"}
          attn_gpu.grid_dependency
          %61 = attn_gpu.warp_id -> i32
          %c4_i32 = arith.constant 4 : i32
          %62 = arith.subi %61, %c4_i32 : i32
          %c4_i32_20 = arith.constant 4 : i32
          %63 = arith.divui %62, %c4_i32_20 : i32
          %c64_i32 = arith.constant 64 : i32
          %first_row = arith.muli %63, %c64_i32 : i32
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_21: i32, %arg10: i32, %first_query: i32, %arg12: i32, %arg13: i32):
            %has_rows = arith.cmpi slt, %first_row, %arg10 : i32
            scf.if %has_rows {
              %c1_i32 = arith.constant 1 : i32
              %c0_i32 = arith.constant 0 : i32
              %shift = attn.load {rows = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c0_i32, %arg13, %arg12, %first_query : i32, i32, i32, i32) live(%arg10 : i32) -> tensor<192xf32, #mma1>
              %origin = attn.load {rows = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c1_i32, %arg13, %arg12, %first_query : i32, i32, i32, i32) live(%arg10 : i32) -> tensor<192xf32, #mma1>
              %minus_delta = attn.load {rows = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c2_i32, %arg13, %arg12, %first_query : i32, i32, i32, i32) live(%arg10 : i32) -> tensor<192xf32, #mma1>
              %c111_i32 = arith.constant 111 : i32
              %64 = arith.addi %36, %c111_i32 : i32
              %c112_i32 = arith.constant 112 : i32
              %65 = arith.divui %64, %c112_i32 : i32
              %cst_22 = arith.constant 0.000000e+00 : f32
              %66 = attn.broadcast %cst_22 : f32 -> tensor<192x32xf32, #mma2>
              %67 = arith.cmpi slt, %c0_i32, %65 : i32
              %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<192x32xf16, #swizzled2>
              %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<192x32xf16, #swizzled2>
              %68 = scf.if %67 -> (tensor<192x32xf32, #mma2>) {
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%query, %key : tensor<192x32xf16, #swizzled2>, tensor<112x32xf16, #swizzled3>) -> !attn_gpu.handle
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%output_gradient, %value : tensor<192x32xf16, #swizzled2>, tensor<112x32xf16, #swizzled3>) -> !attn_gpu.handle
                %71 = attn.broadcast %cst_22 : f32 -> tensor<192xf32, #mma1>
                %72 = arith.cmpf une, %origin, %71 : tensor<192xf32, #mma1>
                %far = attn.any %72 : tensor<192xi1, #mma1> -> i1
                %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<192x112xf32, #mma2>, tensor<192x112xf32, #mma2>
                attn_gpu.release %value : tensor<112x32xf16, #swizzled3>
                %first_key = arith.muli %c0_i32, %c112_i32 : i32
                %73 = arith.subi %36, %first_key : i32
                %live_keys = arith.minsi %73, %c112_i32 : i32
                %partial = arith.cmpi slt, %live_keys, %c112_i32 : i32
                %74 = attn.broadcast %cst : f32 -> tensor<192x112xf32, #mma2>
                %75 = scf.if %far -> (tensor<192x112xf32, #mma2>) {
                  %87 = arith.mulf %qk#0, %74 : tensor<192x112xf32, #mma2>
                  %88 = attn.broadcast %origin : tensor<192xf32, #mma1> -> tensor<192x112xf32, #mma2>
                  %89 = arith.subf %87, %88 : tensor<192x112xf32, #mma2>
                  %cst_24 = arith.constant 1.000000e+00 : f32
                  %90 = arith.divf %cst_24, %cst fastmath<afn> : f32
                  %91 = attn.broadcast %90 : f32 -> tensor<192x112xf32, #mma2>
                  %92 = arith.mulf %89, %91 : tensor<192x112xf32, #mma2>
                  scf.yield %92 : tensor<192x112xf32, #mma2>
                } else {
                  scf.yield %qk#0 : tensor<192x112xf32, #mma2>
                }
                %cst_23 = arith.constant 1.44269502 : f32
                %76 = arith.mulf %cst, %cst_23 : f32
                %77 = attn.broadcast %76 : f32 -> tensor<192x112xf32, #mma2>
                %78 = attn.broadcast %shift : tensor<192xf32, #mma1> -> tensor<192x112xf32, #mma2>
                %79 = math.fma %75, %77, %78 : tensor<192x112xf32, #mma2>
                %weights = math.exp2 %79 : tensor<192x112xf32, #mma2>
                %80 = attn.broadcast %minus_delta : tensor<192xf32, #mma1> -> tensor<192x112xf32, #mma2>
                %81 = arith.addf %qk#1, %80 : tensor<192x112xf32, #mma2>
                %82 = arith.mulf %weights, %81 : tensor<192x112xf32, #mma2>
                %83 = attn_gpu.to_operand %82 : tensor<192x112xf32, #mma2> -> tensor<192x112xf16, #operand1>
                %ds = scf.if %partial -> (tensor<192x112xf16, #operand1>) {
                  %87 = attn_gpu.column_mask stop(%live_keys : i32) -> tensor<1x112xi1, #mma2>
                  %88 = attn.broadcast %87 : tensor<1x112xi1, #mma2> -> tensor<192x112xi1, #mma2>
                  %89 = attn_gpu.mask_operand %83 : tensor<192x112xf16, #operand1> keep(%88 : tensor<192x112xi1, #mma2>) -> tensor<192x112xf16, #operand1>
                  scf.yield %89 : tensor<192x112xf16, #operand1>
                } else {
                  scf.yield %83 : tensor<192x112xf16, #operand1>
                }
                %84 = arith.addi %c0_i32, %c1_i32 : i32
                %85:3 = scf.for %arg14 = %84 to %65 step %c1_i32 iter_args(%arg15 = %66, %ds_24 = %ds, %key_25 = %key) -> (tensor<192x32xf32, #mma2>, tensor<192x112xf16, #operand1>, tensor<112x32xf16, #swizzled3>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %matmul_started_26 = attn_gpu.wgmma ins(%ds_24, %key_25 : tensor<192x112xf16, #operand1>, tensor<112x32xf16, #swizzled3>) plus(%arg15 : tensor<192x32xf32, #mma2>) -> !attn_gpu.handle
                  %key_27 = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                  %qk_started_28 = attn_gpu.wgmma {transpose_rhs} ins(%query, %key_27 : tensor<192x32xf16, #swizzled2>, tensor<112x32xf16, #swizzled3>) -> !attn_gpu.handle
                  %value_29 = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                  %87 = attn_gpu.wgmma_wait %matmul_started_26 : !attn_gpu.handle -> tensor<192x32xf32, #mma2>
                  attn_gpu.release %key_25 : tensor<112x32xf16, #swizzled3>
                  %dp_started_30 = attn_gpu.wgmma {transpose_rhs} ins(%output_gradient, %value_29 : tensor<192x32xf16, #swizzled2>, tensor<112x32xf16, #swizzled3>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %88 = attn.broadcast %cst_22 : f32 -> tensor<192xf32, #mma1>
                  %89 = arith.cmpf une, %origin, %88 : tensor<192xf32, #mma1>
                  %far_31 = attn.any %89 : tensor<192xi1, #mma1> -> i1
                  %qk_32 = attn_gpu.wgmma_wait %qk_started_28 : !attn_gpu.handle -> tensor<192x112xf32, #mma2>
                  %90 = attn.broadcast %cst : f32 -> tensor<192x112xf32, #mma2>
                  %91 = scf.if %far_31 -> (tensor<192x112xf32, #mma2>) {
                    %104 = arith.mulf %qk_32, %90 : tensor<192x112xf32, #mma2>
                    %105 = attn.broadcast %origin : tensor<192xf32, #mma1> -> tensor<192x112xf32, #mma2>
                    %106 = arith.subf %104, %105 : tensor<192x112xf32, #mma2>
                    %cst_40 = arith.constant 1.000000e+00 : f32
                    %107 = arith.divf %cst_40, %cst fastmath<afn> : f32
                    %108 = attn.broadcast %107 : f32 -> tensor<192x112xf32, #mma2>
                    %109 = arith.mulf %106, %108 : tensor<192x112xf32, #mma2>
                    scf.yield %109 : tensor<192x112xf32, #mma2>
                  } else {
                    scf.yield %qk_32 : tensor<192x112xf32, #mma2>
                  }
                  %cst_33 = arith.constant 1.44269502 : f32
                  %92 = arith.mulf %cst, %cst_33 : f32
                  %93 = attn.broadcast %92 : f32 -> tensor<192x112xf32, #mma2>
                  %94 = attn.broadcast %shift : tensor<192xf32, #mma1> -> tensor<192x112xf32, #mma2>
                  %95 = math.fma %91, %93, %94 : tensor<192x112xf32, #mma2>
                  %weights_34 = math.exp2 %95 : tensor<192x112xf32, #mma2>
                  %96 = attn_gpu.splice {columns = 24 : i64} %weights_34 : tensor<192x112xf32, #mma2> right(%95 : tensor<192x112xf32, #mma2>) -> tensor<192x112xf32, #mma2>
                  %97 = attn_gpu.pin %96 : tensor<192x112xf32, #mma2> -> tensor<192x112xf32, #mma2>
                  attn_gpu.scheduling_barrier
                  %dp = attn_gpu.wgmma_wait %dp_started_30 : !attn_gpu.handle -> tensor<192x112xf32, #mma2>
                  attn_gpu.release %value_29 : tensor<112x32xf16, #swizzled3>
                  %weights_35 = math.exp2 %97 : tensor<192x112xf32, #mma2>
                  %98 = attn_gpu.splice {columns = 24 : i64} %97 : tensor<192x112xf32, #mma2> right(%weights_35 : tensor<192x112xf32, #mma2>) -> tensor<192x112xf32, #mma2>
                  %first_key_36 = arith.muli %arg14, %c112_i32 : i32
                  %99 = arith.subi %36, %first_key_36 : i32
                  %live_keys_37 = arith.minsi %99, %c112_i32 : i32
                  %partial_38 = arith.cmpi slt, %live_keys_37, %c112_i32 : i32
                  %100 = attn.broadcast %minus_delta : tensor<192xf32, #mma1> -> tensor<192x112xf32, #mma2>
                  %101 = arith.addf %dp, %100 : tensor<192x112xf32, #mma2>
                  %102 = arith.mulf %98, %101 : tensor<192x112xf32, #mma2>
                  %103 = attn_gpu.to_operand %102 : tensor<192x112xf32, #mma2> -> tensor<192x112xf16, #operand1>
                  %ds_39 = scf.if %partial_38 -> (tensor<192x112xf16, #operand1>) {
                    %104 = attn_gpu.column_mask stop(%live_keys_37 : i32) -> tensor<1x112xi1, #mma2>
                    %105 = attn.broadcast %104 : tensor<1x112xi1, #mma2> -> tensor<192x112xi1, #mma2>
                    %106 = attn_gpu.mask_operand %103 : tensor<192x112xf16, #operand1> keep(%105 : tensor<192x112xi1, #mma2>) -> tensor<192x112xf16, #operand1>
                    scf.yield %106 : tensor<192x112xf16, #operand1>
                  } else {
                    scf.yield %103 : tensor<192x112xf16, #operand1>
                  }
                  scf.yield %87, %ds_39, %key_27 : tensor<192x32xf32, #mma2>, tensor<192x112xf16, #operand1>, tensor<112x32xf16, #swizzled3>
                }
                attn_gpu.release %output_gradient : tensor<192x32xf16, #swizzled2>
                attn_gpu.release %query : tensor<192x32xf16, #swizzled2>
                %matmul_started = attn_gpu.wgmma ins(%85#1, %85#2 : tensor<192x112xf16, #operand1>, tensor<112x32xf16, #swizzled3>) plus(%85#0 : tensor<192x32xf32, #mma2>) -> !attn_gpu.handle
                %86 = attn_gpu.wgmma_wait %matmul_started : !attn_gpu.handle -> tensor<192x32xf32, #mma2>
                attn_gpu.release %85#2 : tensor<112x32xf16, #swizzled3>
                scf.yield %86 : tensor<192x32xf32, #mma2>
              } else {
                attn_gpu.release %output_gradient : tensor<192x32xf16, #swizzled2>
                attn_gpu.release %query : tensor<192x32xf16, #swizzled2>
                scf.yield %66 : tensor<192x32xf32, #mma2>
              }
              %69 = attn.broadcast %cst : f32 -> tensor<192x32xf32, #mma2>
              %d_query = arith.mulf %68, %69 : tensor<192x32xf32, #mma2>
              %70 = arith.truncf %d_query : tensor<192x32xf32, #mma2> to tensor<192x32xf16, #mma2>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %70 : tensor<192x32xf16, #mma2> into(%arg8 : tensor<?x?x?x32xf16>) at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32)
            } else {
              %c1_i32 = arith.constant 1 : i32
              %c0_i32 = arith.constant 0 : i32
              %c111_i32 = arith.constant 111 : i32
              %64 = arith.addi %36, %c111_i32 : i32
              %c112_i32 = arith.constant 112 : i32
              %65 = arith.divui %64, %c112_i32 : i32
              %66 = arith.cmpi slt, %c0_i32, %65 : i32
              %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<192x32xf16, #swizzled2>
              %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<192x32xf16, #swizzled2>
              scf.if %66 {
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                attn_gpu.release %value : tensor<112x32xf16, #swizzled3>
                %67 = arith.addi %c0_i32, %c1_i32 : i32
                %68 = scf.for %arg14 = %67 to %65 step %c1_i32 iter_args(%key_22 = %key) -> (tensor<112x32xf16, #swizzled3>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %key_23 = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                  %value_24 = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<112x32xf16, #swizzled3>
                  attn_gpu.release %key_22 : tensor<112x32xf16, #swizzled3>
                  attn_gpu.ping_pong {action = "pass"}
                  attn_gpu.release %value_24 : tensor<112x32xf16, #swizzled3>
                  scf.yield %key_23 : tensor<112x32xf16, #swizzled3>
                }
                attn_gpu.release %output_gradient : tensor<192x32xf16, #swizzled2>
                attn_gpu.release %query : tensor<192x32xf16, #swizzled2>
                attn_gpu.release %68 : tensor<112x32xf16, #swizzled3>
              } else {
                attn_gpu.release %output_gradient : tensor<192x32xf16, #swizzled2>
                attn_gpu.release %query : tensor<192x32xf16, #swizzled2>
              }
            }
            attn.yield
          }
          attn.yield
        }
        attn.yield
      }
      attn.yield
    } -> tensor<?x?x?x32xf16>
    return %60, %57#1, %57#0 : tensor<?x?x?x32xf16>, tensor<?x?x?x32xf16>, tensor<?x?x?x32xf16>
  }
}
