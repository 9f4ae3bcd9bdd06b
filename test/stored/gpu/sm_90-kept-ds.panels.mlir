#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 8>
#blocked1 = #attn_gpu.blocked<warps = 4, lanes_per_row = 8, run = 8>
#swizzled = #attn_gpu.swizzled<rows = 128>
#swizzled1 = #attn_gpu.swizzled<rows = 64>
#vector = #attn_gpu.vector<>
#mma = #attn_gpu.mma<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, columns = 64, k_run = 2>
#mma1 = #attn_gpu.mma<warps = 8, lanes_per_row = 4, rows = 128, warp_rows = 16>
#swizzled2 = #attn_gpu.swizzled<rows = 16>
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
    %c31_i32 = arith.constant 31 : i32
    %41 = arith.addi %27, %c31_i32 : i32
    %c32_i32 = arith.constant 32 : i32
    %42 = arith.divui %41, %c32_i32 : i32
    %c2_i32 = arith.constant 2 : i32
    %43 = arith.addi %42, %c2_i32 : i32
    %44 = arith.muli %43, %c32_i32 : i32
    %45 = arith.index_cast %1 : i32 to index
    %46 = arith.index_cast %14 : i32 to index
    %47 = arith.index_cast %44 : i32 to index
    %48 = tensor.empty(%45, %46, %47) : tensor<4x?x?x?xf32>
    %49 = arith.muli %40, %42 : i32
    %50 = attn_gpu.kernel {direct, stage = "allocated", target = "sm_90", warps = 4 : i64} count(%49 : i32) outs(%48 : tensor<4x?x?x?xf32>) {
    ^bb0(%item: i32, %arg8: tensor<4x?x?x?xf32>):
      attn_gpu.grid_dependency
      %93 = arith.divui %item, %42 : i32
      %94 = arith.muli %93, %42 : i32
      %95 = arith.subi %item, %94 : i32
      %96 = arith.divui %93, %14 : i32
      %97 = arith.muli %96, %14 : i32
      %98 = arith.subi %93, %97 : i32
      %99 = arith.muli %95, %c32_i32 : i32
      %100 = arith.subi %27, %99 : i32
      %101 = arith.minsi %100, %c32_i32 : i32
      %102 = attn.load {rows = array<i64: 2>} %max : tensor<?x?x?xf32> at(%96, %98, %99 : i32, i32, i32) live(%101 : i32) -> tensor<32xf32, #blocked>
      %103 = attn.load {rows = array<i64: 2>} %sum : tensor<?x?x?xf32> at(%96, %98, %99 : i32, i32, i32) live(%101 : i32) -> tensor<32xf32, #blocked>
      %104 = math.absf %102 : tensor<32xf32, #blocked>
      %cst_20 = arith.constant 4.096000e+03 : f32
      %105 = attn.broadcast %cst_20 : f32 -> tensor<32xf32, #blocked>
      %106 = arith.cmpf ogt, %104, %105 : tensor<32xf32, #blocked>
      %cst_21 = arith.constant 0xFF800000 : f32
      %107 = attn.broadcast %cst_21 : f32 -> tensor<32xf32, #blocked>
      %108 = arith.cmpf oeq, %102, %107 : tensor<32xf32, #blocked>
      %cst_22 = arith.constant 0.000000e+00 : f32
      %109 = attn.broadcast %cst_22 : f32 -> tensor<32xf32, #blocked>
      %110 = arith.select %108, %109, %102 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %111 = arith.select %106, %110, %109 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %112 = arith.subf %111, %102 : tensor<32xf32, #blocked>
      %cst_23 = arith.constant 1.44269502 : f32
      %113 = attn.broadcast %cst_23 : f32 -> tensor<32xf32, #blocked>
      %114 = arith.mulf %112, %113 : tensor<32xf32, #blocked>
      %115 = math.log2 %103 : tensor<32xf32, #blocked>
      %116 = arith.subf %114, %115 : tensor<32xf32, #blocked>
      %117 = arith.cmpf oeq, %103, %109 : tensor<32xf32, #blocked>
      %118 = arith.select %117, %107, %116 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %c0_i32_24 = arith.constant 0 : i32
      %119 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %output : tensor<?x?x?x64xf16> at(%96, %98, %99, %c0_i32_24 : i32, i32, i32, i32) live(%101 : i32) -> tensor<32x64xf16, #blocked1>
      %120 = arith.extf %119 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %121 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %d_output : tensor<?x?x?x64xf16> at(%96, %98, %99, %c0_i32_24 : i32, i32, i32, i32) live(%101 : i32) -> tensor<32x64xf16, #blocked1>
      %122 = arith.extf %121 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %123 = arith.mulf %120, %122 : tensor<32x64xf32, #blocked1>
      %124 = attn.reduce {kind = "add"} %123 : tensor<32x64xf32, #blocked1> -> tensor<32xf32, #blocked>
      %cst_25 = arith.constant -1.000000e+00 : f32
      %125 = attn.broadcast %cst_25 : f32 -> tensor<32xf32, #blocked>
      %126 = arith.mulf %124, %125 : tensor<32xf32, #blocked>
      %127 = arith.select %117, %109, %126 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      attn.store {rows = array<i64: 3>} %118 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c0_i32_24, %96, %98, %99 : i32, i32, i32, i32) live(%101 : i32)
      %c1_i32_26 = arith.constant 1 : i32
      attn.store {rows = array<i64: 3>} %111 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c1_i32_26, %96, %98, %99 : i32, i32, i32, i32) live(%101 : i32)
      attn.store {rows = array<i64: 3>} %127 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c2_i32, %96, %98, %99 : i32, i32, i32, i32) live(%101 : i32)
      %c16_i32 = arith.constant 16 : i32
      %128 = arith.remui %95, %c16_i32 : i32
      %129 = arith.cmpi slt, %128, %c1_i32_26 : i32
      scf.if %129 {
        %130 = attn.iota -> tensor<16xi32, #blocked>
        %131 = attn.broadcast %c32_i32 : i32 -> tensor<16xi32, #blocked>
        %132 = arith.muli %130, %131 : tensor<16xi32, #blocked>
        %133 = attn.iota -> tensor<1x96xi32, #blocked1>
        %134 = attn.broadcast %132 : tensor<16xi32, #blocked> -> tensor<16x96xi32, #blocked1>
        %135 = attn.broadcast %133 : tensor<1x96xi32, #blocked1> -> tensor<16x96xi32, #blocked1>
        %136 = arith.addi %134, %135 : tensor<16x96xi32, #blocked1>
        %137 = attn.broadcast %99 : i32 -> tensor<16x96xi32, #blocked1>
        %138 = arith.addi %136, %137 : tensor<16x96xi32, #blocked1>
        %139 = arith.subi %7, %c1_i32_26 : i32
        %140 = arith.minsi %96, %139 : i32
        %141 = arith.maxsi %140, %c0_i32_24 : i32
        %142 = arith.subi %20, %c1_i32_26 : i32
        %143 = arith.minsi %98, %142 : i32
        %144 = arith.maxsi %143, %c0_i32_24 : i32
        %145 = arith.subi %29, %c1_i32_26 : i32
        %146 = attn.broadcast %145 : i32 -> tensor<16x96xi32, #blocked1>
        %147 = arith.minsi %138, %146 : tensor<16x96xi32, #blocked1>
        %148 = attn.broadcast %c0_i32_24 : i32 -> tensor<16x96xi32, #blocked1>
        %149 = arith.maxsi %147, %148 : tensor<16x96xi32, #blocked1>
        %150 = attn.gather %max : tensor<?x?x?xf32> at(%141, %144, %149 : i32, i32, tensor<16x96xi32, #blocked1>) -> tensor<16x96xf32, #blocked1>
        %151 = math.absf %150 : tensor<16x96xf32, #blocked1>
        %152 = attn.broadcast %cst_20 : f32 -> tensor<16x96xf32, #blocked1>
        %153 = arith.cmpf ogt, %151, %152 : tensor<16x96xf32, #blocked1>
        %154 = attn.broadcast %cst_21 : f32 -> tensor<16x96xf32, #blocked1>
        %155 = arith.cmpf oeq, %150, %154 : tensor<16x96xf32, #blocked1>
        %156 = attn.broadcast %cst_22 : f32 -> tensor<16x96xf32, #blocked1>
        %157 = arith.select %155, %156, %150 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %158 = arith.select %153, %157, %156 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %159 = math.absf %158 : tensor<16x96xf32, #blocked1>
        %160 = attn.reduce {kind = "max"} %159 : tensor<16x96xf32, #blocked1> -> tensor<16xf32, #blocked>
        %161 = arith.subi %42, %95 : i32
        %162 = arith.minsi %161, %c16_i32 : i32
        %c3_i32 = arith.constant 3 : i32
        attn.store {rows = array<i64: 3>} %160 : tensor<16xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c3_i32, %96, %98, %95 : i32, i32, i32, i32) live(%162 : i32)
      } else {
      }
      attn.yield
    } -> tensor<4x?x?x?xf32>
    %51 = arith.addi %27, %c127_i32 : i32
    %52 = arith.divui %51, %c128_i32 : i32
    %53 = arith.index_cast %36 : i32 to index
    %54 = tensor.empty(%45, %46, %53) : tensor<?x?x?x64xf16>
    %55 = arith.index_cast %27 : i32 to index
    %56 = tensor.empty(%45, %46, %55) : tensor<?x?x?x64xf16>
    %57 = arith.subi %36, %27 : i32
    %c0_i32 = arith.constant 0 : i32
    %58 = arith.maxsi %57, %c0_i32 : i32
    %59 = arith.addi %58, %c128_i32 : i32
    %60 = arith.addi %59, %c128_i32 : i32
    %61 = arith.minsi %60, %36 : i32
    %62 = arith.subi %36, %61 : i32
    %63 = arith.addi %62, %c127_i32 : i32
    %64 = arith.divui %63, %c128_i32 : i32
    %65 = arith.minsi %52, %64 : i32
    %c1_i32 = arith.constant 1 : i32
    %66 = arith.subi %65, %c1_i32 : i32
    %67 = arith.maxsi %66, %c0_i32 : i32
    %68 = arith.muli %65, %67 : i32
    %69 = arith.divui %68, %c2_i32 : i32
    %70 = arith.muli %69, %c128_i32 : i32
    %71 = arith.muli %65, %61 : i32
    %72 = arith.addi %71, %70 : i32
    %73 = arith.subi %52, %65 : i32
    %74 = arith.muli %73, %36 : i32
    %75 = arith.addi %72, %74 : i32
    %76 = arith.maxsi %40, %c1_i32 : i32
    %77 = arith.maxsi %75, %c1_i32 : i32
    %c4_i32 = arith.constant 4 : i32
    %78 = arith.divui %c4_i32, %77 : i32
    %79 = arith.maxsi %78, %c1_i32 : i32
    %80 = arith.subi %79, %c1_i32 : i32
    %81 = arith.addi %76, %80 : i32
    %82 = arith.divui %81, %79 : i32
    %83 = arith.subi %82, %c1_i32 : i32
    %84 = arith.addi %76, %83 : i32
    %85 = arith.divui %84, %82 : i32
    %86 = arith.subi %85, %c1_i32 : i32
    %87 = arith.addi %40, %86 : i32
    %88 = arith.divui %87, %85 : i32
    %89 = arith.index_cast %85 : i32 to index
    %90 = arith.index_cast %75 : i32 to index
    %91 = tensor.empty(%89, %90) : tensor<?x?x128xf16>
    %92:4 = scf.for %arg7 = %c0_i32 to %88 step %c1_i32 iter_args(%arg8 = %54, %arg9 = %54, %arg10 = %56, %arg11 = %91) -> (tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x128xf16>)  : i32 {
      %93 = arith.muli %arg7, %85 : i32
      %94 = arith.subi %40, %93 : i32
      %95 = arith.minsi %94, %85 : i32
      %96 = arith.maxsi %27, %c1_i32 : i32
      %c102400_i32 = arith.constant 102400 : i32
      %97 = arith.divui %c102400_i32, %96 : i32
      %98 = arith.maxsi %39, %c1_i32 : i32
      %99 = arith.subi %98, %c1_i32 : i32
      %c396_i32 = arith.constant 396 : i32
      %100 = arith.addi %99, %c396_i32 : i32
      %101 = arith.divui %100, %98 : i32
      %102 = arith.maxsi %97, %101 : i32
      %103 = arith.minsi %102, %95 : i32
      %104 = arith.maxsi %103, %c1_i32 : i32
      %105 = arith.muli %95, %39 : i32
      %106:3 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 25600 : i64, workers = 132 : i64}, direct, in_place, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%105 : i32) outs(%arg8, %arg9, %arg11 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x128xf16>) {
      ^bb0(%item: i32, %arg13: tensor<?x?x?x64xf16>, %arg14: tensor<?x?x?x64xf16>, %arg15: tensor<?x?x128xf16>):
        %key_pipeline = attn_gpu.pipeline {barriers = 182528 : i64, offset = 0 : i64, readers = 8 : i64, stages = 1 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
        %value_pipeline = attn_gpu.pipeline {barriers = 182544 : i64, offset = 16384 : i64, readers = 8 : i64, stages = 1 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
        %query_pipeline = attn_gpu.pipeline {barriers = 182560 : i64, offset = 32768 : i64, readers = 8 : i64, stages = 8 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
        %output_gradient_pipeline = attn_gpu.pipeline {barriers = 182688 : i64, offset = 98304 : i64, readers = 8 : i64, stages = 8 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
        %store_pipeline = attn_gpu.pipeline {barriers = 182816 : i64, offset = 163840 : i64, readers = 1 : i64, stages = 1 : i64, tiles = [tensor<128x32xi32, #swizzled>], writers = 8 : i64} -> !attn_gpu.handle
        %vector_pipeline = attn_gpu.pipeline {barriers = 182832 : i64, offset = 180224 : i64, readers = 8 : i64, stages = 4 : i64, tiles = [tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>], writers = 32 : i64} -> !attn_gpu.handle
        %scheduler = attn_gpu.tile_scheduler {barriers = 182896 : i64, fields = 14 : i64} -> !attn_gpu.handle
        attn_gpu.barrier {init}
        attn_gpu.specialize {warps = 12 : i64} {
          attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64} {
            attn_gpu.specialize {warps = 4 : i64} {
              attn_gpu.role {label = "query shift minus_delta tile", warps = 1 : i64} {
                %query_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 0 : i64} %q : tensor<?x?x?x64xf16> -> !attn_gpu.handle
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 4, 5, 6, 11, 12>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg17: i32, %arg18: i32, %arg19: i32, %arg20: i32, %arg21: i32):
                  %c64_i32 = arith.constant 64 : i32
                  scf.for %arg22 = %c0_i32 to %arg17 step %c1_i32  : i32 {
                    %123 = arith.muli %arg22, %c64_i32 : i32
                    %first_key = arith.addi %123, %arg19 : i32
                    %124 = arith.subi %arg18, %first_key : i32
                    %live_keys = arith.minsi %124, %c64_i32 : i32
                    %125 = arith.divui %first_key, %c32_i32 : i32
                    %c3_i32 = arith.constant 3 : i32
                    %126:3 = attn_gpu.acquire %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                    attn_gpu.copy {asynchronous, columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c0_i32, %arg21, %arg20, %first_key : i32, i32, i32, i32) into(%126#0 : tensor<1x64xf32, #vector>)
                    attn_gpu.copy {asynchronous, columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c2_i32, %arg21, %arg20, %first_key : i32, i32, i32, i32) into(%126#1 : tensor<1x64xf32, #vector>)
                    attn_gpu.copy {asynchronous} %50 : tensor<4x?x?x?xf32> at(%c3_i32, %arg21, %arg20, %125 : i32, i32, i32, i32) into(%126#2 : tensor<1x1xf32, #vector>)
                    attn_gpu.commit {asynchronous} %126#0 : tensor<1x64xf32, #vector>
                    %127 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg21, %arg20, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%127 : tensor<64x64xf16, #swizzled1>)
                  }
                  attn.yield
                } describe {
                ^bb0(%arg16: i32):
                  %123 = arith.subi %104, %c1_i32 : i32
                  %124 = arith.addi %95, %123 : i32
                  %125 = arith.divui %124, %104 : i32
                  %126 = arith.muli %125, %104 : i32
                  %127 = arith.subi %126, %95 : i32
                  %128 = arith.muli %127, %98 : i32
                  %129 = arith.addi %arg16, %128 : i32
                  %130 = arith.muli %98, %104 : i32
                  %131 = arith.divui %129, %130 : i32
                  %132 = arith.muli %131, %104 : i32
                  %133 = arith.subi %104, %127 : i32
                  %134 = arith.addi %132, %133 : i32
                  %135 = arith.subi %134, %104 : i32
                  %136 = arith.maxsi %135, %c0_i32 : i32
                  %137 = arith.muli %136, %98 : i32
                  %138 = arith.subi %arg16, %137 : i32
                  %139 = arith.subi %134, %136 : i32
                  %140 = arith.divui %138, %139 : i32
                  %141 = arith.muli %140, %139 : i32
                  %142 = arith.subi %138, %141 : i32
                  %143 = arith.addi %136, %142 : i32
                  %144 = arith.addi %143, %93 : i32
                  %145 = arith.divui %144, %14 : i32
                  %146 = arith.muli %145, %14 : i32
                  %147 = arith.subi %144, %146 : i32
                  %first_query = arith.muli %140, %c128_i32 : i32
                  %148 = arith.subi %36, %first_query : i32
                  %149 = arith.minsi %148, %c128_i32 : i32
                  %150 = arith.maxsi %149, %c0_i32 : i32
                  %151 = arith.subi %27, %36 : i32
                  %152 = arith.maxsi %151, %c0_i32 : i32
                  %153 = arith.remui %152, %c128_i32 : i32
                  %154 = arith.addi %first_query, %151 : i32
                  %155 = arith.addi %154, %150 : i32
                  %156 = arith.subi %155, %c1_i32 : i32
                  %157 = arith.maxsi %154, %c0_i32 : i32
                  %c63_i32 = arith.constant 63 : i32
                  %c64_i32 = arith.constant 64 : i32
                  %158 = arith.cmpi slt, %157, %27 : i32
                  %159 = arith.subi %157, %153 : i32
                  %160 = arith.select %158, %159, %c0_i32 : i32
                  %161 = arith.divui %160, %c64_i32 : i32
                  %162 = arith.muli %161, %c64_i32 : i32
                  %163 = arith.addi %162, %153 : i32
                  %164 = arith.select %158, %27, %153 : i32
                  %165 = arith.subi %164, %163 : i32
                  %166 = arith.addi %165, %c63_i32 : i32
                  %167 = arith.divui %166, %c64_i32 : i32
                  %168 = arith.subi %163, %153 : i32
                  %169 = arith.subi %164, %153 : i32
                  %170 = arith.subi %27, %153 : i32
                  %171 = arith.divui %168, %c64_i32 : i32
                  %172 = arith.remui %168, %c128_i32 : i32
                  %173 = arith.divui %172, %c64_i32 : i32
                  %174 = arith.addi %169, %c127_i32 : i32
                  %175 = arith.divui %174, %c128_i32 : i32
                  %176 = arith.muli %175, %c128_i32 : i32
                  %177 = arith.addi %170, %c63_i32 : i32
                  %178 = arith.divui %177, %c64_i32 : i32
                  %179 = arith.muli %178, %c64_i32 : i32
                  %180 = arith.minsi %176, %179 : i32
                  %181 = arith.addi %180, %c63_i32 : i32
                  %182 = arith.divui %181, %c64_i32 : i32
                  %183 = arith.addi %173, %182 : i32
                  %184 = arith.addi %171, %167 : i32
                  %185 = arith.subi %183, %184 : i32
                  attn.yield %185, %173, %171, %167, %164, %163, %156, %154, %150, %first_query, %147, %145, %143 : i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32
                }
                attn.yield
              }
              attn_gpu.role {label = "output_gradient", warps = 1 : i64} {
                %output_gradient_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 1 : i64} %d_output : tensor<?x?x?x64xf16> -> !attn_gpu.handle
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 4, 5, 6, 11, 12>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg17: i32, %arg18: i32, %arg19: i32, %arg20: i32, %arg21: i32):
                  %c64_i32 = arith.constant 64 : i32
                  scf.for %arg22 = %c0_i32 to %arg17 step %c1_i32  : i32 {
                    %123 = arith.muli %arg22, %c64_i32 : i32
                    %first_key = arith.addi %123, %arg19 : i32
                    %124 = arith.subi %arg18, %first_key : i32
                    %live_keys = arith.minsi %124, %c64_i32 : i32
                    %125 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg21, %arg20, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%125 : tensor<64x64xf16, #swizzled1>)
                  }
                  attn.yield
                }
                attn.yield
              }
              attn_gpu.role {label = "key value", warps = 1 : i64} {
                %key_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 2 : i64} %k : tensor<?x?x?x64xf16> -> !attn_gpu.handle
                %value_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 2 : i64} %v : tensor<?x?x?x64xf16> -> !attn_gpu.handle
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 9, 10, 11, 12>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg17: i32, %first_query: i32, %arg19: i32, %arg20: i32):
                  %123 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg20, %arg19, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg17 : i32) into(%123 : tensor<128x64xf16, #swizzled>)
                  %124 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg20, %arg19, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg17 : i32) into(%124 : tensor<128x64xf16, #swizzled>)
                  attn.yield
                }
                attn.yield
              }
              attn_gpu.role {label = "stores", warps = 1 : i64} {
                %store_map = attn_gpu.tensor_map {columns = array<i64: 2>, rows = array<i64: 1>, tile = tensor<128x64xf16, #swizzled>} %arg15 : tensor<?x?x128xf16> -> !attn_gpu.handle
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 6, 9, 10, 13>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg17: i32, %arg18: i32, %arg19: i32, %arg20: i32, %arg21: i32, %arg22: i32, %first_query: i32, %arg24: i32):
                  %123 = arith.subi %27, %36 : i32
                  %124 = arith.maxsi %123, %c0_i32 : i32
                  %125 = arith.remui %124, %c128_i32 : i32
                  %c64_i32 = arith.constant 64 : i32
                  scf.for %arg25 = %c0_i32 to %arg20 step %c1_i32  : i32 {
                    %126 = arith.muli %arg25, %c64_i32 : i32
                    %first_key = arith.addi %126, %arg21 : i32
                    %127 = arith.subi %first_key, %125 : i32
                    %128 = arith.divui %127, %c64_i32 : i32
                    %129 = arith.muli %128, %c64_i32 : i32
                    %130 = arith.divui %129, %c128_i32 : i32
                    %131 = arith.minsi %130, %64 : i32
                    %132 = arith.subi %131, %c1_i32 : i32
                    %133 = arith.maxsi %132, %c0_i32 : i32
                    %134 = arith.muli %131, %133 : i32
                    %135 = arith.divui %134, %c2_i32 : i32
                    %136 = arith.muli %135, %c128_i32 : i32
                    %137 = arith.muli %131, %61 : i32
                    %138 = arith.addi %137, %136 : i32
                    %139 = arith.subi %130, %131 : i32
                    %140 = arith.muli %139, %36 : i32
                    %141 = arith.addi %138, %140 : i32
                    %142 = arith.addi %141, %first_query : i32
                    %143 = arith.remui %129, %c128_i32 : i32
                    %144 = attn_gpu.wait {proxy_fence} %store_pipeline : !attn_gpu.handle -> tensor<128x32xi32, #swizzled>
                    attn_gpu.store_panel %144 : tensor<128x32xi32, #swizzled> map(%store_map : !attn_gpu.handle) at(%arg24, %142, %143 : i32, i32, i32) live(%arg22 : i32)
                  }
                  scf.for %arg25 = %c0_i32 to %arg17 step %c1_i32  : i32 {
                    %126 = arith.subi %arg19, %arg18 : i32
                    %127 = arith.addi %126, %arg25 : i32
                    %128 = arith.cmpi slt, %arg25, %arg18 : i32
                    %129 = arith.select %128, %c0_i32, %arg20 : i32
                    %130 = arith.addi %127, %129 : i32
                    %131 = arith.muli %130, %c64_i32 : i32
                    %132 = arith.addi %131, %125 : i32
                    %133 = arith.subi %132, %125 : i32
                    %134 = arith.divui %133, %c64_i32 : i32
                    %135 = arith.muli %134, %c64_i32 : i32
                    %136 = arith.divui %135, %c128_i32 : i32
                    %137 = arith.minsi %136, %64 : i32
                    %138 = arith.subi %137, %c1_i32 : i32
                    %139 = arith.maxsi %138, %c0_i32 : i32
                    %140 = arith.muli %137, %139 : i32
                    %141 = arith.divui %140, %c2_i32 : i32
                    %142 = arith.muli %141, %c128_i32 : i32
                    %143 = arith.muli %137, %61 : i32
                    %144 = arith.addi %143, %142 : i32
                    %145 = arith.subi %136, %137 : i32
                    %146 = arith.muli %145, %36 : i32
                    %147 = arith.addi %144, %146 : i32
                    %148 = arith.addi %147, %first_query : i32
                    %149 = arith.remui %135, %c128_i32 : i32
                    %150 = attn_gpu.wait {proxy_fence} %store_pipeline : !attn_gpu.handle -> tensor<128x32xi32, #swizzled>
                    attn_gpu.store_panel %150 : tensor<128x32xi32, #swizzled> map(%store_map : !attn_gpu.handle) at(%arg24, %148, %149 : i32, i32, i32) live(%arg22 : i32)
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
            attn_gpu.for_each_tile {fields = array<i64: 0, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12>} %scheduler : !attn_gpu.handle {
            ^bb0(%item_20: i32, %arg17: i32, %arg18: i32, %arg19: i32, %arg20: i32, %arg21: i32, %arg22: i32, %arg23: i32, %first_query: i32, %arg25: i32, %arg26: i32):
              %c64_i32 = arith.constant 64 : i32
              %cst_21 = arith.constant 0.000000e+00 : f32
              %123 = attn.broadcast %cst_21 : f32 -> tensor<128x64xf32, #mma>
              %124 = arith.cmpi slt, %c0_i32, %arg18 : i32
              %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %d_value:2 = scf.if %124 -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>) {
                %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%key, %query : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                %128 = arith.muli %c0_i32, %c64_i32 : i32
                %first_key = arith.addi %128, %arg20 : i32
                %129 = arith.subi %arg19, %first_key : i32
                %live_keys = arith.minsi %129, %c64_i32 : i32
                %130 = arith.cmpi slt, %live_keys, %c64_i32 : i32
                %131 = arith.cmpi slt, %first_key, %arg21 : i32
                %partial = arith.ori %130, %131 : i1
                %shift:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                %132 = attn_gpu.read %shift#2 : tensor<1x1xf32, #vector> -> f32
                %far = arith.cmpf ogt, %132, %cst_21 : f32
                %133 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                %134 = scf.if %far -> (tensor<128x64xf32, #mma>) {
                  %origin = attn.load {columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c1_i32, %arg26, %arg25, %first_key : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                  %151 = arith.mulf %qk#0, %133 : tensor<128x64xf32, #mma>
                  %152 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %153 = arith.subf %151, %152 : tensor<128x64xf32, #mma>
                  %cst_24 = arith.constant 1.000000e+00 : f32
                  %154 = arith.divf %cst_24, %cst fastmath<afn> : f32
                  %155 = attn.broadcast %154 : f32 -> tensor<128x64xf32, #mma>
                  %156 = arith.mulf %153, %155 : tensor<128x64xf32, #mma>
                  scf.yield %156 : tensor<128x64xf32, #mma>
                } else {
                  scf.yield %qk#0 : tensor<128x64xf32, #mma>
                }
                %cst_22 = arith.constant 1.44269502 : f32
                %135 = arith.mulf %cst, %cst_22 : f32
                %136 = attn.broadcast %135 : f32 -> tensor<128x64xf32, #mma>
                %137 = attn_gpu.read %shift#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                %138 = attn.broadcast %137 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                %139 = math.fma %134, %136, %138 : tensor<128x64xf32, #mma>
                %weights = math.exp2 %139 : tensor<128x64xf32, #mma>
                %140 = attn_gpu.read %shift#1 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                %141 = attn.broadcast %140 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                %142 = arith.addf %qk#1, %141 : tensor<128x64xf32, #mma>
                %143 = arith.mulf %weights, %142 : tensor<128x64xf32, #mma>
                %144 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %145 = attn_gpu.to_operand %143 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %p:2 = scf.if %partial -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                  %151 = attn.iota -> tensor<128xi32, #mma1>
                  %152 = arith.subi %arg22, %first_key : i32
                  %153 = attn.broadcast %152 : i32 -> tensor<128xi32, #mma1>
                  %154 = arith.addi %151, %153 : tensor<128xi32, #mma1>
                  %155 = attn_gpu.column_mask start(%154 : tensor<128xi32, #mma1>) stop(%live_keys : i32) -> tensor<128x64xi1, #mma>
                  %156 = attn_gpu.mask_operand %144 : tensor<128x64xf16, #operand> keep(%155 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  %157 = attn_gpu.mask_operand %145 : tensor<128x64xf16, #operand> keep(%155 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  scf.yield %156, %157 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                } else {
                  scf.yield %144, %145 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                }
                %146 = attn_gpu.from_operand %p#1 : tensor<128x64xf16, #operand> -> tensor<128x64xf16, #mma>
                %147 = attn_gpu.acquire %store_pipeline : !attn_gpu.handle -> tensor<128x32xi32, #swizzled>
                attn_gpu.write_panel %146 : tensor<128x64xf16, #mma> into(%147 : tensor<128x32xi32, #swizzled>)
                %148 = arith.addi %c0_i32, %c1_i32 : i32
                attn_gpu.release %shift#0 : tensor<1x64xf32, #vector>
                %149:6 = scf.for %arg27 = %148 to %arg18 step %c1_i32 iter_args(%arg28 = %123, %arg29 = %123, %p_24 = %p#0, %output_gradient_25 = %output_gradient, %p_26 = %p#1, %query_27 = %query) -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %matmul_started_28 = attn_gpu.wgmma ins(%p_24, %output_gradient_25 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg28 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %matmul_started_29 = attn_gpu.wgmma ins(%p_26, %query_27 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg29 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %query_30 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %qk_started_31 = attn_gpu.wgmma {transpose_rhs} ins(%key, %query_30 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                  %151:2 = attn_gpu.wgmma_wait %matmul_started_28, %matmul_started_29 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                  attn_gpu.release %query_27 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %output_gradient_25 : tensor<64x64xf16, #swizzled1>
                  %output_gradient_32 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %dp_started_33 = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient_32 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %shift_34:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                  %qk_35:2 = attn_gpu.wgmma_wait %qk_started_31, %dp_started_33 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                  %152 = arith.muli %arg27, %c64_i32 : i32
                  %first_key_36 = arith.addi %152, %arg20 : i32
                  %153 = arith.subi %arg19, %first_key_36 : i32
                  %live_keys_37 = arith.minsi %153, %c64_i32 : i32
                  %154 = arith.cmpi slt, %live_keys_37, %c64_i32 : i32
                  %155 = arith.cmpi slt, %first_key_36, %arg21 : i32
                  %partial_38 = arith.ori %154, %155 : i1
                  %156 = attn_gpu.read %shift_34#2 : tensor<1x1xf32, #vector> -> f32
                  %far_39 = arith.cmpf ogt, %156, %cst_21 : f32
                  %157 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                  %158 = scf.if %far_39 -> (tensor<128x64xf32, #mma>) {
                    %origin = attn.load {columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c1_i32, %arg26, %arg25, %first_key_36 : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                    %172 = arith.mulf %qk_35#0, %157 : tensor<128x64xf32, #mma>
                    %173 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %174 = arith.subf %172, %173 : tensor<128x64xf32, #mma>
                    %cst_43 = arith.constant 1.000000e+00 : f32
                    %175 = arith.divf %cst_43, %cst fastmath<afn> : f32
                    %176 = attn.broadcast %175 : f32 -> tensor<128x64xf32, #mma>
                    %177 = arith.mulf %174, %176 : tensor<128x64xf32, #mma>
                    scf.yield %177 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %qk_35#0 : tensor<128x64xf32, #mma>
                  }
                  %cst_40 = arith.constant 1.44269502 : f32
                  %159 = arith.mulf %cst, %cst_40 : f32
                  %160 = attn.broadcast %159 : f32 -> tensor<128x64xf32, #mma>
                  %161 = attn_gpu.read %shift_34#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                  %162 = attn.broadcast %161 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %163 = math.fma %158, %160, %162 : tensor<128x64xf32, #mma>
                  %weights_41 = math.exp2 %163 : tensor<128x64xf32, #mma>
                  %164 = attn_gpu.read %shift_34#1 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                  %165 = attn.broadcast %164 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %166 = arith.addf %qk_35#1, %165 : tensor<128x64xf32, #mma>
                  %167 = arith.mulf %weights_41, %166 : tensor<128x64xf32, #mma>
                  %168 = attn_gpu.to_operand %weights_41 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %169 = attn_gpu.to_operand %167 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %p_42:2 = scf.if %partial_38 -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                    %172 = attn.iota -> tensor<128xi32, #mma1>
                    %173 = arith.subi %arg22, %first_key_36 : i32
                    %174 = attn.broadcast %173 : i32 -> tensor<128xi32, #mma1>
                    %175 = arith.addi %172, %174 : tensor<128xi32, #mma1>
                    %176 = attn_gpu.column_mask start(%175 : tensor<128xi32, #mma1>) stop(%live_keys_37 : i32) -> tensor<128x64xi1, #mma>
                    %177 = attn_gpu.mask_operand %168 : tensor<128x64xf16, #operand> keep(%176 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    %178 = attn_gpu.mask_operand %169 : tensor<128x64xf16, #operand> keep(%176 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    scf.yield %177, %178 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  } else {
                    scf.yield %168, %169 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  }
                  %170 = attn_gpu.from_operand %p_42#1 : tensor<128x64xf16, #operand> -> tensor<128x64xf16, #mma>
                  %171 = attn_gpu.acquire %store_pipeline : !attn_gpu.handle -> tensor<128x32xi32, #swizzled>
                  attn_gpu.write_panel %170 : tensor<128x64xf16, #mma> into(%171 : tensor<128x32xi32, #swizzled>)
                  attn_gpu.release %shift_34#0 : tensor<1x64xf32, #vector>
                  scf.yield %151#0, %151#1, %p_42#0, %output_gradient_32, %p_42#1, %query_30 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>
                }
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                %matmul_started = attn_gpu.wgmma ins(%149#2, %149#3 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%149#0 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %matmul_started_23 = attn_gpu.wgmma ins(%149#4, %149#5 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%149#1 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %150:2 = attn_gpu.wgmma_wait %matmul_started, %matmul_started_23 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                attn_gpu.release %149#5 : tensor<64x64xf16, #swizzled1>
                attn_gpu.release %149#3 : tensor<64x64xf16, #swizzled1>
                scf.yield %150#0, %150#1 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
              } else {
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                scf.yield %123, %123 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
              }
              %125 = arith.truncf %d_value#0 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %125 : tensor<128x64xf16, #mma> into(%arg13 : tensor<?x?x?x64xf16>) at(%arg26, %arg25, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg23 : i32)
              %126 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
              %d_key = arith.mulf %d_value#1, %126 : tensor<128x64xf32, #mma>
              %127 = arith.truncf %d_key : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %127 : tensor<128x64xf16, #mma> into(%arg14 : tensor<?x?x?x64xf16>) at(%arg26, %arg25, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg23 : i32)
              scf.for %arg27 = %c0_i32 to %arg17 step %c1_i32  : i32 {
                %128 = arith.truncf %123 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
                %129 = attn_gpu.acquire %store_pipeline : !attn_gpu.handle -> tensor<128x32xi32, #swizzled>
                attn_gpu.write_panel %128 : tensor<128x64xf16, #mma> into(%129 : tensor<128x32xi32, #swizzled>)
              }
              attn.yield
            }
            attn.yield
          }
          attn.yield
        }
        attn.yield
      } -> tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x128xf16>
      %107 = arith.maxsi %36, %c1_i32 : i32
      %c204800_i32 = arith.constant 204800 : i32
      %108 = arith.divui %c204800_i32, %107 : i32
      %109 = arith.maxsi %52, %c1_i32 : i32
      %110 = arith.subi %109, %c1_i32 : i32
      %c48_i32 = arith.constant 48 : i32
      %111 = arith.addi %110, %c48_i32 : i32
      %112 = arith.divui %111, %109 : i32
      %113 = arith.divui %36, %c2_i32 : i32
      %114 = arith.cmpi sge, %113, %27 : i32
      %c16_i32 = arith.constant 16 : i32
      %115 = arith.cmpi slt, %52, %c16_i32 : i32
      %116 = arith.andi %114, %115 : i1
      %117 = arith.select %116, %c1_i32, %112 : i32
      %118 = arith.maxsi %108, %117 : i32
      %119 = arith.minsi %118, %95 : i32
      %120 = arith.maxsi %119, %c1_i32 : i32
      %121 = arith.muli %95, %52 : i32
      %122 = attn_gpu.kernel {decomposition_config = {cache_kib = 51200 : i64}, direct, in_place, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%121 : i32) outs(%arg10 : tensor<?x?x?x64xf16>) {
      ^bb0(%item: i32, %arg13: tensor<?x?x?x64xf16>):
        %key_pipeline = attn_gpu.pipeline {barriers = 212992 : i64, offset = 0 : i64, readers = 8 : i64, stages = 8 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
        %ds_pipeline = attn_gpu.pipeline {barriers = 213120 : i64, offset = 65536 : i64, readers = 8 : i64, stages = 8 : i64, tiles = [tensor<64x128xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
        %store_buffer = attn_gpu.buffer {offset = 196608 : i64, stages = 1 : i64, tiles = [tensor<128x32xi32, #swizzled>]} -> !attn_gpu.handle
        %scheduler = attn_gpu.tile_scheduler {barriers = 213248 : i64, fields = 11 : i64} -> !attn_gpu.handle
        attn_gpu.barrier {init}
        attn_gpu.specialize {warps = 12 : i64} {
          attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64} {
            attn_gpu.specialize {warps = 4 : i64} {
              attn_gpu.role {label = "key", warps = 1 : i64} {
                %key_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 0 : i64} %k : tensor<?x?x?x64xf16> -> !attn_gpu.handle
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 7, 8>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg15: i32, %arg16: i32, %arg17: i32, %arg18: i32):
                  %c64_i32 = arith.constant 64 : i32
                  scf.for %arg19 = %c0_i32 to %arg15 step %c1_i32  : i32 {
                    %first_key = arith.muli %arg19, %c64_i32 : i32
                    %123 = arith.subi %arg16, %first_key : i32
                    %live_keys = arith.minsi %123, %c64_i32 : i32
                    %124 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg18, %arg17, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%124 : tensor<64x64xf16, #swizzled1>)
                  }
                  attn.yield
                } describe {
                ^bb0(%arg14: i32):
                  %123 = arith.subi %120, %c1_i32 : i32
                  %124 = arith.addi %95, %123 : i32
                  %125 = arith.divui %124, %120 : i32
                  %126 = arith.muli %125, %120 : i32
                  %127 = arith.subi %126, %95 : i32
                  %128 = arith.muli %127, %109 : i32
                  %129 = arith.addi %arg14, %128 : i32
                  %130 = arith.muli %109, %120 : i32
                  %131 = arith.divui %129, %130 : i32
                  %132 = arith.muli %131, %120 : i32
                  %133 = arith.subi %120, %127 : i32
                  %134 = arith.addi %132, %133 : i32
                  %135 = arith.subi %134, %120 : i32
                  %136 = arith.maxsi %135, %c0_i32 : i32
                  %137 = arith.muli %136, %109 : i32
                  %138 = arith.subi %arg14, %137 : i32
                  %139 = arith.subi %134, %136 : i32
                  %140 = arith.divui %138, %139 : i32
                  %141 = arith.muli %140, %139 : i32
                  %142 = arith.subi %138, %141 : i32
                  %143 = arith.addi %136, %142 : i32
                  %144 = arith.subi %110, %140 : i32
                  %145 = arith.addi %143, %93 : i32
                  %146 = arith.divui %145, %14 : i32
                  %147 = arith.muli %146, %14 : i32
                  %148 = arith.subi %145, %147 : i32
                  %first_query = arith.muli %144, %c128_i32 : i32
                  %149 = arith.subi %27, %36 : i32
                  %150 = arith.maxsi %149, %c0_i32 : i32
                  %151 = arith.remui %150, %c128_i32 : i32
                  %152 = arith.addi %first_query, %151 : i32
                  %153 = arith.subi %27, %152 : i32
                  %154 = arith.minsi %153, %c128_i32 : i32
                  %155 = arith.maxsi %154, %c0_i32 : i32
                  %156 = arith.cmpi slt, %144, %c1_i32 : i32
                  %157 = arith.select %156, %151, %c0_i32 : i32
                  %158 = arith.minsi %27, %157 : i32
                  %159 = arith.maxsi %158, %c0_i32 : i32
                  %160 = arith.cmpi sgt, %159, %c0_i32 : i32
                  %161 = arith.addi %152, %57 : i32
                  %162 = arith.addi %161, %155 : i32
                  %163 = arith.subi %162, %c1_i32 : i32
                  %164 = arith.addi %163, %c1_i32 : i32
                  %165 = arith.minsi %164, %36 : i32
                  %166 = arith.maxsi %165, %c0_i32 : i32
                  %c63_i32 = arith.constant 63 : i32
                  %167 = arith.addi %166, %c63_i32 : i32
                  %c64_i32 = arith.constant 64 : i32
                  %168 = arith.divui %167, %c64_i32 : i32
                  attn.yield %168, %166, %160, %159, %155, %152, %148, %146, %144, %143 : i32, i32, i1, i32, i32, i32, i32, i32, i32, i32
                }
                attn.yield
              }
              attn_gpu.role {label = "ds", warps = 1 : i64} {
                %ds_map = attn_gpu.tensor_map {columns = array<i64: 2>, rows = array<i64: 1>, tile = tensor<64x128xf16, #swizzled1>, warp = 1 : i64} %106#2 : tensor<?x?x128xf16> -> !attn_gpu.handle
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 9, 10>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg15: i32, %arg16: i32, %arg17: i32, %arg18: i32):
                  %c64_i32 = arith.constant 64 : i32
                  scf.for %arg19 = %c0_i32 to %arg15 step %c1_i32  : i32 {
                    %first_key = arith.muli %arg19, %c64_i32 : i32
                    %123 = arith.subi %arg16, %first_key : i32
                    %live_keys = arith.minsi %123, %c64_i32 : i32
                    %124 = arith.minsi %arg17, %64 : i32
                    %125 = arith.subi %124, %c1_i32 : i32
                    %126 = arith.maxsi %125, %c0_i32 : i32
                    %127 = arith.muli %124, %126 : i32
                    %128 = arith.divui %127, %c2_i32 : i32
                    %129 = arith.muli %128, %c128_i32 : i32
                    %130 = arith.muli %124, %61 : i32
                    %131 = arith.addi %130, %129 : i32
                    %132 = arith.subi %arg17, %124 : i32
                    %133 = arith.muli %132, %36 : i32
                    %134 = arith.addi %131, %133 : i32
                    %135 = arith.addi %134, %first_key : i32
                    %136 = attn_gpu.acquire %ds_pipeline : !attn_gpu.handle -> tensor<64x128xf16, #swizzled1>
                    attn_gpu.tma_load %ds_map : !attn_gpu.handle at(%arg18, %135, %c0_i32 : i32, i32, i32) live(%live_keys : i32) into(%136 : tensor<64x128xf16, #swizzled1>)
                  }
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
            %store_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<16x64xf16, #swizzled2>} %arg13 : tensor<?x?x?x64xf16> -> !attn_gpu.handle
            attn_gpu.grid_dependency
            %123 = attn_gpu.warp_id -> i32
            %c4_i32_20 = arith.constant 4 : i32
            %124 = arith.subi %123, %c4_i32_20 : i32
            %c4_i32_21 = arith.constant 4 : i32
            %125 = arith.divui %124, %c4_i32_21 : i32
            %c64_i32 = arith.constant 64 : i32
            %first_row = arith.muli %125, %c64_i32 : i32
            attn_gpu.for_each_tile {fields = array<i64: 0, 1, 3, 4, 5, 6, 7, 8>} %scheduler : !attn_gpu.handle {
            ^bb0(%item_22: i32, %arg15: i32, %arg16: i1, %arg17: i32, %arg18: i32, %arg19: i32, %arg20: i32, %arg21: i32):
              %126 = arith.maxsi %arg17, %arg18 : i32
              %has_rows = arith.cmpi slt, %first_row, %126 : i32
              scf.if %has_rows {
                scf.if %arg16 {
                  %cst_24 = arith.constant 0.000000e+00 : f32
                  %131 = attn.broadcast %cst_24 : f32 -> tensor<128x64xf32, #mma>
                  %132 = arith.truncf %131 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
                  attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %132 : tensor<128x64xf16, #mma> into(%arg13 : tensor<?x?x?x64xf16>) at(%arg21, %arg20, %c0_i32, %c0_i32 : i32, i32, i32, i32) live(%arg17 : i32)
                } else {
                }
                %cst_23 = arith.constant 0.000000e+00 : f32
                %127 = attn.broadcast %cst_23 : f32 -> tensor<128x64xf32, #mma>
                %128 = scf.for %arg22 = %c0_i32 to %arg15 step %c1_i32 iter_args(%arg23 = %127) -> (tensor<128x64xf32, #mma>)  : i32 {
                  %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %ds = attn_gpu.wait %ds_pipeline : !attn_gpu.handle -> tensor<64x128xf16, #swizzled1>
                  %matmul_started = attn_gpu.wgmma {transpose_lhs} ins(%ds, %key : tensor<64x128xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>) plus(%arg23 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %131 = attn_gpu.wgmma_wait %matmul_started : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  attn_gpu.release %ds : tensor<64x128xf16, #swizzled1>
                  attn_gpu.release %key : tensor<64x64xf16, #swizzled1>
                  scf.yield %131 : tensor<128x64xf32, #mma>
                }
                %129 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                %d_query = arith.mulf %128, %129 : tensor<128x64xf32, #mma>
                %130 = arith.truncf %d_query : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
                attn_gpu.tma_store %130 : tensor<128x64xf16, #mma> map(%store_map : !attn_gpu.handle) at(%arg21, %arg20, %arg19, %c0_i32 : i32, i32, i32, i32) live(%arg18 : i32) through(%store_buffer : !attn_gpu.handle)
              } else {
                scf.for %arg22 = %c0_i32 to %arg15 step %c1_i32  : i32 {
                  %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %ds = attn_gpu.wait %ds_pipeline : !attn_gpu.handle -> tensor<64x128xf16, #swizzled1>
                  attn_gpu.release %ds : tensor<64x128xf16, #swizzled1>
                  attn_gpu.release %key : tensor<64x64xf16, #swizzled1>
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
      scf.yield %106#0, %106#1, %122, %106#2 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x128xf16>
    }
    return %92#2, %92#1, %92#0 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>
  }
}
