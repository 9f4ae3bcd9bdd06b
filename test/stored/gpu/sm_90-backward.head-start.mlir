#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 8>
#blocked1 = #attn_gpu.blocked<warps = 4, lanes_per_row = 8, run = 8>
#swizzled = #attn_gpu.swizzled<rows = 128>
#swizzled1 = #attn_gpu.swizzled<rows = 64>
#vector = #attn_gpu.vector<>
#mma = #attn_gpu.mma<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, columns = 64, k_run = 2>
#mma1 = #attn_gpu.mma<warps = 8, lanes_per_row = 4, rows = 128, warp_rows = 16>
#swizzled2 = #attn_gpu.swizzled<rows = 16>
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
      %84 = arith.divui %item, %43 : i32
      %85 = arith.muli %84, %43 : i32
      %86 = arith.subi %item, %85 : i32
      %87 = arith.divui %84, %14 : i32
      %88 = arith.muli %87, %14 : i32
      %89 = arith.subi %84, %88 : i32
      %90 = arith.muli %86, %c32_i32 : i32
      %91 = arith.subi %27, %90 : i32
      %92 = arith.minsi %91, %c32_i32 : i32
      %93 = attn.load {rows = array<i64: 2>} %max : tensor<?x?x?xf32> at(%87, %89, %90 : i32, i32, i32) live(%92 : i32) -> tensor<32xf32, #blocked>
      %94 = attn.load {rows = array<i64: 2>} %sum : tensor<?x?x?xf32> at(%87, %89, %90 : i32, i32, i32) live(%92 : i32) -> tensor<32xf32, #blocked>
      %95 = math.absf %93 : tensor<32xf32, #blocked>
      %cst_20 = arith.constant 4.096000e+03 : f32
      %96 = attn.broadcast %cst_20 : f32 -> tensor<32xf32, #blocked>
      %97 = arith.cmpf ogt, %95, %96 : tensor<32xf32, #blocked>
      %cst_21 = arith.constant 0xFF800000 : f32
      %98 = attn.broadcast %cst_21 : f32 -> tensor<32xf32, #blocked>
      %99 = arith.cmpf oeq, %93, %98 : tensor<32xf32, #blocked>
      %cst_22 = arith.constant 0.000000e+00 : f32
      %100 = attn.broadcast %cst_22 : f32 -> tensor<32xf32, #blocked>
      %101 = arith.select %99, %100, %93 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %102 = arith.select %97, %101, %100 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %103 = arith.subf %102, %93 : tensor<32xf32, #blocked>
      %cst_23 = arith.constant 1.44269502 : f32
      %104 = attn.broadcast %cst_23 : f32 -> tensor<32xf32, #blocked>
      %105 = arith.mulf %103, %104 : tensor<32xf32, #blocked>
      %106 = math.log2 %94 : tensor<32xf32, #blocked>
      %107 = arith.subf %105, %106 : tensor<32xf32, #blocked>
      %108 = arith.cmpf oeq, %94, %100 : tensor<32xf32, #blocked>
      %109 = arith.select %108, %98, %107 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %c0_i32 = arith.constant 0 : i32
      %110 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %output : tensor<?x?x?x64xf16> at(%87, %89, %90, %c0_i32 : i32, i32, i32, i32) live(%92 : i32) -> tensor<32x64xf16, #blocked1>
      %111 = arith.extf %110 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %112 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %d_output : tensor<?x?x?x64xf16> at(%87, %89, %90, %c0_i32 : i32, i32, i32, i32) live(%92 : i32) -> tensor<32x64xf16, #blocked1>
      %113 = arith.extf %112 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %114 = arith.mulf %111, %113 : tensor<32x64xf32, #blocked1>
      %115 = attn.reduce {kind = "add"} %114 : tensor<32x64xf32, #blocked1> -> tensor<32xf32, #blocked>
      %cst_24 = arith.constant -1.000000e+00 : f32
      %116 = attn.broadcast %cst_24 : f32 -> tensor<32xf32, #blocked>
      %117 = arith.mulf %115, %116 : tensor<32xf32, #blocked>
      %118 = arith.select %108, %100, %117 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      attn.store {rows = array<i64: 3>} %109 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c0_i32, %87, %89, %90 : i32, i32, i32, i32) live(%92 : i32)
      %c1_i32_25 = arith.constant 1 : i32
      attn.store {rows = array<i64: 3>} %102 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c1_i32_25, %87, %89, %90 : i32, i32, i32, i32) live(%92 : i32)
      attn.store {rows = array<i64: 3>} %118 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c2_i32, %87, %89, %90 : i32, i32, i32, i32) live(%92 : i32)
      %c16_i32_26 = arith.constant 16 : i32
      %119 = arith.remui %86, %c16_i32_26 : i32
      %120 = arith.cmpi slt, %119, %c1_i32_25 : i32
      scf.if %120 {
        %121 = attn.iota -> tensor<16xi32, #blocked>
        %122 = attn.broadcast %c32_i32 : i32 -> tensor<16xi32, #blocked>
        %123 = arith.muli %121, %122 : tensor<16xi32, #blocked>
        %124 = attn.iota -> tensor<1x96xi32, #blocked1>
        %125 = attn.broadcast %123 : tensor<16xi32, #blocked> -> tensor<16x96xi32, #blocked1>
        %126 = attn.broadcast %124 : tensor<1x96xi32, #blocked1> -> tensor<16x96xi32, #blocked1>
        %127 = arith.addi %125, %126 : tensor<16x96xi32, #blocked1>
        %128 = attn.broadcast %90 : i32 -> tensor<16x96xi32, #blocked1>
        %129 = arith.addi %127, %128 : tensor<16x96xi32, #blocked1>
        %130 = arith.subi %7, %c1_i32_25 : i32
        %131 = arith.minsi %87, %130 : i32
        %132 = arith.maxsi %131, %c0_i32 : i32
        %133 = arith.subi %20, %c1_i32_25 : i32
        %134 = arith.minsi %89, %133 : i32
        %135 = arith.maxsi %134, %c0_i32 : i32
        %136 = arith.subi %29, %c1_i32_25 : i32
        %137 = attn.broadcast %136 : i32 -> tensor<16x96xi32, #blocked1>
        %138 = arith.minsi %129, %137 : tensor<16x96xi32, #blocked1>
        %139 = attn.broadcast %c0_i32 : i32 -> tensor<16x96xi32, #blocked1>
        %140 = arith.maxsi %138, %139 : tensor<16x96xi32, #blocked1>
        %141 = attn.gather %max : tensor<?x?x?xf32> at(%132, %135, %140 : i32, i32, tensor<16x96xi32, #blocked1>) -> tensor<16x96xf32, #blocked1>
        %142 = math.absf %141 : tensor<16x96xf32, #blocked1>
        %143 = attn.broadcast %cst_20 : f32 -> tensor<16x96xf32, #blocked1>
        %144 = arith.cmpf ogt, %142, %143 : tensor<16x96xf32, #blocked1>
        %145 = attn.broadcast %cst_21 : f32 -> tensor<16x96xf32, #blocked1>
        %146 = arith.cmpf oeq, %141, %145 : tensor<16x96xf32, #blocked1>
        %147 = attn.broadcast %cst_22 : f32 -> tensor<16x96xf32, #blocked1>
        %148 = arith.select %146, %147, %141 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %149 = arith.select %144, %148, %147 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %150 = math.absf %149 : tensor<16x96xf32, #blocked1>
        %151 = attn.reduce {kind = "max"} %150 : tensor<16x96xf32, #blocked1> -> tensor<16xf32, #blocked>
        %152 = arith.subi %43, %86 : i32
        %153 = arith.minsi %152, %c16_i32_26 : i32
        %c3_i32 = arith.constant 3 : i32
        attn.store {rows = array<i64: 3>} %151 : tensor<16xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c3_i32, %87, %89, %86 : i32, i32, i32, i32) live(%153 : i32)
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
                  %84 = arith.subi %arg11, %c1_i32 : i32
                  %85 = arith.subi %84, %arg15 : i32
                  %86 = arith.muli %85, %c64_i32 : i32
                  %first_key = arith.addi %86, %arg12 : i32
                  %87 = arith.subi %27, %first_key : i32
                  %live_keys = arith.minsi %87, %c64_i32 : i32
                  %88 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg14, %arg13, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%88 : tensor<64x64xf16, #swizzled1>)
                }
                attn.yield
              } describe {
              ^bb0(%arg10: i32):
                %84 = arith.subi %65, %c1_i32 : i32
                %85 = arith.addi %40, %84 : i32
                %86 = arith.divui %85, %65 : i32
                %87 = arith.muli %86, %65 : i32
                %88 = arith.subi %87, %40 : i32
                %89 = arith.muli %88, %59 : i32
                %90 = arith.addi %arg10, %89 : i32
                %91 = arith.muli %59, %65 : i32
                %92 = arith.divui %90, %91 : i32
                %93 = arith.muli %92, %65 : i32
                %94 = arith.subi %65, %88 : i32
                %95 = arith.addi %93, %94 : i32
                %96 = arith.subi %95, %65 : i32
                %c0_i32 = arith.constant 0 : i32
                %97 = arith.maxsi %96, %c0_i32 : i32
                %98 = arith.muli %97, %59 : i32
                %99 = arith.subi %arg10, %98 : i32
                %100 = arith.subi %95, %97 : i32
                %101 = arith.divui %99, %100 : i32
                %102 = arith.muli %101, %100 : i32
                %103 = arith.subi %99, %102 : i32
                %104 = arith.addi %97, %103 : i32
                %105 = arith.subi %40, %c1_i32 : i32
                %106 = arith.subi %105, %104 : i32
                %107 = arith.divui %106, %14 : i32
                %108 = arith.muli %107, %14 : i32
                %109 = arith.subi %106, %108 : i32
                %first_query = arith.muli %101, %c128_i32 : i32
                %110 = arith.subi %36, %first_query : i32
                %111 = arith.minsi %110, %c128_i32 : i32
                %112 = arith.maxsi %111, %c0_i32 : i32
                %113 = arith.subi %27, %36 : i32
                %114 = arith.addi %first_query, %113 : i32
                %115 = arith.addi %114, %112 : i32
                %116 = arith.subi %115, %c1_i32 : i32
                %117 = arith.maxsi %114, %c0_i32 : i32
                %118 = arith.subi %27, %117 : i32
                %119 = arith.maxsi %118, %c0_i32 : i32
                %c63_i32 = arith.constant 63 : i32
                %120 = arith.addi %119, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %121 = arith.divui %120, %c64_i32 : i32
                attn.yield %121, %117, %116, %114, %112, %first_query, %109, %107 : i32, i32, i32, i32, i32, i32, i32, i32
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
                  %84 = arith.subi %arg11, %c1_i32 : i32
                  %85 = arith.subi %84, %arg15 : i32
                  %86 = arith.muli %85, %c64_i32 : i32
                  %first_key = arith.addi %86, %arg12 : i32
                  %87 = arith.subi %27, %first_key : i32
                  %live_keys = arith.minsi %87, %c64_i32 : i32
                  %88 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg14, %arg13, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%88 : tensor<64x64xf16, #swizzled1>)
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
                %84 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32) into(%84 : tensor<128x64xf16, #swizzled>)
                %85 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32) into(%85 : tensor<128x64xf16, #swizzled>)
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
                  %84 = arith.subi %arg11, %c1_i32 : i32
                  %85 = arith.subi %84, %arg15 : i32
                  %86 = arith.muli %85, %c64_i32 : i32
                  %first_key = arith.addi %86, %arg12 : i32
                  %87 = arith.divui %first_key, %c32_i32 : i32
                  %c3_i32 = arith.constant 3 : i32
                  %88:3 = attn_gpu.acquire %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                  attn_gpu.copy {asynchronous, columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c0_i32, %arg14, %arg13, %first_key : i32, i32, i32, i32) into(%88#0 : tensor<1x64xf32, #vector>)
                  attn_gpu.copy {asynchronous, columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c2_i32, %arg14, %arg13, %first_key : i32, i32, i32, i32) into(%88#1 : tensor<1x64xf32, #vector>)
                  attn_gpu.copy {asynchronous} %51 : tensor<4x?x?x?xf32> at(%c3_i32, %arg14, %arg13, %87 : i32, i32, i32, i32) into(%88#2 : tensor<1x1xf32, #vector>)
                  attn_gpu.commit {asynchronous} %88#0 : tensor<1x64xf32, #vector>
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
          %84 = attn_gpu.warp_id -> i32
          %c4_i32 = arith.constant 4 : i32
          %85 = arith.subi %84, %c4_i32 : i32
          %c4_i32_20 = arith.constant 4 : i32
          %86 = arith.divui %85, %c4_i32_20 : i32
          %c64_i32 = arith.constant 64 : i32
          %first_row = arith.muli %86, %c64_i32 : i32
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7, 8>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_21: i32, %arg11: i32, %arg12: i32, %arg13: i32, %arg14: i32, %arg15: i32, %first_query: i32, %arg17: i32, %arg18: i32):
            %has_rows = arith.cmpi slt, %first_row, %arg15 : i32
            scf.if %has_rows {
              %c0_i32 = arith.constant 0 : i32
              %c64_i32_22 = arith.constant 64 : i32
              %cst_23 = arith.constant 0.000000e+00 : f32
              %87 = attn.broadcast %cst_23 : f32 -> tensor<128x64xf32, #mma>
              %88 = arith.cmpi slt, %c0_i32, %arg11 : i32
              %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %d_value:2 = scf.if %88 -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>) {
                %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%key, %query : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                %shift:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                %92 = attn_gpu.read %shift#2 : tensor<1x1xf32, #vector> -> f32
                %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                %93 = arith.subi %arg11, %c1_i32 : i32
                %94 = arith.subi %93, %c0_i32 : i32
                %95 = arith.muli %94, %c64_i32_22 : i32
                %first_key = arith.addi %95, %arg12 : i32
                %96 = arith.subi %27, %first_key : i32
                %live_keys = arith.minsi %96, %c64_i32_22 : i32
                %97 = arith.cmpi slt, %live_keys, %c64_i32_22 : i32
                %98 = arith.cmpi slt, %first_key, %arg13 : i32
                %partial = arith.ori %97, %98 : i1
                %far = arith.cmpf ogt, %92, %cst_23 : f32
                %99 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                %100 = scf.if %far -> (tensor<128x64xf32, #mma>) {
                  %origin = attn.load {columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c1_i32, %arg18, %arg17, %first_key : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                  %115 = arith.mulf %qk#0, %99 : tensor<128x64xf32, #mma>
                  %116 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %117 = arith.subf %115, %116 : tensor<128x64xf32, #mma>
                  %cst_26 = arith.constant 1.000000e+00 : f32
                  %118 = arith.divf %cst_26, %cst fastmath<afn> : f32
                  %119 = attn.broadcast %118 : f32 -> tensor<128x64xf32, #mma>
                  %120 = arith.mulf %117, %119 : tensor<128x64xf32, #mma>
                  scf.yield %120 : tensor<128x64xf32, #mma>
                } else {
                  scf.yield %qk#0 : tensor<128x64xf32, #mma>
                }
                %cst_24 = arith.constant 1.44269502 : f32
                %101 = arith.mulf %cst, %cst_24 : f32
                %102 = attn.broadcast %101 : f32 -> tensor<128x64xf32, #mma>
                %103 = attn_gpu.read %shift#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                %104 = attn.broadcast %103 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                %105 = math.fma %100, %102, %104 : tensor<128x64xf32, #mma>
                %weights = math.exp2 %105 : tensor<128x64xf32, #mma>
                %106 = attn_gpu.read %shift#1 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                %107 = attn.broadcast %106 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                %108 = arith.addf %qk#1, %107 : tensor<128x64xf32, #mma>
                %109 = arith.mulf %weights, %108 : tensor<128x64xf32, #mma>
                %110 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %111 = attn_gpu.to_operand %109 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %p:2 = scf.if %partial -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                  %115 = attn.iota -> tensor<128xi32, #mma1>
                  %116 = arith.subi %arg14, %first_key : i32
                  %117 = attn.broadcast %116 : i32 -> tensor<128xi32, #mma1>
                  %118 = arith.addi %115, %117 : tensor<128xi32, #mma1>
                  %119 = attn_gpu.column_mask start(%118 : tensor<128xi32, #mma1>) stop(%live_keys : i32) -> tensor<128x64xi1, #mma>
                  %120 = attn_gpu.mask_operand %110 : tensor<128x64xf16, #operand> keep(%119 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  %121 = attn_gpu.mask_operand %111 : tensor<128x64xf16, #operand> keep(%119 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  scf.yield %120, %121 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                } else {
                  scf.yield %110, %111 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                }
                %112 = arith.addi %c0_i32, %c1_i32 : i32
                attn_gpu.release %shift#0 : tensor<1x64xf32, #vector>
                %113:6 = scf.for %arg19 = %112 to %arg11 step %c1_i32 iter_args(%arg20 = %87, %arg21 = %87, %p_26 = %p#0, %output_gradient_27 = %output_gradient, %p_28 = %p#1, %query_29 = %query) -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %matmul_started_30 = attn_gpu.wgmma ins(%p_26, %output_gradient_27 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg20 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %matmul_started_31 = attn_gpu.wgmma ins(%p_28, %query_29 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg21 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %query_32 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %qk_started_33 = attn_gpu.wgmma {transpose_rhs} ins(%key, %query_32 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                  %output_gradient_34 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %shift_35:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                  %115:2 = attn_gpu.wgmma_wait %matmul_started_30, %matmul_started_31 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                  attn_gpu.release %query_29 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %output_gradient_27 : tensor<64x64xf16, #swizzled1>
                  %dp_started_36 = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient_34 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %116 = attn_gpu.read %shift_35#2 : tensor<1x1xf32, #vector> -> f32
                  %qk_37 = attn_gpu.wgmma_wait %qk_started_33 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  %117 = arith.subi %arg11, %c1_i32 : i32
                  %118 = arith.subi %117, %arg19 : i32
                  %119 = arith.muli %118, %c64_i32_22 : i32
                  %first_key_38 = arith.addi %119, %arg12 : i32
                  %far_39 = arith.cmpf ogt, %116, %cst_23 : f32
                  %120 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                  %121 = scf.if %far_39 -> (tensor<128x64xf32, #mma>) {
                    %origin = attn.load {columns = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c1_i32, %arg18, %arg17, %first_key_38 : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                    %139 = arith.mulf %qk_37, %120 : tensor<128x64xf32, #mma>
                    %140 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %141 = arith.subf %139, %140 : tensor<128x64xf32, #mma>
                    %cst_46 = arith.constant 1.000000e+00 : f32
                    %142 = arith.divf %cst_46, %cst fastmath<afn> : f32
                    %143 = attn.broadcast %142 : f32 -> tensor<128x64xf32, #mma>
                    %144 = arith.mulf %141, %143 : tensor<128x64xf32, #mma>
                    scf.yield %144 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %qk_37 : tensor<128x64xf32, #mma>
                  }
                  %cst_40 = arith.constant 1.44269502 : f32
                  %122 = arith.mulf %cst, %cst_40 : f32
                  %123 = attn.broadcast %122 : f32 -> tensor<128x64xf32, #mma>
                  %124 = attn_gpu.read %shift_35#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                  %125 = attn.broadcast %124 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %126 = math.fma %121, %123, %125 : tensor<128x64xf32, #mma>
                  %weights_41 = math.exp2 %126 : tensor<128x64xf32, #mma>
                  %127 = attn_gpu.splice {columns = 16 : i64} %weights_41 : tensor<128x64xf32, #mma> right(%126 : tensor<128x64xf32, #mma>) -> tensor<128x64xf32, #mma>
                  %128 = attn_gpu.pin %127 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  attn_gpu.scheduling_barrier
                  %dp = attn_gpu.wgmma_wait %dp_started_36 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  %weights_42 = math.exp2 %128 : tensor<128x64xf32, #mma>
                  %129 = attn_gpu.splice {columns = 16 : i64} %128 : tensor<128x64xf32, #mma> right(%weights_42 : tensor<128x64xf32, #mma>) -> tensor<128x64xf32, #mma>
                  %130 = arith.subi %27, %first_key_38 : i32
                  %live_keys_43 = arith.minsi %130, %c64_i32_22 : i32
                  %131 = arith.cmpi slt, %live_keys_43, %c64_i32_22 : i32
                  %132 = arith.cmpi slt, %first_key_38, %arg13 : i32
                  %partial_44 = arith.ori %131, %132 : i1
                  %133 = attn_gpu.read %shift_35#1 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                  %134 = attn.broadcast %133 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %135 = arith.addf %dp, %134 : tensor<128x64xf32, #mma>
                  %136 = arith.mulf %129, %135 : tensor<128x64xf32, #mma>
                  %137 = attn_gpu.to_operand %129 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %138 = attn_gpu.to_operand %136 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %p_45:2 = scf.if %partial_44 -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                    %139 = attn.iota -> tensor<128xi32, #mma1>
                    %140 = arith.subi %arg14, %first_key_38 : i32
                    %141 = attn.broadcast %140 : i32 -> tensor<128xi32, #mma1>
                    %142 = arith.addi %139, %141 : tensor<128xi32, #mma1>
                    %143 = attn_gpu.column_mask start(%142 : tensor<128xi32, #mma1>) stop(%live_keys_43 : i32) -> tensor<128x64xi1, #mma>
                    %144 = attn_gpu.mask_operand %137 : tensor<128x64xf16, #operand> keep(%143 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    %145 = attn_gpu.mask_operand %138 : tensor<128x64xf16, #operand> keep(%143 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    scf.yield %144, %145 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  } else {
                    scf.yield %137, %138 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  }
                  attn_gpu.release %shift_35#0 : tensor<1x64xf32, #vector>
                  scf.yield %115#0, %115#1, %p_45#0, %output_gradient_34, %p_45#1, %query_32 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>
                }
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                %matmul_started = attn_gpu.wgmma ins(%113#2, %113#3 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%113#0 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %matmul_started_25 = attn_gpu.wgmma ins(%113#4, %113#5 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%113#1 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %114:2 = attn_gpu.wgmma_wait %matmul_started, %matmul_started_25 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                attn_gpu.release %113#5 : tensor<64x64xf16, #swizzled1>
                attn_gpu.release %113#3 : tensor<64x64xf16, #swizzled1>
                scf.yield %114#0, %114#1 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
              } else {
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                scf.yield %87, %87 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
              }
              %89 = arith.truncf %d_value#0 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %89 : tensor<128x64xf16, #mma> into(%arg8 : tensor<?x?x?x64xf16>) at(%arg18, %arg17, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg15 : i32)
              %90 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
              %d_key = arith.mulf %d_value#1, %90 : tensor<128x64xf32, #mma>
              %91 = arith.truncf %d_key : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %91 : tensor<128x64xf16, #mma> into(%arg9 : tensor<?x?x?x64xf16>) at(%arg18, %arg17, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg15 : i32)
            } else {
              %c0_i32 = arith.constant 0 : i32
              %87 = arith.cmpi slt, %c0_i32, %arg11 : i32
              %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              scf.if %87 {
                %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %shift:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                %88 = arith.addi %c0_i32, %c1_i32 : i32
                attn_gpu.release %shift#0 : tensor<1x64xf32, #vector>
                %89:2 = scf.for %arg19 = %88 to %arg11 step %c1_i32 iter_args(%output_gradient_22 = %output_gradient, %query_23 = %query) -> (tensor<64x64xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %query_24 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %output_gradient_25 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %shift_26:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                  attn_gpu.release %query_23 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %output_gradient_22 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.ping_pong {action = "pass"}
                  attn_gpu.release %shift_26#0 : tensor<1x64xf32, #vector>
                  scf.yield %output_gradient_25, %query_24 : tensor<64x64xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>
                }
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                attn_gpu.release %89#1 : tensor<64x64xf16, #swizzled1>
                attn_gpu.release %89#0 : tensor<64x64xf16, #swizzled1>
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
    %75 = arith.divui %36, %c2_i32 : i32
    %76 = arith.cmpi sge, %75, %27 : i32
    %c16_i32 = arith.constant 16 : i32
    %77 = arith.cmpi slt, %53, %c16_i32 : i32
    %78 = arith.andi %76, %77 : i1
    %79 = arith.select %78, %c1_i32, %74 : i32
    %80 = arith.maxsi %70, %79 : i32
    %81 = arith.minsi %80, %40 : i32
    %82 = arith.maxsi %81, %c1_i32 : i32
    %83 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 25600 : i64, stages = 2 : i64}, direct, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%54 : i32) outs(%68 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg8: tensor<?x?x?x64xf16>):
      %query_pipeline = attn_gpu.pipeline {barriers = 147456 : i64, offset = 0 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %output_gradient_pipeline = attn_gpu.pipeline {barriers = 147488 : i64, offset = 32768 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %key_pipeline = attn_gpu.pipeline {barriers = 147520 : i64, offset = 65536 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %value_pipeline = attn_gpu.pipeline {barriers = 147552 : i64, offset = 98304 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %store_buffer = attn_gpu.buffer {offset = 131072 : i64, stages = 1 : i64, tiles = [tensor<128x32xi32, #swizzled>]} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 147584 : i64, fields = 8 : i64} -> !attn_gpu.handle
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
                  %84 = arith.subi %arg11, %first_key : i32
                  %live_keys = arith.minsi %84, %c128_i32 : i32
                  %85 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg13, %arg12, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%85 : tensor<128x64xf16, #swizzled>)
                }
                attn.yield
              } describe {
              ^bb0(%arg9: i32):
                %84 = arith.subi %82, %c1_i32 : i32
                %85 = arith.addi %40, %84 : i32
                %86 = arith.divui %85, %82 : i32
                %87 = arith.muli %86, %82 : i32
                %88 = arith.subi %87, %40 : i32
                %89 = arith.muli %88, %71 : i32
                %90 = arith.addi %arg9, %89 : i32
                %91 = arith.muli %71, %82 : i32
                %92 = arith.divui %90, %91 : i32
                %93 = arith.muli %92, %82 : i32
                %94 = arith.subi %82, %88 : i32
                %95 = arith.addi %93, %94 : i32
                %96 = arith.subi %95, %82 : i32
                %c0_i32 = arith.constant 0 : i32
                %97 = arith.maxsi %96, %c0_i32 : i32
                %98 = arith.muli %97, %71 : i32
                %99 = arith.subi %arg9, %98 : i32
                %100 = arith.subi %95, %97 : i32
                %101 = arith.divui %99, %100 : i32
                %102 = arith.muli %101, %100 : i32
                %103 = arith.subi %99, %102 : i32
                %104 = arith.addi %97, %103 : i32
                %105 = arith.subi %72, %101 : i32
                %106 = arith.divui %104, %14 : i32
                %107 = arith.muli %106, %14 : i32
                %108 = arith.subi %104, %107 : i32
                %first_query = arith.muli %105, %c128_i32 : i32
                %109 = arith.subi %27, %first_query : i32
                %110 = arith.minsi %109, %c128_i32 : i32
                %111 = arith.maxsi %110, %c0_i32 : i32
                %112 = arith.subi %36, %27 : i32
                %113 = arith.addi %first_query, %112 : i32
                %114 = arith.addi %113, %111 : i32
                %115 = arith.subi %114, %c1_i32 : i32
                %116 = arith.addi %115, %c1_i32 : i32
                %117 = arith.minsi %116, %36 : i32
                %118 = arith.maxsi %117, %c0_i32 : i32
                %119 = arith.addi %118, %c127_i32 : i32
                %120 = arith.divui %119, %c128_i32 : i32
                attn.yield %120, %118, %113, %111, %first_query, %108, %106 : i32, i32, i32, i32, i32, i32, i32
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
                  %84 = arith.subi %arg11, %first_key : i32
                  %live_keys = arith.minsi %84, %c128_i32 : i32
                  %85 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg13, %arg12, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%85 : tensor<128x64xf16, #swizzled>)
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
                %84 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32) into(%84 : tensor<128x64xf16, #swizzled>)
                %85 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32) into(%85 : tensor<128x64xf16, #swizzled>)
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
          %store_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<16x64xf16, #swizzled2>} %arg8 : tensor<?x?x?x64xf16> -> !attn_gpu.handle
          attn_gpu.ping_pong {action = "start"}
          attn_gpu.grid_dependency
          %84 = attn_gpu.warp_id -> i32
          %c4_i32 = arith.constant 4 : i32
          %85 = arith.subi %84, %c4_i32 : i32
          %c4_i32_20 = arith.constant 4 : i32
          %86 = arith.divui %85, %c4_i32_20 : i32
          %c64_i32 = arith.constant 64 : i32
          %first_row = arith.muli %86, %c64_i32 : i32
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_21: i32, %arg10: i32, %arg11: i32, %arg12: i32, %arg13: i32, %first_query: i32, %arg15: i32, %arg16: i32):
            %has_rows = arith.cmpi slt, %first_row, %arg13 : i32
            scf.if %has_rows {
              %c0_i32 = arith.constant 0 : i32
              %shift = attn.load {rows = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c0_i32, %arg16, %arg15, %first_query : i32, i32, i32, i32) live(%arg13 : i32) -> tensor<128xf32, #mma1>
              %origin = attn.load {rows = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c1_i32, %arg16, %arg15, %first_query : i32, i32, i32, i32) live(%arg13 : i32) -> tensor<128xf32, #mma1>
              %minus_delta = attn.load {rows = array<i64: 3>} %51 : tensor<4x?x?x?xf32> at(%c2_i32, %arg16, %arg15, %first_query : i32, i32, i32, i32) live(%arg13 : i32) -> tensor<128xf32, #mma1>
              %cst_22 = arith.constant 0.000000e+00 : f32
              %87 = attn.broadcast %cst_22 : f32 -> tensor<128x64xf32, #mma>
              %88 = arith.cmpi slt, %c0_i32, %arg10 : i32
              %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %89 = scf.if %88 -> (tensor<128x64xf32, #mma>) {
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%query, %key : tensor<128x64xf16, #swizzled>, tensor<128x64xf16, #swizzled>) -> !attn_gpu.handle
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%output_gradient, %value : tensor<128x64xf16, #swizzled>, tensor<128x64xf16, #swizzled>) -> !attn_gpu.handle
                %92 = attn.broadcast %cst_22 : f32 -> tensor<128xf32, #mma1>
                %93 = arith.cmpf une, %origin, %92 : tensor<128xf32, #mma1>
                %far = attn.any %93 : tensor<128xi1, #mma1> -> i1
                %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x128xf32, #mma>, tensor<128x128xf32, #mma>
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                %first_key = arith.muli %c0_i32, %c128_i32 : i32
                %94 = arith.subi %arg11, %first_key : i32
                %live_keys = arith.minsi %94, %c128_i32 : i32
                %95 = arith.cmpi slt, %live_keys, %c128_i32 : i32
                %c-127_i32 = arith.constant -127 : i32
                %96 = arith.addi %arg12, %c-127_i32 : i32
                %97 = arith.cmpi sgt, %first_key, %96 : i32
                %partial = arith.ori %95, %97 : i1
                %98 = attn.iota -> tensor<128xi32, #mma1>
                %99 = attn.broadcast %cst : f32 -> tensor<128x128xf32, #mma>
                %100 = scf.if %far -> (tensor<128x128xf32, #mma>) {
                  %112 = arith.mulf %qk#0, %99 : tensor<128x128xf32, #mma>
                  %113 = attn.broadcast %origin : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                  %114 = arith.subf %112, %113 : tensor<128x128xf32, #mma>
                  %cst_24 = arith.constant 1.000000e+00 : f32
                  %115 = arith.divf %cst_24, %cst fastmath<afn> : f32
                  %116 = attn.broadcast %115 : f32 -> tensor<128x128xf32, #mma>
                  %117 = arith.mulf %114, %116 : tensor<128x128xf32, #mma>
                  scf.yield %117 : tensor<128x128xf32, #mma>
                } else {
                  scf.yield %qk#0 : tensor<128x128xf32, #mma>
                }
                %cst_23 = arith.constant 1.44269502 : f32
                %101 = arith.mulf %cst, %cst_23 : f32
                %102 = attn.broadcast %101 : f32 -> tensor<128x128xf32, #mma>
                %103 = attn.broadcast %shift : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                %104 = math.fma %100, %102, %103 : tensor<128x128xf32, #mma>
                %weights = math.exp2 %104 : tensor<128x128xf32, #mma>
                %105 = attn.broadcast %minus_delta : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                %106 = arith.addf %qk#1, %105 : tensor<128x128xf32, #mma>
                %107 = arith.mulf %weights, %106 : tensor<128x128xf32, #mma>
                %108 = attn_gpu.to_operand %107 : tensor<128x128xf32, #mma> -> tensor<128x128xf16, #operand1>
                %ds = scf.if %partial -> (tensor<128x128xf16, #operand1>) {
                  %112 = arith.subi %arg12, %first_key : i32
                  %113 = attn.broadcast %112 : i32 -> tensor<128xi32, #mma1>
                  %114 = arith.addi %98, %113 : tensor<128xi32, #mma1>
                  %115 = attn.broadcast %c1_i32 : i32 -> tensor<128xi32, #mma1>
                  %116 = arith.addi %114, %115 : tensor<128xi32, #mma1>
                  %117 = attn.broadcast %live_keys : i32 -> tensor<128xi32, #mma1>
                  %118 = arith.minsi %117, %116 : tensor<128xi32, #mma1>
                  %119 = attn_gpu.column_mask stop(%118 : tensor<128xi32, #mma1>) -> tensor<128x128xi1, #mma>
                  %120 = attn_gpu.mask_operand %108 : tensor<128x128xf16, #operand1> keep(%119 : tensor<128x128xi1, #mma>) -> tensor<128x128xf16, #operand1>
                  scf.yield %120 : tensor<128x128xf16, #operand1>
                } else {
                  scf.yield %108 : tensor<128x128xf16, #operand1>
                }
                %109 = arith.addi %c0_i32, %c1_i32 : i32
                %110:3 = scf.for %arg17 = %109 to %arg10 step %c1_i32 iter_args(%arg18 = %87, %ds_24 = %ds, %key_25 = %key) -> (tensor<128x64xf32, #mma>, tensor<128x128xf16, #operand1>, tensor<128x64xf16, #swizzled>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %matmul_started_26 = attn_gpu.wgmma ins(%ds_24, %key_25 : tensor<128x128xf16, #operand1>, tensor<128x64xf16, #swizzled>) plus(%arg18 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %key_27 = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  %qk_started_28 = attn_gpu.wgmma {transpose_rhs} ins(%query, %key_27 : tensor<128x64xf16, #swizzled>, tensor<128x64xf16, #swizzled>) -> !attn_gpu.handle
                  %value_29 = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  %112 = attn_gpu.wgmma_wait %matmul_started_26 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  attn_gpu.release %key_25 : tensor<128x64xf16, #swizzled>
                  %dp_started_30 = attn_gpu.wgmma {transpose_rhs} ins(%output_gradient, %value_29 : tensor<128x64xf16, #swizzled>, tensor<128x64xf16, #swizzled>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %113 = attn.broadcast %cst_22 : f32 -> tensor<128xf32, #mma1>
                  %114 = arith.cmpf une, %origin, %113 : tensor<128xf32, #mma1>
                  %far_31 = attn.any %114 : tensor<128xi1, #mma1> -> i1
                  %qk_32 = attn_gpu.wgmma_wait %qk_started_28 : !attn_gpu.handle -> tensor<128x128xf32, #mma>
                  %115 = attn.broadcast %cst : f32 -> tensor<128x128xf32, #mma>
                  %116 = scf.if %far_31 -> (tensor<128x128xf32, #mma>) {
                    %133 = arith.mulf %qk_32, %115 : tensor<128x128xf32, #mma>
                    %134 = attn.broadcast %origin : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                    %135 = arith.subf %133, %134 : tensor<128x128xf32, #mma>
                    %cst_41 = arith.constant 1.000000e+00 : f32
                    %136 = arith.divf %cst_41, %cst fastmath<afn> : f32
                    %137 = attn.broadcast %136 : f32 -> tensor<128x128xf32, #mma>
                    %138 = arith.mulf %135, %137 : tensor<128x128xf32, #mma>
                    scf.yield %138 : tensor<128x128xf32, #mma>
                  } else {
                    scf.yield %qk_32 : tensor<128x128xf32, #mma>
                  }
                  %cst_33 = arith.constant 1.44269502 : f32
                  %117 = arith.mulf %cst, %cst_33 : f32
                  %118 = attn.broadcast %117 : f32 -> tensor<128x128xf32, #mma>
                  %119 = attn.broadcast %shift : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                  %120 = math.fma %116, %118, %119 : tensor<128x128xf32, #mma>
                  %weights_34 = math.exp2 %120 : tensor<128x128xf32, #mma>
                  %121 = attn_gpu.splice {columns = 32 : i64} %weights_34 : tensor<128x128xf32, #mma> right(%120 : tensor<128x128xf32, #mma>) -> tensor<128x128xf32, #mma>
                  %122 = attn_gpu.pin %121 : tensor<128x128xf32, #mma> -> tensor<128x128xf32, #mma>
                  attn_gpu.scheduling_barrier
                  %dp = attn_gpu.wgmma_wait %dp_started_30 : !attn_gpu.handle -> tensor<128x128xf32, #mma>
                  attn_gpu.release %value_29 : tensor<128x64xf16, #swizzled>
                  %weights_35 = math.exp2 %122 : tensor<128x128xf32, #mma>
                  %123 = attn_gpu.splice {columns = 32 : i64} %122 : tensor<128x128xf32, #mma> right(%weights_35 : tensor<128x128xf32, #mma>) -> tensor<128x128xf32, #mma>
                  %first_key_36 = arith.muli %arg17, %c128_i32 : i32
                  %124 = arith.subi %arg11, %first_key_36 : i32
                  %live_keys_37 = arith.minsi %124, %c128_i32 : i32
                  %125 = arith.cmpi slt, %live_keys_37, %c128_i32 : i32
                  %c-127_i32_38 = arith.constant -127 : i32
                  %126 = arith.addi %arg12, %c-127_i32_38 : i32
                  %127 = arith.cmpi sgt, %first_key_36, %126 : i32
                  %partial_39 = arith.ori %125, %127 : i1
                  %128 = attn.iota -> tensor<128xi32, #mma1>
                  %129 = attn.broadcast %minus_delta : tensor<128xf32, #mma1> -> tensor<128x128xf32, #mma>
                  %130 = arith.addf %dp, %129 : tensor<128x128xf32, #mma>
                  %131 = arith.mulf %123, %130 : tensor<128x128xf32, #mma>
                  %132 = attn_gpu.to_operand %131 : tensor<128x128xf32, #mma> -> tensor<128x128xf16, #operand1>
                  %ds_40 = scf.if %partial_39 -> (tensor<128x128xf16, #operand1>) {
                    %133 = arith.subi %arg12, %first_key_36 : i32
                    %134 = attn.broadcast %133 : i32 -> tensor<128xi32, #mma1>
                    %135 = arith.addi %128, %134 : tensor<128xi32, #mma1>
                    %136 = attn.broadcast %c1_i32 : i32 -> tensor<128xi32, #mma1>
                    %137 = arith.addi %135, %136 : tensor<128xi32, #mma1>
                    %138 = attn.broadcast %live_keys_37 : i32 -> tensor<128xi32, #mma1>
                    %139 = arith.minsi %138, %137 : tensor<128xi32, #mma1>
                    %140 = attn_gpu.column_mask stop(%139 : tensor<128xi32, #mma1>) -> tensor<128x128xi1, #mma>
                    %141 = attn_gpu.mask_operand %132 : tensor<128x128xf16, #operand1> keep(%140 : tensor<128x128xi1, #mma>) -> tensor<128x128xf16, #operand1>
                    scf.yield %141 : tensor<128x128xf16, #operand1>
                  } else {
                    scf.yield %132 : tensor<128x128xf16, #operand1>
                  }
                  scf.yield %112, %ds_40, %key_27 : tensor<128x64xf32, #mma>, tensor<128x128xf16, #operand1>, tensor<128x64xf16, #swizzled>
                }
                attn_gpu.release %output_gradient : tensor<128x64xf16, #swizzled>
                attn_gpu.release %query : tensor<128x64xf16, #swizzled>
                %matmul_started = attn_gpu.wgmma ins(%110#1, %110#2 : tensor<128x128xf16, #operand1>, tensor<128x64xf16, #swizzled>) plus(%110#0 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %111 = attn_gpu.wgmma_wait %matmul_started : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                attn_gpu.release %110#2 : tensor<128x64xf16, #swizzled>
                scf.yield %111 : tensor<128x64xf32, #mma>
              } else {
                attn_gpu.release %output_gradient : tensor<128x64xf16, #swizzled>
                attn_gpu.release %query : tensor<128x64xf16, #swizzled>
                scf.yield %87 : tensor<128x64xf32, #mma>
              }
              %90 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
              %d_query = arith.mulf %89, %90 : tensor<128x64xf32, #mma>
              %91 = arith.truncf %d_query : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn_gpu.tma_store %91 : tensor<128x64xf16, #mma> map(%store_map : !attn_gpu.handle) at(%arg16, %arg15, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg13 : i32) through(%store_buffer : !attn_gpu.handle)
            } else {
              %c0_i32 = arith.constant 0 : i32
              %87 = arith.cmpi slt, %c0_i32, %arg10 : i32
              %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              scf.if %87 {
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                %88 = arith.addi %c0_i32, %c1_i32 : i32
                %89 = scf.for %arg17 = %88 to %arg10 step %c1_i32 iter_args(%key_22 = %key) -> (tensor<128x64xf16, #swizzled>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %key_23 = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  %value_24 = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.release %key_22 : tensor<128x64xf16, #swizzled>
                  attn_gpu.ping_pong {action = "pass"}
                  attn_gpu.release %value_24 : tensor<128x64xf16, #swizzled>
                  scf.yield %key_23 : tensor<128x64xf16, #swizzled>
                }
                attn_gpu.release %output_gradient : tensor<128x64xf16, #swizzled>
                attn_gpu.release %query : tensor<128x64xf16, #swizzled>
                attn_gpu.release %89 : tensor<128x64xf16, #swizzled>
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
    return %83, %66#1, %66#0 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>
  }
}
