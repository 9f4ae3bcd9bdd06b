#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 8>
#blocked1 = #attn_gpu.blocked<warps = 4, lanes_per_row = 8, run = 8>
#swizzled = #attn_gpu.swizzled<rows = 128>
#swizzled1 = #attn_gpu.swizzled<rows = 64>
#vector = #attn_gpu.vector<>
#mma = #attn_gpu.mma<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, columns = 64, k_run = 2>
#mma1 = #attn_gpu.mma<warps = 8, lanes_per_row = 4, rows = 128, warp_rows = 16>
#operand1 = #attn_gpu.operand<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, columns = 128, k_run = 2>
module {
  func.func @main(%q: tensor<?x?x?x64xf16>, %k: tensor<?x?x?x64xf16>, %v: tensor<?x?x?x64xf16>, %output: tensor<?x?x?x64xf16>, %max: tensor<?x?x?xf32>, %sum: tensor<?x?x?xf32>, %d_output: tensor<?x?x?x64xf16>) -> (tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>) {
    %cst = arith.constant 1.250000e-01 : f32
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %k, %c0 : tensor<?x?x?x64xf16>
    %0 = arith.index_cast %dim : index to i32
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x64xf16>
    %1 = arith.index_cast %dim_0 : index to i32
    %2 = arith.cmpi eq, %0, %1 : i32
    cf.assert %2, "axis 0 of key must be as long as axis 0 of query"
    %dim_1 = tensor.dim %v, %c0 : tensor<?x?x?x64xf16>
    %3 = arith.index_cast %dim_1 : index to i32
    %4 = arith.cmpi eq, %3, %1 : i32
    cf.assert %4, "axis 0 of value must be as long as axis 0 of query"
    %dim_2 = tensor.dim %output, %c0 : tensor<?x?x?x64xf16>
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
    %dim_5 = tensor.dim %d_output, %c0 : tensor<?x?x?x64xf16>
    %11 = arith.index_cast %dim_5 : index to i32
    %12 = arith.cmpi eq, %11, %1 : i32
    cf.assert %12, "axis 0 of output_gradient must be as long as axis 0 of query"
    %c1 = arith.constant 1 : index
    %dim_6 = tensor.dim %k, %c1 : tensor<?x?x?x64xf16>
    %13 = arith.index_cast %dim_6 : index to i32
    %dim_7 = tensor.dim %q, %c1 : tensor<?x?x?x64xf16>
    %14 = arith.index_cast %dim_7 : index to i32
    %15 = arith.cmpi eq, %13, %14 : i32
    cf.assert %15, "axis 1 of key must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c1 : tensor<?x?x?x64xf16>
    %16 = arith.index_cast %dim_8 : index to i32
    %17 = arith.cmpi eq, %16, %14 : i32
    cf.assert %17, "axis 1 of value must be as long as axis 1 of query"
    %dim_9 = tensor.dim %output, %c1 : tensor<?x?x?x64xf16>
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
    %dim_12 = tensor.dim %d_output, %c1 : tensor<?x?x?x64xf16>
    %24 = arith.index_cast %dim_12 : index to i32
    %25 = arith.cmpi eq, %24, %14 : i32
    cf.assert %25, "axis 1 of output_gradient must be as long as axis 1 of query"
    %c2 = arith.constant 2 : index
    %dim_13 = tensor.dim %output, %c2 : tensor<?x?x?x64xf16>
    %26 = arith.index_cast %dim_13 : index to i32
    %dim_14 = tensor.dim %q, %c2 : tensor<?x?x?x64xf16>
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
    %dim_17 = tensor.dim %d_output, %c2 : tensor<?x?x?x64xf16>
    %33 = arith.index_cast %dim_17 : index to i32
    %34 = arith.cmpi eq, %33, %27 : i32
    cf.assert %34, "axis 2 of output_gradient must be as long as axis 2 of query"
    %dim_18 = tensor.dim %v, %c2 : tensor<?x?x?x64xf16>
    %35 = arith.index_cast %dim_18 : index to i32
    %dim_19 = tensor.dim %k, %c2 : tensor<?x?x?x64xf16>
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
      %79 = arith.divui %item, %43 : i32
      %80 = arith.muli %79, %43 : i32
      %81 = arith.subi %item, %80 : i32
      %82 = arith.divui %79, %14 : i32
      %83 = arith.muli %82, %14 : i32
      %84 = arith.subi %79, %83 : i32
      %85 = arith.muli %81, %c32_i32 : i32
      %86 = arith.subi %27, %85 : i32
      %87 = arith.minsi %86, %c32_i32 : i32
      %88 = attn.load {rows = array<i64: 2>} %max : tensor<?x?x?xf32> at(%82, %84, %85 : i32, i32, i32) live(%87 : i32) -> tensor<32xf32, #blocked>
      %89 = attn.load {rows = array<i64: 2>} %sum : tensor<?x?x?xf32> at(%82, %84, %85 : i32, i32, i32) live(%87 : i32) -> tensor<32xf32, #blocked>
      %90 = math.absf %88 : tensor<32xf32, #blocked>
      %cst_20 = arith.constant 4.096000e+03 : f32
      %91 = attn.broadcast %cst_20 : f32 -> tensor<32xf32, #blocked>
      %92 = arith.cmpf ogt, %90, %91 : tensor<32xf32, #blocked>
      %cst_21 = arith.constant 0xFF800000 : f32
      %93 = attn.broadcast %cst_21 : f32 -> tensor<32xf32, #blocked>
      %94 = arith.cmpf oeq, %88, %93 : tensor<32xf32, #blocked>
      %cst_22 = arith.constant 0.000000e+00 : f32
      %95 = attn.broadcast %cst_22 : f32 -> tensor<32xf32, #blocked>
      %96 = arith.select %94, %95, %88 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %97 = arith.select %92, %96, %95 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %98 = arith.subf %97, %88 : tensor<32xf32, #blocked>
      %cst_23 = arith.constant 1.44269502 : f32
      %99 = attn.broadcast %cst_23 : f32 -> tensor<32xf32, #blocked>
      %100 = arith.mulf %98, %99 : tensor<32xf32, #blocked>
      %101 = math.log2 %89 : tensor<32xf32, #blocked>
      %102 = arith.subf %100, %101 : tensor<32xf32, #blocked>
      %103 = arith.cmpf oeq, %89, %95 : tensor<32xf32, #blocked>
      %104 = arith.select %103, %93, %102 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %c0_i32 = arith.constant 0 : i32
      %105 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %output : tensor<?x?x?x64xf16> at(%82, %84, %85, %c0_i32 : i32, i32, i32, i32) live(%87 : i32) -> tensor<32x64xf16, #blocked1>
      %106 = arith.extf %105 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %107 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %d_output : tensor<?x?x?x64xf16> at(%82, %84, %85, %c0_i32 : i32, i32, i32, i32) live(%87 : i32) -> tensor<32x64xf16, #blocked1>
      %108 = arith.extf %107 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %109 = arith.mulf %106, %108 : tensor<32x64xf32, #blocked1>
      %110 = attn.reduce {kind = "add"} %109 : tensor<32x64xf32, #blocked1> -> tensor<32xf32, #blocked>
      %cst_24 = arith.constant -1.000000e+00 : f32
      %111 = attn.broadcast %cst_24 : f32 -> tensor<32xf32, #blocked>
      %112 = arith.mulf %110, %111 : tensor<32xf32, #blocked>
      %113 = arith.select %103, %95, %112 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      attn.store {rows = array<i64: 3>} %104 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c0_i32, %82, %84, %85 : i32, i32, i32, i32) live(%87 : i32)
      %c1_i32_25 = arith.constant 1 : i32
      attn.store {rows = array<i64: 3>} %97 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c1_i32_25, %82, %84, %85 : i32, i32, i32, i32) live(%87 : i32)
      attn.store {rows = array<i64: 3>} %113 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c2_i32, %82, %84, %85 : i32, i32, i32, i32) live(%87 : i32)
      %c16_i32 = arith.constant 16 : i32
      %114 = arith.remui %81, %c16_i32 : i32
      %115 = arith.cmpi slt, %114, %c1_i32_25 : i32
      scf.if %115 {
        %116 = attn.iota -> tensor<16xi32, #blocked>
        %117 = attn.broadcast %c32_i32 : i32 -> tensor<16xi32, #blocked>
        %118 = arith.muli %116, %117 : tensor<16xi32, #blocked>
        %119 = attn.iota -> tensor<1x96xi32, #blocked1>
        %120 = attn.broadcast %118 : tensor<16xi32, #blocked> -> tensor<16x96xi32, #blocked1>
        %121 = attn.broadcast %119 : tensor<1x96xi32, #blocked1> -> tensor<16x96xi32, #blocked1>
        %122 = arith.addi %120, %121 : tensor<16x96xi32, #blocked1>
        %123 = attn.broadcast %85 : i32 -> tensor<16x96xi32, #blocked1>
        %124 = arith.addi %122, %123 : tensor<16x96xi32, #blocked1>
        %125 = arith.subi %7, %c1_i32_25 : i32
        %126 = arith.minsi %82, %125 : i32
        %127 = arith.maxsi %126, %c0_i32 : i32
        %128 = arith.subi %20, %c1_i32_25 : i32
        %129 = arith.minsi %84, %128 : i32
        %130 = arith.maxsi %129, %c0_i32 : i32
        %131 = arith.subi %29, %c1_i32_25 : i32
        %132 = attn.broadcast %131 : i32 -> tensor<16x96xi32, #blocked1>
        %133 = arith.minsi %124, %132 : tensor<16x96xi32, #blocked1>
        %134 = attn.broadcast %c0_i32 : i32 -> tensor<16x96xi32, #blocked1>
        %135 = arith.maxsi %133, %134 : tensor<16x96xi32, #blocked1>
        %136 = attn.gather %max : tensor<?x?x?xf32> at(%127, %130, %135 : i32, i32, tensor<16x96xi32, #blocked1>) -> tensor<16x96xf32, #blocked1>
        %137 = math.absf %136 : tensor<16x96xf32, #blocked1>
        %138 = attn.broadcast %cst_20 : f32 -> tensor<16x96xf32, #blocked1>
        %139 = arith.cmpf ogt, %137, %138 : tensor<16x96xf32, #blocked1>
        %140 = attn.broadcast %cst_21 : f32 -> tensor<16x96xf32, #blocked1>
        %141 = arith.cmpf oeq, %136, %140 : tensor<16x96xf32, #blocked1>
        %142 = attn.broadcast %cst_22 : f32 -> tensor<16x96xf32, #blocked1>
        %143 = arith.select %141, %142, %136 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %144 = arith.select %139, %143, %142 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %145 = math.absf %144 : tensor<16x96xf32, #blocked1>
        %146 = attn.reduce {kind = "max"} %145 : tensor<16x96xf32, #blocked1> -> tensor<16xf32, #blocked>
        %147 = arith.subi %43, %81 : i32
        %148 = arith.minsi %147, %c16_i32 : i32
        %c3_i32 = arith.constant 3 : i32
        attn.store {rows = array<i64: 3>} %146 : tensor<16xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c3_i32, %82, %84, %81 : i32, i32, i32, i32) live(%148 : i32)
      } else {
      }
      attn.yield
    } -> tensor<4x?x?x?xf32>
    %52 = arith.addi %27, %c127_i32 : i32
    %53 = arith.divui %52, %c128_i32 : i32
    %54 = arith.muli %40, %53 : i32
    %55 = arith.index_cast %36 : i32 to index
    %56 = tensor.empty(%46, %47, %55) : tensor<?x?x?x64xf16>
    %c1_i32 = arith.constant 1 : i32
    %57 = arith.maxsi %27, %c1_i32 : i32
    %c102400_i32 = arith.constant 102400 : i32
    %58 = arith.divui %c102400_i32, %57 : i32
    %59 = arith.maxsi %39, %c1_i32 : i32
    %60 = arith.subi %59, %c1_i32 : i32
    %c48_i32 = arith.constant 48 : i32
    %61 = arith.addi %60, %c48_i32 : i32
    %62 = arith.divui %61, %59 : i32
    %63 = arith.maxsi %58, %62 : i32
    %64 = arith.minsi %63, %40 : i32
    %65 = arith.maxsi %64, %c1_i32 : i32
    %66:2 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 25600 : i64, stages = 2 : i64}, direct, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%41 : i32) outs(%56, %56 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg8: tensor<?x?x?x64xf16>, %arg9: tensor<?x?x?x64xf16>):
      %key_pipeline = attn_gpu.pipeline {barriers = 100608 : i64, offset = 0 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %value_pipeline = attn_gpu.pipeline {barriers = 100640 : i64, offset = 32768 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %query_pipeline = attn_gpu.pipeline {barriers = 100672 : i64, offset = 65536 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %output_gradient_pipeline = attn_gpu.pipeline {barriers = 100704 : i64, offset = 81920 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %vector_pipeline = attn_gpu.pipeline {barriers = 100736 : i64, offset = 98304 : i64, readers = 8 : i64, stages = 4 : i64, tiles = [tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>], writers = 32 : i64} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 100800 : i64, fields = 9 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {init}
      attn_gpu.specialize {warps = 12 : i64} {
        attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64} {
          attn_gpu.specialize {warps = 4 : i64} {
            attn_gpu.role {label = "query", warps = 1 : i64} {
              %query_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 0 : i64} %q : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 7, 8>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg11: i32, %arg12: i32, %arg13: i32, %arg14: i32):
                %c0_i32 = arith.constant 0 : i32
                %c64_i32 = arith.constant 64 : i32
                scf.for %arg15 = %c0_i32 to %arg11 step %c1_i32  : i32 {
                  %79 = arith.muli %arg15, %c64_i32 : i32
                  %first_key = arith.addi %79, %arg12 : i32
                  %80 = arith.subi %27, %first_key : i32
                  %live_keys = arith.minsi %80, %c64_i32 : i32
                  %81 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg14, %arg13, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%81 : tensor<64x64xf16, #swizzled1>)
                }
                attn.yield
              } describe {
              ^bb0(%arg10: i32):
                %79 = arith.subi %65, %c1_i32 : i32
                %80 = arith.addi %40, %79 : i32
                %81 = arith.divui %80, %65 : i32
                %82 = arith.muli %81, %65 : i32
                %83 = arith.subi %82, %40 : i32
                %84 = arith.muli %83, %59 : i32
                %85 = arith.addi %arg10, %84 : i32
                %86 = arith.muli %59, %65 : i32
                %87 = arith.divui %85, %86 : i32
                %88 = arith.muli %87, %65 : i32
                %89 = arith.subi %65, %83 : i32
                %90 = arith.addi %88, %89 : i32
                %91 = arith.subi %90, %65 : i32
                %c0_i32 = arith.constant 0 : i32
                %92 = arith.maxsi %91, %c0_i32 : i32
                %93 = arith.muli %92, %59 : i32
                %94 = arith.subi %arg10, %93 : i32
                %95 = arith.subi %90, %92 : i32
                %96 = arith.divui %94, %95 : i32
                %97 = arith.muli %96, %95 : i32
                %98 = arith.subi %94, %97 : i32
                %99 = arith.addi %92, %98 : i32
                %100 = arith.divui %99, %14 : i32
                %101 = arith.muli %100, %14 : i32
                %102 = arith.subi %99, %101 : i32
                %first_query = arith.muli %96, %c128_i32 : i32
                %103 = arith.subi %36, %first_query : i32
                %104 = arith.minsi %103, %c128_i32 : i32
                %105 = arith.maxsi %104, %c0_i32 : i32
                %106 = arith.subi %27, %36 : i32
                %107 = arith.addi %first_query, %106 : i32
                %108 = arith.addi %107, %105 : i32
                %109 = arith.subi %108, %c1_i32 : i32
                %110 = arith.maxsi %107, %c0_i32 : i32
                %111 = arith.subi %27, %110 : i32
                %112 = arith.maxsi %111, %c0_i32 : i32
                %c63_i32 = arith.constant 63 : i32
                %113 = arith.addi %112, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %114 = arith.divui %113, %c64_i32 : i32
                attn.yield %114, %110, %109, %107, %105, %first_query, %102, %100 : i32, i32, i32, i32, i32, i32, i32, i32
              }
              attn.yield
            }
            attn_gpu.role {label = "output_gradient", warps = 1 : i64} {
              %output_gradient_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 1 : i64} %d_output : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 7, 8>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg11: i32, %arg12: i32, %arg13: i32, %arg14: i32):
                %c0_i32 = arith.constant 0 : i32
                %c64_i32 = arith.constant 64 : i32
                scf.for %arg15 = %c0_i32 to %arg11 step %c1_i32  : i32 {
                  %79 = arith.muli %arg15, %c64_i32 : i32
                  %first_key = arith.addi %79, %arg12 : i32
                  %80 = arith.subi %27, %first_key : i32
                  %live_keys = arith.minsi %80, %c64_i32 : i32
                  %81 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg14, %arg13, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%81 : tensor<64x64xf16, #swizzled1>)
                }
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "key value", warps = 1 : i64} {
              %key_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 2 : i64} %k : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              %value_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 2 : i64} %v : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 5, 6, 7, 8>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg11: i32, %first_query: i32, %arg13: i32, %arg14: i32):
                %c0_i32 = arith.constant 0 : i32
                %79 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32) into(%79 : tensor<128x64xf16, #swizzled>)
                %80 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32) into(%80 : tensor<128x64xf16, #swizzled>)
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "shift minus_delta tile", warps = 1 : i64} {
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 7, 8>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg11: i32, %arg12: i32, %arg13: i32, %arg14: i32):
                %c0_i32 = arith.constant 0 : i32
                %c64_i32 = arith.constant 64 : i32
                scf.for %arg15 = %c0_i32 to %arg11 step %c1_i32  : i32 {
                  %79 = arith.muli %arg15, %c64_i32 : i32
                  %first_key = arith.addi %79, %arg12 : i32
                  %80 = arith.divui %first_key, %c32_i32 : i32
                  %c3_i32 = arith.constant 3 : i32
                  %81:3 = attn_gpu.acquire %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                  attn_gpu.copy {asynchronous, columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c0_i32, %arg14, %arg13, %first_key : i32, i32, i32, i32) into(%81#0 : tensor<1x64xf32, #vector>)
                  attn_gpu.copy {asynchronous, columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c2_i32, %arg14, %arg13, %first_key : i32, i32, i32, i32) into(%81#1 : tensor<1x64xf32, #vector>)
                  attn_gpu.copy {asynchronous} %51 : tensor<4x?x?x?xf32> at(%c3_i32, %arg14, %arg13, %80 : i32, i32, i32, i32) into(%81#2 : tensor<1x1xf32, #vector>)
                  attn_gpu.commit {asynchronous} %81#0 : tensor<1x64xf32, #vector>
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
          %79 = attn_gpu.warp_id -> i32
          %c4_i32 = arith.constant 4 : i32
          %80 = arith.subi %79, %c4_i32 : i32
          %c4_i32_20 = arith.constant 4 : i32
          %81 = arith.divui %80, %c4_i32_20 : i32
          %c64_i32 = arith.constant 64 : i32
          %first_row = arith.muli %81, %c64_i32 : i32
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7, 8>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_21: i32, %arg11: i32, %arg12: i32, %arg13: i32, %arg14: i32, %arg15: i32, %first_query: i32, %arg17: i32, %arg18: i32):
            %has_rows = arith.cmpi slt, %first_row, %arg15 : i32
            scf.if %has_rows {
              %c0_i32 = arith.constant 0 : i32
              %c64_i32_22 = arith.constant 64 : i32
              %cst_23 = arith.constant 0.000000e+00 : f32
              %82 = attn.broadcast %cst_23 : f32 -> tensor<128x64xf32, #mma>
              %83 = arith.cmpi slt, %c0_i32, %arg11 : i32
              %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %d_value:2 = scf.if %83 -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>) {
                %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%key, %query : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                %87 = arith.muli %c0_i32, %c64_i32_22 : i32
                %first_key = arith.addi %87, %arg12 : i32
                %88 = arith.subi %27, %first_key : i32
                %live_keys = arith.minsi %88, %c64_i32_22 : i32
                %89 = arith.cmpi slt, %live_keys, %c64_i32_22 : i32
                %90 = arith.cmpi slt, %first_key, %arg13 : i32
                %partial = arith.ori %89, %90 : i1
                %shift:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                %91 = attn_gpu.read %shift#2 : tensor<1x1xf32, #vector> -> f32
                %far = arith.cmpf ogt, %91, %cst_23 : f32
                %92 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                %93 = scf.if %far -> (tensor<128x64xf32, #mma>) {
                  %origin = attn.load {columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c1_i32, %arg18, %arg17, %first_key : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                  %108 = arith.mulf %qk#0, %92 : tensor<128x64xf32, #mma>
                  %109 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %110 = arith.subf %108, %109 : tensor<128x64xf32, #mma>
                  %cst_26 = arith.constant 1.000000e+00 : f32
                  %111 = arith.divf %cst_26, %cst fastmath<afn> : f32
                  %112 = attn.broadcast %111 : f32 -> tensor<128x64xf32, #mma>
                  %113 = arith.mulf %110, %112 : tensor<128x64xf32, #mma>
                  scf.yield %113 : tensor<128x64xf32, #mma>
                } else {
                  scf.yield %qk#0 : tensor<128x64xf32, #mma>
                }
                %cst_24 = arith.constant 1.44269502 : f32
                %94 = arith.mulf %cst, %cst_24 : f32
                %95 = attn.broadcast %94 : f32 -> tensor<128x64xf32, #mma>
                %96 = attn_gpu.read %shift#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                %97 = attn.broadcast %96 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                %98 = math.fma %93, %95, %97 : tensor<128x64xf32, #mma>
                %weights = math.exp2 %98 : tensor<128x64xf32, #mma>
                %99 = attn_gpu.read %shift#1 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                %100 = attn.broadcast %99 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                %101 = arith.addf %qk#1, %100 : tensor<128x64xf32, #mma>
                %102 = arith.mulf %weights, %101 : tensor<128x64xf32, #mma>
                %103 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %104 = attn_gpu.to_operand %102 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %p:2 = scf.if %partial -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                  %108 = attn.iota -> tensor<128xi32, #mma1>
                  %109 = arith.subi %arg14, %first_key : i32
                  %110 = attn.broadcast %109 : i32 -> tensor<128xi32, #mma1>
                  %111 = arith.addi %108, %110 : tensor<128xi32, #mma1>
                  %112 = attn_gpu.column_mask start(%111 : tensor<128xi32, #mma1>) stop(%live_keys : i32) -> tensor<128x64xi1, #mma>
                  %113 = attn_gpu.mask_operand %103 : tensor<128x64xf16, #operand> keep(%112 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  %114 = attn_gpu.mask_operand %104 : tensor<128x64xf16, #operand> keep(%112 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  scf.yield %113, %114 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                } else {
                  scf.yield %103, %104 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                }
                %105 = arith.addi %c0_i32, %c1_i32 : i32
                attn_gpu.release %shift#0 : tensor<1x64xf32, #vector>
                %106:6 = scf.for %arg19 = %105 to %arg11 step %c1_i32 iter_args(%arg20 = %82, %arg21 = %82, %p_26 = %p#0, %output_gradient_27 = %output_gradient, %p_28 = %p#1, %query_29 = %query) -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %matmul_started_30 = attn_gpu.wgmma ins(%p_26, %output_gradient_27 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg20 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %matmul_started_31 = attn_gpu.wgmma ins(%p_28, %query_29 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg21 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %query_32 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %qk_started_33 = attn_gpu.wgmma {transpose_rhs} ins(%key, %query_32 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                  %108:2 = attn_gpu.wgmma_wait %matmul_started_30, %matmul_started_31 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                  attn_gpu.release %query_29 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %output_gradient_27 : tensor<64x64xf16, #swizzled1>
                  %output_gradient_34 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %dp_started_35 = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient_34 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %shift_36:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                  %qk_37:2 = attn_gpu.wgmma_wait %qk_started_33, %dp_started_35 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                  %109 = arith.muli %arg19, %c64_i32_22 : i32
                  %first_key_38 = arith.addi %109, %arg12 : i32
                  %110 = arith.subi %27, %first_key_38 : i32
                  %live_keys_39 = arith.minsi %110, %c64_i32_22 : i32
                  %111 = arith.cmpi slt, %live_keys_39, %c64_i32_22 : i32
                  %112 = arith.cmpi slt, %first_key_38, %arg13 : i32
                  %partial_40 = arith.ori %111, %112 : i1
                  %113 = attn_gpu.read %shift_36#2 : tensor<1x1xf32, #vector> -> f32
                  %far_41 = arith.cmpf ogt, %113, %cst_23 : f32
                  %114 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                  %115 = scf.if %far_41 -> (tensor<128x64xf32, #mma>) {
                    %origin = attn.load {columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c1_i32, %arg18, %arg17, %first_key_38 : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                    %127 = arith.mulf %qk_37#0, %114 : tensor<128x64xf32, #mma>
                    %128 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %129 = arith.subf %127, %128 : tensor<128x64xf32, #mma>
                    %cst_45 = arith.constant 1.000000e+00 : f32
                    %130 = arith.divf %cst_45, %cst fastmath<afn> : f32
                    %131 = attn.broadcast %130 : f32 -> tensor<128x64xf32, #mma>
                    %132 = arith.mulf %129, %131 : tensor<128x64xf32, #mma>
                    scf.yield %132 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %qk_37#0 : tensor<128x64xf32, #mma>
                  }
                  %cst_42 = arith.constant 1.44269502 : f32
                  %116 = arith.mulf %cst, %cst_42 : f32
                  %117 = attn.broadcast %116 : f32 -> tensor<128x64xf32, #mma>
                  %118 = attn_gpu.read %shift_36#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                  %119 = attn.broadcast %118 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %120 = math.fma %115, %117, %119 : tensor<128x64xf32, #mma>
                  %weights_43 = math.exp2 %120 : tensor<128x64xf32, #mma>
                  %121 = attn_gpu.read %shift_36#1 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                  %122 = attn.broadcast %121 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %123 = arith.addf %qk_37#1, %122 : tensor<128x64xf32, #mma>
                  %124 = arith.mulf %weights_43, %123 : tensor<128x64xf32, #mma>
                  %125 = attn_gpu.to_operand %weights_43 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %126 = attn_gpu.to_operand %124 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %p_44:2 = scf.if %partial_40 -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                    %127 = attn.iota -> tensor<128xi32, #mma1>
                    %128 = arith.subi %arg14, %first_key_38 : i32
                    %129 = attn.broadcast %128 : i32 -> tensor<128xi32, #mma1>
                    %130 = arith.addi %127, %129 : tensor<128xi32, #mma1>
                    %131 = attn_gpu.column_mask start(%130 : tensor<128xi32, #mma1>) stop(%live_keys_39 : i32) -> tensor<128x64xi1, #mma>
                    %132 = attn_gpu.mask_operand %125 : tensor<128x64xf16, #operand> keep(%131 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    %133 = attn_gpu.mask_operand %126 : tensor<128x64xf16, #operand> keep(%131 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    scf.yield %132, %133 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  } else {
                    scf.yield %125, %126 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  }
                  attn_gpu.release %shift_36#0 : tensor<1x64xf32, #vector>
                  scf.yield %108#0, %108#1, %p_44#0, %output_gradient_34, %p_44#1, %query_32 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>
                }
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                %matmul_started = attn_gpu.wgmma ins(%106#2, %106#3 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%106#0 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %matmul_started_25 = attn_gpu.wgmma ins(%106#4, %106#5 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%106#1 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %107:2 = attn_gpu.wgmma_wait %matmul_started, %matmul_started_25 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                attn_gpu.release %106#5 : tensor<64x64xf16, #swizzled1>
                attn_gpu.release %106#3 : tensor<64x64xf16, #swizzled1>
                scf.yield %107#0, %107#1 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
              } else {
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                scf.yield %82, %82 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
              }
              %84 = arith.truncf %d_value#0 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %84 : tensor<128x64xf16, #mma> into(%arg8 : tensor<?x?x?x64xf16>) at(%arg18, %arg17, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg15 : i32)
              %85 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
              %d_key = arith.mulf %d_value#1, %85 : tensor<128x64xf32, #mma>
              %86 = arith.truncf %d_key : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %86 : tensor<128x64xf16, #mma> into(%arg9 : tensor<?x?x?x64xf16>) at(%arg18, %arg17, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg15 : i32)
            } else {
              %c0_i32 = arith.constant 0 : i32
              %82 = arith.cmpi slt, %c0_i32, %arg11 : i32
              %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              scf.if %82 {
                %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %shift:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                %83 = arith.addi %c0_i32, %c1_i32 : i32
                attn_gpu.release %shift#0 : tensor<1x64xf32, #vector>
                %84:2 = scf.for %arg19 = %83 to %arg11 step %c1_i32 iter_args(%output_gradient_22 = %output_gradient, %query_23 = %query) -> (tensor<64x64xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %query_24 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %query_23 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %output_gradient_22 : tensor<64x64xf16, #swizzled1>
                  %output_gradient_25 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.ping_pong {action = "pass"}
                  %shift_26:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                  attn_gpu.release %shift_26#0 : tensor<1x64xf32, #vector>
                  scf.yield %output_gradient_25, %query_24 : tensor<64x64xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>
                }
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                attn_gpu.release %84#1 : tensor<64x64xf16, #swizzled1>
                attn_gpu.release %84#0 : tensor<64x64xf16, #swizzled1>
              } else {
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
              }
            }
            attn.yield
          }
          attn.yield
        }
        attn.yield
      }
      attn.yield
    } -> tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>
    %67 = arith.index_cast %27 : i32 to index
    %68 = tensor.empty(%46, %47, %67) : tensor<?x?x?x64xf16>
    %69 = arith.maxsi %36, %c1_i32 : i32
    %70 = arith.divui %c102400_i32, %69 : i32
    %71 = arith.maxsi %53, %c1_i32 : i32
    %72 = arith.subi %71, %c1_i32 : i32
    %73 = arith.addi %72, %c48_i32 : i32
    %74 = arith.divui %73, %71 : i32
    %75 = arith.maxsi %70, %74 : i32
    %76 = arith.minsi %75, %40 : i32
    %77 = arith.maxsi %76, %c1_i32 : i32
    %78 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 25600 : i64, stages = 2 : i64}, direct, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%54 : i32) outs(%68 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg8: tensor<?x?x?x64xf16>):
      %query_pipeline = attn_gpu.pipeline {barriers = 131072 : i64, offset = 0 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %output_gradient_pipeline = attn_gpu.pipeline {barriers = 131104 : i64, offset = 32768 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %key_pipeline = attn_gpu.pipeline {barriers = 131136 : i64, offset = 65536 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %value_pipeline = attn_gpu.pipeline {barriers = 131168 : i64, offset = 98304 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 131200 : i64, fields = 8 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {init}
      attn_gpu.specialize {warps = 12 : i64} {
        attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64} {
          attn_gpu.specialize {warps = 4 : i64} {
            attn_gpu.role {label = "key", warps = 1 : i64} {
              %key_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 0 : i64} %k : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 6, 7>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg10: i32, %arg11: i32, %arg12: i32, %arg13: i32):
                %c0_i32 = arith.constant 0 : i32
                scf.for %arg14 = %c0_i32 to %arg10 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg14, %c128_i32 : i32
                  %79 = arith.subi %arg11, %first_key : i32
                  %live_keys = arith.minsi %79, %c128_i32 : i32
                  %80 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg13, %arg12, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%80 : tensor<128x64xf16, #swizzled>)
                }
                attn.yield
              } describe {
              ^bb0(%arg9: i32):
                %79 = arith.subi %77, %c1_i32 : i32
                %80 = arith.addi %40, %79 : i32
                %81 = arith.divui %80, %77 : i32
                %82 = arith.muli %81, %77 : i32
                %83 = arith.subi %82, %40 : i32
                %84 = arith.muli %83, %71 : i32
                %85 = arith.addi %arg9, %84 : i32
                %86 = arith.muli %71, %77 : i32
                %87 = arith.divui %85, %86 : i32
                %88 = arith.muli %87, %77 : i32
                %89 = arith.subi %77, %83 : i32
                %90 = arith.addi %88, %89 : i32
                %91 = arith.subi %90, %77 : i32
                %c0_i32 = arith.constant 0 : i32
                %92 = arith.maxsi %91, %c0_i32 : i32
                %93 = arith.muli %92, %71 : i32
                %94 = arith.subi %arg9, %93 : i32
                %95 = arith.subi %90, %92 : i32
                %96 = arith.divui %94, %95 : i32
                %97 = arith.muli %96, %95 : i32
                %98 = arith.subi %94, %97 : i32
                %99 = arith.addi %92, %98 : i32
                %100 = arith.subi %72, %96 : i32
                %101 = arith.divui %99, %14 : i32
                %102 = arith.muli %101, %14 : i32
                %103 = arith.subi %99, %102 : i32
                %first_query = arith.muli %100, %c128_i32 : i32
                %104 = arith.subi %27, %first_query : i32
                %105 = arith.minsi %104, %c128_i32 : i32
                %106 = arith.maxsi %105, %c0_i32 : i32
                %107 = arith.subi %36, %27 : i32
                %108 = arith.addi %first_query, %107 : i32
                %109 = arith.addi %108, %106 : i32
                %110 = arith.subi %109, %c1_i32 : i32
                %111 = arith.addi %110, %c1_i32 : i32
                %112 = arith.minsi %111, %36 : i32
                %113 = arith.maxsi %112, %c0_i32 : i32
                %114 = arith.addi %113, %c127_i32 : i32
                %115 = arith.divui %114, %c128_i32 : i32
                attn.yield %115, %113, %108, %106, %first_query, %103, %101 : i32, i32, i32, i32, i32, i32, i32
              }
              attn.yield
            }
            attn_gpu.role {label = "value", warps = 1 : i64} {
              %value_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 1 : i64} %v : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 6, 7>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg10: i32, %arg11: i32, %arg12: i32, %arg13: i32):
                %c0_i32 = arith.constant 0 : i32
                scf.for %arg14 = %c0_i32 to %arg10 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg14, %c128_i32 : i32
                  %79 = arith.subi %arg11, %first_key : i32
                  %live_keys = arith.minsi %79, %c128_i32 : i32
                  %80 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg13, %arg12, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%80 : tensor<128x64xf16, #swizzled>)
                }
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "query output_gradient", warps = 1 : i64} {
              %query_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 2 : i64} %q : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              %output_gradient_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 2 : i64} %d_output : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 4, 5, 6, 7>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg10: i32, %first_query: i32, %arg12: i32, %arg13: i32):
                %c0_i32 = arith.constant 0 : i32
                %79 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32) into(%79 : tensor<128x64xf16, #swizzled>)
                %80 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32) into(%80 : tensor<128x64xf16, #swizzled>)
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
        attn_gpu.role {label = "consumer", registers = 240 : i64, warps = 8 : i64} {
          attn_gpu.ping_pong {action = "start"}
          attn_gpu.grid_dependency
          %79 = attn_gpu.warp_id -> i32
          %c4_i32 = arith.constant 4 : i32
          %80 = arith.subi %79, %c4_i32 : i32
          %c4_i32_20 = arith.constant 4 : i32
          %81 = arith.divui %80, %c4_i32_20 : i32
          %c64_i32 = arith.constant 64 : i32
          %first_row = arith.muli %81, %c64_i32 : i32
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_21: i32, %arg10: i32, %arg11: i32, %arg12: i32, %arg13: i32, %first_query: i32, %arg15: i32, %arg16: i32):
            %has_rows = arith.cmpi slt, %first_row, %arg13 : i32
            scf.if %has_rows {
              %c0_i32 = arith.constant 0 : i32
              %shift = attn.load {rows = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c0_i32, %arg16, %arg15, %first_query : i32, i32, i32, i32) live(%arg13 : i32) -> tensor<128xf32, #mma1>
              %origin = attn.load {rows = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c1_i32, %arg16, %arg15, %first_query : i32, i32, i32, i32) live(%arg13 : i32) -> tensor<128xf32, #mma1>
              %minus_delta = attn.load {rows = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c2_i32, %arg16, %arg15, %first_query : i32, i32, i32, i32) live(%arg13 : i32) -> tensor<128xf32, #mma1>
              %cst_22 = arith.constant 0.000000e+00 : f32
              %82 = attn.broadcast %cst_22 : f32 -> tensor<128x64xf32, #mma>
              %83 = arith.cmpi slt, %c0_i32, %arg10 : i32
              %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %84 = scf.if %83 -> (tensor<128x64xf32, #mma>) {
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%query, %key : tensor<128x64xf16, #swizzled>, tensor<128x64xf16, #swizzled>) -> !attn_gpu.handle
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%output_gradient, %value : tensor<128x64xf16, #swizzled>, tensor<128x64xf16, #swizzled>) -> !attn_gpu.handle
                %87 = attn.broadcast %cst_22 : f32 -> tensor<128xf32, #mma1>
                %88 = arith.cmpf une, %origin, %87 : tensor<128xf32, #mma1>
                %far = attn.any %88 : tensor<128xi1, #mma1> -> i1
                %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x128xf32, #mma>, tensor<128x128xf32, #mma>
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                %first_key = arith.muli %c0_i32, %c128_i32 : i32
                %89 = arith.subi %arg11, %first_key : i32
                %live_keys = arith.minsi %89, %c128_i32 : i32
                %90 = arith.cmpi slt, %live_keys, %c128_i32 : i32
                %c-127_i32 = arith.constant -127 : i32
                %91 = arith.addi %arg12, %c-127_i32 : i32
                %92 = arith.cmpi sgt, %first_key, %91 : i32
                %partial = arith.ori %90, %92 : i1
                %93 = attn.iota -> tensor<128xi32, #mma1>
                %94 = attn.broadcast %cst : f32 -> tensor<128x128xf32, #mma>
                %95 = scf.if %far -> (tensor<128x128xf32, #mma>) {
                  %107 = arith.mulf %qk#0, %94 : tensor<128x128xf32, #mma>
                  %108 = attn.broadcast %origin : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                  %109 = arith.subf %107, %108 : tensor<128x128xf32, #mma>
                  %cst_24 = arith.constant 1.000000e+00 : f32
                  %110 = arith.divf %cst_24, %cst fastmath<afn> : f32
                  %111 = attn.broadcast %110 : f32 -> tensor<128x128xf32, #mma>
                  %112 = arith.mulf %109, %111 : tensor<128x128xf32, #mma>
                  scf.yield %112 : tensor<128x128xf32, #mma>
                } else {
                  scf.yield %qk#0 : tensor<128x128xf32, #mma>
                }
                %cst_23 = arith.constant 1.44269502 : f32
                %96 = arith.mulf %cst, %cst_23 : f32
                %97 = attn.broadcast %96 : f32 -> tensor<128x128xf32, #mma>
                %98 = attn.broadcast %shift : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                %99 = math.fma %95, %97, %98 : tensor<128x128xf32, #mma>
                %weights = math.exp2 %99 : tensor<128x128xf32, #mma>
                %100 = attn.broadcast %minus_delta : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                %101 = arith.addf %qk#1, %100 : tensor<128x128xf32, #mma>
                %102 = arith.mulf %weights, %101 : tensor<128x128xf32, #mma>
                %103 = attn_gpu.to_operand %102 : tensor<128x128xf32, #mma> -> tensor<128x128xf16, #operand1>
                %ds = scf.if %partial -> (tensor<128x128xf16, #operand1>) {
                  %107 = arith.subi %arg12, %first_key : i32
                  %108 = attn.broadcast %107 : i32 -> tensor<128xi32, #mma1>
                  %109 = arith.addi %93, %108 : tensor<128xi32, #mma1>
                  %110 = attn.broadcast %c1_i32 : i32 -> tensor<128xi32, #mma1>
                  %111 = arith.addi %109, %110 : tensor<128xi32, #mma1>
                  %112 = attn.broadcast %live_keys : i32 -> tensor<128xi32, #mma1>
                  %113 = arith.minsi %112, %111 : tensor<128xi32, #mma1>
                  %114 = attn_gpu.column_mask stop(%113 : tensor<128xi32, #mma1>) -> tensor<128x128xi1, #mma>
                  %115 = attn_gpu.mask_operand %103 : tensor<128x128xf16, #operand1> keep(%114 : tensor<128x128xi1, #mma>) -> tensor<128x128xf16, #operand1>
                  scf.yield %115 : tensor<128x128xf16, #operand1>
                } else {
                  scf.yield %103 : tensor<128x128xf16, #operand1>
                }
                %104 = arith.addi %c0_i32, %c1_i32 : i32
                %105:3 = scf.for %arg17 = %104 to %arg10 step %c1_i32 iter_args(%arg18 = %82, %ds_24 = %ds, %key_25 = %key) -> (tensor<128x64xf32, #mma>, tensor<128x128xf16, #operand1>, tensor<128x64xf16, #swizzled>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %matmul_started_26 = attn_gpu.wgmma ins(%ds_24, %key_25 : tensor<128x128xf16, #operand1>, tensor<128x64xf16, #swizzled>) plus(%arg18 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %key_27 = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  %qk_started_28 = attn_gpu.wgmma {transpose_rhs} ins(%query, %key_27 : tensor<128x64xf16, #swizzled>, tensor<128x64xf16, #swizzled>) -> !attn_gpu.handle
                  %107 = attn_gpu.wgmma_wait %matmul_started_26 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  attn_gpu.release %key_25 : tensor<128x64xf16, #swizzled>
                  %value_29 = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  %dp_started_30 = attn_gpu.wgmma {transpose_rhs} ins(%output_gradient, %value_29 : tensor<128x64xf16, #swizzled>, tensor<128x64xf16, #swizzled>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %108 = attn.broadcast %cst_22 : f32 -> tensor<128xf32, #mma1>
                  %109 = arith.cmpf une, %origin, %108 : tensor<128xf32, #mma1>
                  %far_31 = attn.any %109 : tensor<128xi1, #mma1> -> i1
                  %qk_32:2 = attn_gpu.wgmma_wait %qk_started_28, %dp_started_30 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x128xf32, #mma>, tensor<128x128xf32, #mma>
                  attn_gpu.release %value_29 : tensor<128x64xf16, #swizzled>
                  %first_key_33 = arith.muli %arg17, %c128_i32 : i32
                  %110 = arith.subi %arg11, %first_key_33 : i32
                  %live_keys_34 = arith.minsi %110, %c128_i32 : i32
                  %111 = arith.cmpi slt, %live_keys_34, %c128_i32 : i32
                  %c-127_i32_35 = arith.constant -127 : i32
                  %112 = arith.addi %arg12, %c-127_i32_35 : i32
                  %113 = arith.cmpi sgt, %first_key_33, %112 : i32
                  %partial_36 = arith.ori %111, %113 : i1
                  %114 = attn.iota -> tensor<128xi32, #mma1>
                  %115 = attn.broadcast %cst : f32 -> tensor<128x128xf32, #mma>
                  %116 = scf.if %far_31 -> (tensor<128x128xf32, #mma>) {
                    %125 = arith.mulf %qk_32#0, %115 : tensor<128x128xf32, #mma>
                    %126 = attn.broadcast %origin : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                    %127 = arith.subf %125, %126 : tensor<128x128xf32, #mma>
                    %cst_40 = arith.constant 1.000000e+00 : f32
                    %128 = arith.divf %cst_40, %cst fastmath<afn> : f32
                    %129 = attn.broadcast %128 : f32 -> tensor<128x128xf32, #mma>
                    %130 = arith.mulf %127, %129 : tensor<128x128xf32, #mma>
                    scf.yield %130 : tensor<128x128xf32, #mma>
                  } else {
                    scf.yield %qk_32#0 : tensor<128x128xf32, #mma>
                  }
                  %cst_37 = arith.constant 1.44269502 : f32
                  %117 = arith.mulf %cst, %cst_37 : f32
                  %118 = attn.broadcast %117 : f32 -> tensor<128x128xf32, #mma>
                  %119 = attn.broadcast %shift : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                  %120 = math.fma %116, %118, %119 : tensor<128x128xf32, #mma>
                  %weights_38 = math.exp2 %120 : tensor<128x128xf32, #mma>
                  %121 = attn.broadcast %minus_delta : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                  %122 = arith.addf %qk_32#1, %121 : tensor<128x128xf32, #mma>
                  %123 = arith.mulf %weights_38, %122 : tensor<128x128xf32, #mma>
                  %124 = attn_gpu.to_operand %123 : tensor<128x128xf32, #mma> -> tensor<128x128xf16, #operand1>
                  %ds_39 = scf.if %partial_36 -> (tensor<128x128xf16, #operand1>) {
                    %125 = arith.subi %arg12, %first_key_33 : i32
                    %126 = attn.broadcast %125 : i32 -> tensor<128xi32, #mma1>
                    %127 = arith.addi %114, %126 : tensor<128xi32, #mma1>
                    %128 = attn.broadcast %c1_i32 : i32 -> tensor<128xi32, #mma1>
                    %129 = arith.addi %127, %128 : tensor<128xi32, #mma1>
                    %130 = attn.broadcast %live_keys_34 : i32 -> tensor<128xi32, #mma1>
                    %131 = arith.minsi %130, %129 : tensor<128xi32, #mma1>
                    %132 = attn_gpu.column_mask stop(%131 : tensor<128xi32, #mma1>) -> tensor<128x128xi1, #mma>
                    %133 = attn_gpu.mask_operand %124 : tensor<128x128xf16, #operand1> keep(%132 : tensor<128x128xi1, #mma>) -> tensor<128x128xf16, #operand1>
                    scf.yield %133 : tensor<128x128xf16, #operand1>
                  } else {
                    scf.yield %124 : tensor<128x128xf16, #operand1>
                  }
                  scf.yield %107, %ds_39, %key_27 : tensor<128x64xf32, #mma>, tensor<128x128xf16, #operand1>, tensor<128x64xf16, #swizzled>
                }
                attn_gpu.release %output_gradient : tensor<128x64xf16, #swizzled>
                attn_gpu.release %query : tensor<128x64xf16, #swizzled>
                %matmul_started = attn_gpu.wgmma ins(%105#1, %105#2 : tensor<128x128xf16, #operand1>, tensor<128x64xf16, #swizzled>) plus(%105#0 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %106 = attn_gpu.wgmma_wait %matmul_started : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                attn_gpu.release %105#2 : tensor<128x64xf16, #swizzled>
                scf.yield %106 : tensor<128x64xf32, #mma>
              } else {
                attn_gpu.release %output_gradient : tensor<128x64xf16, #swizzled>
                attn_gpu.release %query : tensor<128x64xf16, #swizzled>
                scf.yield %82 : tensor<128x64xf32, #mma>
              }
              %85 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
              %d_query = arith.mulf %84, %85 : tensor<128x64xf32, #mma>
              %86 = arith.truncf %d_query : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %86 : tensor<128x64xf16, #mma> into(%arg8 : tensor<?x?x?x64xf16>) at(%arg16, %arg15, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg13 : i32)
            } else {
              %c0_i32 = arith.constant 0 : i32
              %82 = arith.cmpi slt, %c0_i32, %arg10 : i32
              %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              scf.if %82 {
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                %83 = arith.addi %c0_i32, %c1_i32 : i32
                %84 = scf.for %arg17 = %83 to %arg10 step %c1_i32 iter_args(%key_22 = %key) -> (tensor<128x64xf16, #swizzled>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %key_23 = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.release %key_22 : tensor<128x64xf16, #swizzled>
                  %value_24 = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.ping_pong {action = "pass"}
                  attn_gpu.release %value_24 : tensor<128x64xf16, #swizzled>
                  scf.yield %key_23 : tensor<128x64xf16, #swizzled>
                }
                attn_gpu.release %output_gradient : tensor<128x64xf16, #swizzled>
                attn_gpu.release %query : tensor<128x64xf16, #swizzled>
                attn_gpu.release %84 : tensor<128x64xf16, #swizzled>
              } else {
                attn_gpu.release %output_gradient : tensor<128x64xf16, #swizzled>
                attn_gpu.release %query : tensor<128x64xf16, #swizzled>
              }
            }
            attn.yield
          }
          attn.yield
        }
        attn.yield
      }
      attn.yield
    } -> tensor<?x?x?x64xf16>
    return %78, %66#1, %66#0 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>
  }
}
