#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 8>
#blocked1 = #attn_gpu.blocked<warps = 4, lanes_per_row = 8, run = 8>
#swizzled = #attn_gpu.swizzled<rows = 128>
#swizzled1 = #attn_gpu.swizzled<rows = 64>
#vector = #attn_gpu.vector<>
#swizzled2 = #attn_gpu.swizzled<rows = 16>
#mma = #attn_gpu.mma<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, columns = 64, k_run = 2>
#mma1 = #attn_gpu.mma<warps = 8, lanes_per_row = 4, rows = 128, warp_rows = 16>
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
      %90 = arith.divui %item, %42 : i32
      %91 = arith.muli %90, %42 : i32
      %92 = arith.subi %item, %91 : i32
      %93 = arith.divui %90, %14 : i32
      %94 = arith.muli %93, %14 : i32
      %95 = arith.subi %90, %94 : i32
      %96 = arith.muli %92, %c32_i32 : i32
      %97 = arith.subi %27, %96 : i32
      %98 = arith.minsi %97, %c32_i32 : i32
      %99 = attn.load {rows = array<i64: 2>} %max : tensor<?x?x?xf32> at(%93, %95, %96 : i32, i32, i32) live(%98 : i32) -> tensor<32xf32, #blocked>
      %100 = attn.load {rows = array<i64: 2>} %sum : tensor<?x?x?xf32> at(%93, %95, %96 : i32, i32, i32) live(%98 : i32) -> tensor<32xf32, #blocked>
      %101 = math.absf %99 : tensor<32xf32, #blocked>
      %cst_20 = arith.constant 4.096000e+03 : f32
      %102 = attn.broadcast %cst_20 : f32 -> tensor<32xf32, #blocked>
      %103 = arith.cmpf ogt, %101, %102 : tensor<32xf32, #blocked>
      %cst_21 = arith.constant 0xFF800000 : f32
      %104 = attn.broadcast %cst_21 : f32 -> tensor<32xf32, #blocked>
      %105 = arith.cmpf oeq, %99, %104 : tensor<32xf32, #blocked>
      %cst_22 = arith.constant 0.000000e+00 : f32
      %106 = attn.broadcast %cst_22 : f32 -> tensor<32xf32, #blocked>
      %107 = arith.select %105, %106, %99 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %108 = arith.select %103, %107, %106 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %109 = arith.subf %108, %99 : tensor<32xf32, #blocked>
      %cst_23 = arith.constant 1.44269502 : f32
      %110 = attn.broadcast %cst_23 : f32 -> tensor<32xf32, #blocked>
      %111 = arith.mulf %109, %110 : tensor<32xf32, #blocked>
      %112 = math.log2 %100 : tensor<32xf32, #blocked>
      %113 = arith.subf %111, %112 : tensor<32xf32, #blocked>
      %114 = arith.cmpf oeq, %100, %106 : tensor<32xf32, #blocked>
      %115 = arith.select %114, %104, %113 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %c0_i32_24 = arith.constant 0 : i32
      %116 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %output : tensor<?x?x?x64xf16> at(%93, %95, %96, %c0_i32_24 : i32, i32, i32, i32) live(%98 : i32) -> tensor<32x64xf16, #blocked1>
      %117 = arith.extf %116 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %118 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %d_output : tensor<?x?x?x64xf16> at(%93, %95, %96, %c0_i32_24 : i32, i32, i32, i32) live(%98 : i32) -> tensor<32x64xf16, #blocked1>
      %119 = arith.extf %118 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %120 = arith.mulf %117, %119 : tensor<32x64xf32, #blocked1>
      %121 = attn.reduce {kind = "add"} %120 : tensor<32x64xf32, #blocked1> -> tensor<32xf32, #blocked>
      %cst_25 = arith.constant -1.000000e+00 : f32
      %122 = attn.broadcast %cst_25 : f32 -> tensor<32xf32, #blocked>
      %123 = arith.mulf %121, %122 : tensor<32xf32, #blocked>
      %124 = arith.select %114, %106, %123 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      attn.store {rows = array<i64: 3>} %115 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c0_i32_24, %93, %95, %96 : i32, i32, i32, i32) live(%98 : i32)
      %c1_i32_26 = arith.constant 1 : i32
      attn.store {rows = array<i64: 3>} %108 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c1_i32_26, %93, %95, %96 : i32, i32, i32, i32) live(%98 : i32)
      attn.store {rows = array<i64: 3>} %124 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c2_i32, %93, %95, %96 : i32, i32, i32, i32) live(%98 : i32)
      %c16_i32 = arith.constant 16 : i32
      %125 = arith.remui %92, %c16_i32 : i32
      %126 = arith.cmpi slt, %125, %c1_i32_26 : i32
      scf.if %126 {
        %127 = attn.iota -> tensor<16xi32, #blocked>
        %128 = attn.broadcast %c32_i32 : i32 -> tensor<16xi32, #blocked>
        %129 = arith.muli %127, %128 : tensor<16xi32, #blocked>
        %130 = attn.iota -> tensor<1x96xi32, #blocked1>
        %131 = attn.broadcast %129 : tensor<16xi32, #blocked> -> tensor<16x96xi32, #blocked1>
        %132 = attn.broadcast %130 : tensor<1x96xi32, #blocked1> -> tensor<16x96xi32, #blocked1>
        %133 = arith.addi %131, %132 : tensor<16x96xi32, #blocked1>
        %134 = attn.broadcast %96 : i32 -> tensor<16x96xi32, #blocked1>
        %135 = arith.addi %133, %134 : tensor<16x96xi32, #blocked1>
        %136 = arith.subi %7, %c1_i32_26 : i32
        %137 = arith.minsi %93, %136 : i32
        %138 = arith.maxsi %137, %c0_i32_24 : i32
        %139 = arith.subi %20, %c1_i32_26 : i32
        %140 = arith.minsi %95, %139 : i32
        %141 = arith.maxsi %140, %c0_i32_24 : i32
        %142 = arith.subi %29, %c1_i32_26 : i32
        %143 = attn.broadcast %142 : i32 -> tensor<16x96xi32, #blocked1>
        %144 = arith.minsi %135, %143 : tensor<16x96xi32, #blocked1>
        %145 = attn.broadcast %c0_i32_24 : i32 -> tensor<16x96xi32, #blocked1>
        %146 = arith.maxsi %144, %145 : tensor<16x96xi32, #blocked1>
        %147 = attn.gather %max : tensor<?x?x?xf32> at(%138, %141, %146 : i32, i32, tensor<16x96xi32, #blocked1>) -> tensor<16x96xf32, #blocked1>
        %148 = math.absf %147 : tensor<16x96xf32, #blocked1>
        %149 = attn.broadcast %cst_20 : f32 -> tensor<16x96xf32, #blocked1>
        %150 = arith.cmpf ogt, %148, %149 : tensor<16x96xf32, #blocked1>
        %151 = attn.broadcast %cst_21 : f32 -> tensor<16x96xf32, #blocked1>
        %152 = arith.cmpf oeq, %147, %151 : tensor<16x96xf32, #blocked1>
        %153 = attn.broadcast %cst_22 : f32 -> tensor<16x96xf32, #blocked1>
        %154 = arith.select %152, %153, %147 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %155 = arith.select %150, %154, %153 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %156 = math.absf %155 : tensor<16x96xf32, #blocked1>
        %157 = attn.reduce {kind = "max"} %156 : tensor<16x96xf32, #blocked1> -> tensor<16xf32, #blocked>
        %158 = arith.subi %42, %92 : i32
        %159 = arith.minsi %158, %c16_i32 : i32
        %c3_i32 = arith.constant 3 : i32
        attn.store {rows = array<i64: 3>} %157 : tensor<16xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c3_i32, %93, %95, %92 : i32, i32, i32, i32) live(%159 : i32)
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
    %58 = arith.addi %57, %c128_i32 : i32
    %59 = arith.addi %58, %c128_i32 : i32
    %60 = arith.minsi %59, %36 : i32
    %c0_i32 = arith.constant 0 : i32
    %61 = arith.maxsi %60, %c0_i32 : i32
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
    %76 = arith.maxsi %75, %c1_i32 : i32
    %c4_i32 = arith.constant 4 : i32
    %77 = arith.divui %c4_i32, %76 : i32
    %78 = arith.maxsi %77, %c1_i32 : i32
    %79 = arith.subi %78, %c1_i32 : i32
    %80 = arith.addi %40, %79 : i32
    %81 = arith.divui %80, %78 : i32
    %82 = arith.maxsi %81, %c1_i32 : i32
    %83 = arith.subi %82, %c1_i32 : i32
    %84 = arith.addi %40, %83 : i32
    %85 = arith.divui %84, %82 : i32
    %86 = arith.index_cast %85 : i32 to index
    %87 = arith.index_cast %75 : i32 to index
    %88 = tensor.empty(%86, %87) : tensor<?x?x128xf16>
    %89:4 = scf.for %arg7 = %c0_i32 to %81 step %c1_i32 iter_args(%arg8 = %54, %arg9 = %54, %arg10 = %56, %arg11 = %88) -> (tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x128xf16>)  : i32 {
      %90 = arith.muli %arg7, %85 : i32
      %91 = arith.subi %40, %90 : i32
      %92 = arith.minsi %91, %85 : i32
      %93 = arith.maxsi %27, %c1_i32 : i32
      %c102400_i32 = arith.constant 102400 : i32
      %94 = arith.divui %c102400_i32, %93 : i32
      %95 = arith.maxsi %39, %c1_i32 : i32
      %96 = arith.subi %95, %c1_i32 : i32
      %c396_i32 = arith.constant 396 : i32
      %97 = arith.addi %96, %c396_i32 : i32
      %98 = arith.divui %97, %95 : i32
      %99 = arith.maxsi %94, %98 : i32
      %100 = arith.minsi %99, %92 : i32
      %101 = arith.maxsi %100, %c1_i32 : i32
      %102 = arith.muli %92, %39 : i32
      %103:3 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 25600 : i64, workers = 132 : i64}, direct, in_place, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%102 : i32) outs(%arg8, %arg9, %arg11 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x128xf16>) {
      ^bb0(%item: i32, %arg13: tensor<?x?x?x64xf16>, %arg14: tensor<?x?x?x64xf16>, %arg15: tensor<?x?x128xf16>):
        %key_pipeline = attn_gpu.pipeline {barriers = 182528 : i64, offset = 0 : i64, readers = 8 : i64, stages = 1 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
        %value_pipeline = attn_gpu.pipeline {barriers = 182544 : i64, offset = 16384 : i64, readers = 8 : i64, stages = 1 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
        %query_pipeline = attn_gpu.pipeline {barriers = 182560 : i64, offset = 32768 : i64, readers = 8 : i64, stages = 8 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
        %output_gradient_pipeline = attn_gpu.pipeline {barriers = 182688 : i64, offset = 98304 : i64, readers = 8 : i64, stages = 8 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
        %vector_pipeline = attn_gpu.pipeline {barriers = 182816 : i64, offset = 180224 : i64, readers = 8 : i64, stages = 4 : i64, tiles = [tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>], writers = 32 : i64} -> !attn_gpu.handle
        %store_buffer = attn_gpu.buffer {offset = 163840 : i64, stages = 1 : i64, tiles = [tensor<128x32xi32, #swizzled>]} -> !attn_gpu.handle
        %scheduler = attn_gpu.tile_scheduler {barriers = 182880 : i64, fields = 14 : i64} -> !attn_gpu.handle
        attn_gpu.barrier {init}
        attn_gpu.specialize {warps = 12 : i64} {
          attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64} {
            attn_gpu.specialize {warps = 4 : i64} {
              attn_gpu.role {label = "query", warps = 1 : i64} {
                %query_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 0 : i64} %q : tensor<?x?x?x64xf16> -> !attn_gpu.handle
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 4, 5, 6, 11, 12>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg17: i32, %arg18: i32, %arg19: i32, %arg20: i32, %arg21: i32):
                  %c64_i32 = arith.constant 64 : i32
                  scf.for %arg22 = %c0_i32 to %arg17 step %c1_i32  : i32 {
                    %115 = arith.muli %arg22, %c64_i32 : i32
                    %first_key = arith.addi %115, %arg19 : i32
                    %116 = arith.subi %arg18, %first_key : i32
                    %live_keys = arith.minsi %116, %c64_i32 : i32
                    %117 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg21, %arg20, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%117 : tensor<64x64xf16, #swizzled1>)
                  }
                  attn.yield
                } describe {
                ^bb0(%arg16: i32):
                  %115 = arith.subi %101, %c1_i32 : i32
                  %116 = arith.addi %92, %115 : i32
                  %117 = arith.divui %116, %101 : i32
                  %118 = arith.muli %117, %101 : i32
                  %119 = arith.subi %118, %92 : i32
                  %120 = arith.muli %119, %95 : i32
                  %121 = arith.addi %arg16, %120 : i32
                  %122 = arith.muli %95, %101 : i32
                  %123 = arith.divui %121, %122 : i32
                  %124 = arith.muli %123, %101 : i32
                  %125 = arith.subi %101, %119 : i32
                  %126 = arith.addi %124, %125 : i32
                  %127 = arith.subi %126, %101 : i32
                  %128 = arith.maxsi %127, %c0_i32 : i32
                  %129 = arith.muli %128, %95 : i32
                  %130 = arith.subi %arg16, %129 : i32
                  %131 = arith.subi %126, %128 : i32
                  %132 = arith.divui %130, %131 : i32
                  %133 = arith.muli %132, %131 : i32
                  %134 = arith.subi %130, %133 : i32
                  %135 = arith.addi %128, %134 : i32
                  %136 = arith.addi %135, %90 : i32
                  %137 = arith.divui %136, %14 : i32
                  %138 = arith.muli %137, %14 : i32
                  %139 = arith.subi %136, %138 : i32
                  %first_query = arith.muli %132, %c128_i32 : i32
                  %140 = arith.subi %36, %first_query : i32
                  %141 = arith.minsi %140, %c128_i32 : i32
                  %142 = arith.maxsi %141, %c0_i32 : i32
                  %143 = arith.subi %27, %36 : i32
                  %144 = arith.addi %first_query, %143 : i32
                  %145 = arith.addi %144, %142 : i32
                  %146 = arith.subi %145, %c1_i32 : i32
                  %147 = arith.maxsi %144, %c0_i32 : i32
                  %c63_i32 = arith.constant 63 : i32
                  %c64_i32 = arith.constant 64 : i32
                  %148 = arith.cmpi slt, %147, %27 : i32
                  %149 = arith.select %148, %147, %c0_i32 : i32
                  %150 = arith.divui %149, %c64_i32 : i32
                  %151 = arith.muli %150, %c64_i32 : i32
                  %152 = arith.select %148, %27, %c0_i32 : i32
                  %153 = arith.subi %152, %151 : i32
                  %154 = arith.addi %153, %c63_i32 : i32
                  %155 = arith.divui %154, %c64_i32 : i32
                  %156 = arith.divui %151, %c64_i32 : i32
                  %157 = arith.remui %151, %c128_i32 : i32
                  %158 = arith.divui %157, %c64_i32 : i32
                  %159 = arith.addi %152, %c127_i32 : i32
                  %160 = arith.divui %159, %c128_i32 : i32
                  %161 = arith.muli %160, %c128_i32 : i32
                  %162 = arith.addi %27, %c63_i32 : i32
                  %163 = arith.divui %162, %c64_i32 : i32
                  %164 = arith.muli %163, %c64_i32 : i32
                  %165 = arith.minsi %161, %164 : i32
                  %166 = arith.addi %165, %c63_i32 : i32
                  %167 = arith.divui %166, %c64_i32 : i32
                  %168 = arith.addi %158, %167 : i32
                  %169 = arith.addi %156, %155 : i32
                  %170 = arith.subi %168, %169 : i32
                  attn.yield %170, %158, %156, %155, %152, %151, %146, %144, %142, %first_query, %139, %137, %135 : i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32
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
                    %115 = arith.muli %arg22, %c64_i32 : i32
                    %first_key = arith.addi %115, %arg19 : i32
                    %116 = arith.subi %arg18, %first_key : i32
                    %live_keys = arith.minsi %116, %c64_i32 : i32
                    %117 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg21, %arg20, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%117 : tensor<64x64xf16, #swizzled1>)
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
                  %115 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg20, %arg19, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg17 : i32) into(%115 : tensor<128x64xf16, #swizzled>)
                  %116 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg20, %arg19, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg17 : i32) into(%116 : tensor<128x64xf16, #swizzled>)
                  attn.yield
                }
                attn.yield
              }
              attn_gpu.role {label = "shift minus_delta tile", warps = 1 : i64} {
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 4, 6, 11, 12>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg17: i32, %arg18: i32, %arg19: i32, %arg20: i32):
                  %c64_i32 = arith.constant 64 : i32
                  scf.for %arg21 = %c0_i32 to %arg17 step %c1_i32  : i32 {
                    %115 = arith.muli %arg21, %c64_i32 : i32
                    %first_key = arith.addi %115, %arg18 : i32
                    %116 = arith.divui %first_key, %c32_i32 : i32
                    %c3_i32 = arith.constant 3 : i32
                    %117:3 = attn_gpu.acquire %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                    attn_gpu.copy {asynchronous, columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c0_i32, %arg20, %arg19, %first_key : i32, i32, i32, i32) into(%117#0 : tensor<1x64xf32, #vector>)
                    attn_gpu.copy {asynchronous, columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c2_i32, %arg20, %arg19, %first_key : i32, i32, i32, i32) into(%117#1 : tensor<1x64xf32, #vector>)
                    attn_gpu.copy {asynchronous} %50 : tensor<4x?x?x?xf32> at(%c3_i32, %arg20, %arg19, %116 : i32, i32, i32, i32) into(%117#2 : tensor<1x1xf32, #vector>)
                    attn_gpu.commit {asynchronous} %117#0 : tensor<1x64xf32, #vector>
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
            %store_map = attn_gpu.tensor_map {columns = array<i64: 2>, rows = array<i64: 1>, tile = tensor<16x64xf16, #swizzled2>} %arg15 : tensor<?x?x128xf16> -> !attn_gpu.handle
            attn_gpu.ping_pong {action = "start"}
            attn_gpu.grid_dependency
            %115 = attn_gpu.warp_id -> i32
            %c4_i32_20 = arith.constant 4 : i32
            %116 = arith.subi %115, %c4_i32_20 : i32
            %c4_i32_21 = arith.constant 4 : i32
            %117 = arith.divui %116, %c4_i32_21 : i32
            %c64_i32 = arith.constant 64 : i32
            %first_row = arith.muli %117, %c64_i32 : i32
            attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13>} %scheduler : !attn_gpu.handle {
            ^bb0(%item_22: i32, %arg17: i32, %arg18: i32, %arg19: i32, %arg20: i32, %arg21: i32, %arg22: i32, %arg23: i32, %arg24: i32, %arg25: i32, %first_query: i32, %arg27: i32, %arg28: i32, %arg29: i32):
              %has_rows = arith.cmpi slt, %first_row, %arg25 : i32
              scf.if %has_rows {
                %c64_i32_23 = arith.constant 64 : i32
                %cst_24 = arith.constant 0.000000e+00 : f32
                %118 = attn.broadcast %cst_24 : f32 -> tensor<128x64xf32, #mma>
                %119 = arith.cmpi slt, %c0_i32, %arg20 : i32
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %d_value:2 = scf.if %119 -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>) {
                  %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%key, %query : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                  %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                  %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                  %123 = arith.muli %c0_i32, %c64_i32_23 : i32
                  %first_key = arith.addi %123, %arg22 : i32
                  %124 = arith.subi %arg21, %first_key : i32
                  %live_keys = arith.minsi %124, %c64_i32_23 : i32
                  %125 = arith.cmpi slt, %live_keys, %c64_i32_23 : i32
                  %126 = arith.cmpi slt, %first_key, %arg23 : i32
                  %partial = arith.ori %125, %126 : i1
                  %shift:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                  %127 = attn_gpu.read %shift#2 : tensor<1x1xf32, #vector> -> f32
                  %far = arith.cmpf ogt, %127, %cst_24 : f32
                  %128 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                  %129 = scf.if %far -> (tensor<128x64xf32, #mma>) {
                    %origin = attn.load {columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c1_i32, %arg28, %arg27, %first_key : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                    %160 = arith.mulf %qk#0, %128 : tensor<128x64xf32, #mma>
                    %161 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %162 = arith.subf %160, %161 : tensor<128x64xf32, #mma>
                    %cst_28 = arith.constant 1.000000e+00 : f32
                    %163 = arith.divf %cst_28, %cst fastmath<afn> : f32
                    %164 = attn.broadcast %163 : f32 -> tensor<128x64xf32, #mma>
                    %165 = arith.mulf %162, %164 : tensor<128x64xf32, #mma>
                    scf.yield %165 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %qk#0 : tensor<128x64xf32, #mma>
                  }
                  %cst_25 = arith.constant 1.44269502 : f32
                  %130 = arith.mulf %cst, %cst_25 : f32
                  %131 = attn.broadcast %130 : f32 -> tensor<128x64xf32, #mma>
                  %132 = attn_gpu.read %shift#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                  %133 = attn.broadcast %132 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %134 = math.fma %129, %131, %133 : tensor<128x64xf32, #mma>
                  %weights = math.exp2 %134 : tensor<128x64xf32, #mma>
                  %135 = attn_gpu.read %shift#1 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                  %136 = attn.broadcast %135 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %137 = arith.addf %qk#1, %136 : tensor<128x64xf32, #mma>
                  %138 = arith.mulf %weights, %137 : tensor<128x64xf32, #mma>
                  %139 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %140 = attn_gpu.to_operand %138 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %p:2 = scf.if %partial -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                    %160 = attn.iota -> tensor<128xi32, #mma1>
                    %161 = arith.subi %arg24, %first_key : i32
                    %162 = attn.broadcast %161 : i32 -> tensor<128xi32, #mma1>
                    %163 = arith.addi %160, %162 : tensor<128xi32, #mma1>
                    %164 = attn_gpu.column_mask start(%163 : tensor<128xi32, #mma1>) stop(%live_keys : i32) -> tensor<128x64xi1, #mma>
                    %165 = attn_gpu.mask_operand %139 : tensor<128x64xf16, #operand> keep(%164 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    %166 = attn_gpu.mask_operand %140 : tensor<128x64xf16, #operand> keep(%164 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    scf.yield %165, %166 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  } else {
                    scf.yield %139, %140 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  }
                  %141 = arith.addi %c0_i32, %c1_i32 : i32
                  attn_gpu.release %shift#0 : tensor<1x64xf32, #vector>
                  %142:7 = scf.for %arg30 = %141 to %arg20 step %c1_i32 iter_args(%arg31 = %118, %arg32 = %118, %arg33 = %c0_i32, %p_28 = %p#0, %output_gradient_29 = %output_gradient, %p_30 = %p#1, %query_31 = %query) -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, i32, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>)  : i32 {
                    %160 = arith.muli %arg33, %c64_i32_23 : i32
                    %first_key_32 = arith.addi %160, %arg22 : i32
                    attn_gpu.ping_pong {action = "wait"}
                    %matmul_started_33 = attn_gpu.wgmma ins(%p_28, %output_gradient_29 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg31 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                    %matmul_started_34 = attn_gpu.wgmma ins(%p_30, %query_31 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg32 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                    %query_35 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    %qk_started_36 = attn_gpu.wgmma {transpose_rhs} ins(%key, %query_35 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                    %161 = arith.divui %first_key_32, %c128_i32 : i32
                    %162 = arith.minsi %161, %64 : i32
                    %163 = arith.subi %162, %c1_i32 : i32
                    %164 = arith.maxsi %163, %c0_i32 : i32
                    %165 = arith.muli %162, %164 : i32
                    %166 = arith.divui %165, %c2_i32 : i32
                    %167 = arith.muli %166, %c128_i32 : i32
                    %168 = arith.muli %162, %61 : i32
                    %169 = arith.addi %168, %167 : i32
                    %170 = arith.subi %161, %162 : i32
                    %171 = arith.muli %170, %36 : i32
                    %172 = arith.addi %169, %171 : i32
                    %173 = arith.addi %172, %first_query : i32
                    %174 = arith.remui %first_key_32, %c128_i32 : i32
                    %175 = attn_gpu.from_operand %p_30 : tensor<128x64xf16, #operand> -> tensor<128x64xf16, #mma>
                    attn_gpu.tma_store %175 : tensor<128x64xf16, #mma> map(%store_map : !attn_gpu.handle) at(%arg29, %173, %174 : i32, i32, i32) live(%arg25 : i32) through(%store_buffer : !attn_gpu.handle)
                    %176:2 = attn_gpu.wgmma_wait %matmul_started_33, %matmul_started_34 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                    attn_gpu.release %query_31 : tensor<64x64xf16, #swizzled1>
                    attn_gpu.release %output_gradient_29 : tensor<64x64xf16, #swizzled1>
                    %output_gradient_37 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    %dp_started_38 = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient_37 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                    attn_gpu.ping_pong {action = "pass"}
                    %shift_39:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                    %qk_40:2 = attn_gpu.wgmma_wait %qk_started_36, %dp_started_38 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                    %177 = arith.muli %arg30, %c64_i32_23 : i32
                    %first_key_41 = arith.addi %177, %arg22 : i32
                    %178 = arith.subi %arg21, %first_key_41 : i32
                    %live_keys_42 = arith.minsi %178, %c64_i32_23 : i32
                    %179 = arith.cmpi slt, %live_keys_42, %c64_i32_23 : i32
                    %180 = arith.cmpi slt, %first_key_41, %arg23 : i32
                    %partial_43 = arith.ori %179, %180 : i1
                    %181 = attn_gpu.read %shift_39#2 : tensor<1x1xf32, #vector> -> f32
                    %far_44 = arith.cmpf ogt, %181, %cst_24 : f32
                    %182 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                    %183 = scf.if %far_44 -> (tensor<128x64xf32, #mma>) {
                      %origin = attn.load {columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c1_i32, %arg28, %arg27, %first_key_41 : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                      %195 = arith.mulf %qk_40#0, %182 : tensor<128x64xf32, #mma>
                      %196 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                      %197 = arith.subf %195, %196 : tensor<128x64xf32, #mma>
                      %cst_48 = arith.constant 1.000000e+00 : f32
                      %198 = arith.divf %cst_48, %cst fastmath<afn> : f32
                      %199 = attn.broadcast %198 : f32 -> tensor<128x64xf32, #mma>
                      %200 = arith.mulf %197, %199 : tensor<128x64xf32, #mma>
                      scf.yield %200 : tensor<128x64xf32, #mma>
                    } else {
                      scf.yield %qk_40#0 : tensor<128x64xf32, #mma>
                    }
                    %cst_45 = arith.constant 1.44269502 : f32
                    %184 = arith.mulf %cst, %cst_45 : f32
                    %185 = attn.broadcast %184 : f32 -> tensor<128x64xf32, #mma>
                    %186 = attn_gpu.read %shift_39#0 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                    %187 = attn.broadcast %186 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %188 = math.fma %183, %185, %187 : tensor<128x64xf32, #mma>
                    %weights_46 = math.exp2 %188 : tensor<128x64xf32, #mma>
                    %189 = attn_gpu.read %shift_39#1 : tensor<1x64xf32, #vector> -> tensor<1x64xf32, #mma>
                    %190 = attn.broadcast %189 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %191 = arith.addf %qk_40#1, %190 : tensor<128x64xf32, #mma>
                    %192 = arith.mulf %weights_46, %191 : tensor<128x64xf32, #mma>
                    %193 = attn_gpu.to_operand %weights_46 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                    %194 = attn_gpu.to_operand %192 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                    %p_47:2 = scf.if %partial_43 -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                      %195 = attn.iota -> tensor<128xi32, #mma1>
                      %196 = arith.subi %arg24, %first_key_41 : i32
                      %197 = attn.broadcast %196 : i32 -> tensor<128xi32, #mma1>
                      %198 = arith.addi %195, %197 : tensor<128xi32, #mma1>
                      %199 = attn_gpu.column_mask start(%198 : tensor<128xi32, #mma1>) stop(%live_keys_42 : i32) -> tensor<128x64xi1, #mma>
                      %200 = attn_gpu.mask_operand %193 : tensor<128x64xf16, #operand> keep(%199 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                      %201 = attn_gpu.mask_operand %194 : tensor<128x64xf16, #operand> keep(%199 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                      scf.yield %200, %201 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                    } else {
                      scf.yield %193, %194 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                    }
                    attn_gpu.release %shift_39#0 : tensor<1x64xf32, #vector>
                    scf.yield %176#0, %176#1, %arg30, %p_47#0, %output_gradient_37, %p_47#1, %query_35 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, i32, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>
                  }
                  attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                  attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                  %143 = arith.muli %142#2, %c64_i32_23 : i32
                  %first_key_26 = arith.addi %143, %arg22 : i32
                  %matmul_started = attn_gpu.wgmma ins(%142#3, %142#4 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%142#0 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %matmul_started_27 = attn_gpu.wgmma ins(%142#5, %142#6 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%142#1 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %144 = arith.divui %first_key_26, %c128_i32 : i32
                  %145 = arith.minsi %144, %64 : i32
                  %146 = arith.subi %145, %c1_i32 : i32
                  %147 = arith.maxsi %146, %c0_i32 : i32
                  %148 = arith.muli %145, %147 : i32
                  %149 = arith.divui %148, %c2_i32 : i32
                  %150 = arith.muli %149, %c128_i32 : i32
                  %151 = arith.muli %145, %61 : i32
                  %152 = arith.addi %151, %150 : i32
                  %153 = arith.subi %144, %145 : i32
                  %154 = arith.muli %153, %36 : i32
                  %155 = arith.addi %152, %154 : i32
                  %156 = arith.addi %155, %first_query : i32
                  %157 = arith.remui %first_key_26, %c128_i32 : i32
                  %158 = attn_gpu.from_operand %142#5 : tensor<128x64xf16, #operand> -> tensor<128x64xf16, #mma>
                  attn_gpu.tma_store %158 : tensor<128x64xf16, #mma> map(%store_map : !attn_gpu.handle) at(%arg29, %156, %157 : i32, i32, i32) live(%arg25 : i32) through(%store_buffer : !attn_gpu.handle)
                  %159:2 = attn_gpu.wgmma_wait %matmul_started, %matmul_started_27 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                  attn_gpu.release %142#6 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %142#4 : tensor<64x64xf16, #swizzled1>
                  scf.yield %159#0, %159#1 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                } else {
                  attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                  attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                  scf.yield %118, %118 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                }
                %120 = arith.truncf %d_value#0 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
                attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %120 : tensor<128x64xf16, #mma> into(%arg13 : tensor<?x?x?x64xf16>) at(%arg28, %arg27, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg25 : i32)
                %121 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                %d_key = arith.mulf %d_value#1, %121 : tensor<128x64xf32, #mma>
                %122 = arith.truncf %d_key : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
                attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %122 : tensor<128x64xf16, #mma> into(%arg14 : tensor<?x?x?x64xf16>) at(%arg28, %arg27, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg25 : i32)
                scf.for %arg30 = %c0_i32 to %arg17 step %c1_i32  : i32 {
                  %123 = arith.subi %arg19, %arg18 : i32
                  %124 = arith.addi %123, %arg30 : i32
                  %125 = arith.cmpi slt, %arg30, %arg18 : i32
                  %126 = arith.select %125, %c0_i32, %arg20 : i32
                  %127 = arith.addi %124, %126 : i32
                  %128 = arith.muli %127, %c64_i32_23 : i32
                  %129 = arith.divui %128, %c128_i32 : i32
                  %130 = arith.minsi %129, %64 : i32
                  %131 = arith.subi %130, %c1_i32 : i32
                  %132 = arith.maxsi %131, %c0_i32 : i32
                  %133 = arith.muli %130, %132 : i32
                  %134 = arith.divui %133, %c2_i32 : i32
                  %135 = arith.muli %134, %c128_i32 : i32
                  %136 = arith.muli %130, %61 : i32
                  %137 = arith.addi %136, %135 : i32
                  %138 = arith.subi %129, %130 : i32
                  %139 = arith.muli %138, %36 : i32
                  %140 = arith.addi %137, %139 : i32
                  %141 = arith.addi %140, %first_query : i32
                  %142 = arith.remui %128, %c128_i32 : i32
                  %143 = arith.truncf %118 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
                  attn_gpu.tma_store %143 : tensor<128x64xf16, #mma> map(%store_map : !attn_gpu.handle) at(%arg29, %141, %142 : i32, i32, i32) live(%arg25 : i32) through(%store_buffer : !attn_gpu.handle)
                }
              } else {
                %118 = arith.cmpi slt, %c0_i32, %arg20 : i32
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                scf.if %118 {
                  %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %shift:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                  %119 = arith.addi %c0_i32, %c1_i32 : i32
                  attn_gpu.release %shift#0 : tensor<1x64xf32, #vector>
                  %120:2 = scf.for %arg30 = %119 to %arg20 step %c1_i32 iter_args(%output_gradient_23 = %output_gradient, %query_24 = %query) -> (tensor<64x64xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>)  : i32 {
                    attn_gpu.ping_pong {action = "wait"}
                    %query_25 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    attn_gpu.release %query_24 : tensor<64x64xf16, #swizzled1>
                    attn_gpu.release %output_gradient_23 : tensor<64x64xf16, #swizzled1>
                    %output_gradient_26 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    attn_gpu.ping_pong {action = "pass"}
                    %shift_27:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x64xf32, #vector>, tensor<1x64xf32, #vector>, tensor<1x1xf32, #vector>
                    attn_gpu.release %shift_27#0 : tensor<1x64xf32, #vector>
                    scf.yield %output_gradient_26, %query_25 : tensor<64x64xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>
                  }
                  attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                  attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                  attn_gpu.release %120#1 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %120#0 : tensor<64x64xf16, #swizzled1>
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
      } -> tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x128xf16>
      %104 = arith.maxsi %36, %c1_i32 : i32
      %c204800_i32 = arith.constant 204800 : i32
      %105 = arith.divui %c204800_i32, %104 : i32
      %106 = arith.maxsi %52, %c1_i32 : i32
      %107 = arith.subi %106, %c1_i32 : i32
      %c48_i32 = arith.constant 48 : i32
      %108 = arith.addi %107, %c48_i32 : i32
      %109 = arith.divui %108, %106 : i32
      %110 = arith.maxsi %105, %109 : i32
      %111 = arith.minsi %110, %92 : i32
      %112 = arith.maxsi %111, %c1_i32 : i32
      %113 = arith.muli %92, %52 : i32
      %114 = attn_gpu.kernel {decomposition_config = {cache_kib = 51200 : i64}, direct, in_place, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%113 : i32) outs(%arg10 : tensor<?x?x?x64xf16>) {
      ^bb0(%item: i32, %arg13: tensor<?x?x?x64xf16>):
        %key_pipeline = attn_gpu.pipeline {barriers = 212992 : i64, offset = 0 : i64, readers = 8 : i64, stages = 8 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
        %ds_pipeline = attn_gpu.pipeline {barriers = 213120 : i64, offset = 65536 : i64, readers = 8 : i64, stages = 8 : i64, tiles = [tensor<64x128xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
        %store_buffer = attn_gpu.buffer {offset = 196608 : i64, stages = 1 : i64, tiles = [tensor<128x32xi32, #swizzled>]} -> !attn_gpu.handle
        %scheduler = attn_gpu.tile_scheduler {barriers = 213248 : i64, fields = 9 : i64} -> !attn_gpu.handle
        attn_gpu.barrier {init}
        attn_gpu.specialize {warps = 12 : i64} {
          attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64} {
            attn_gpu.specialize {warps = 4 : i64} {
              attn_gpu.role {label = "key", warps = 1 : i64} {
                %key_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 0 : i64} %k : tensor<?x?x?x64xf16> -> !attn_gpu.handle
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 5, 6>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg15: i32, %arg16: i32, %arg17: i32, %arg18: i32):
                  %c64_i32 = arith.constant 64 : i32
                  scf.for %arg19 = %c0_i32 to %arg15 step %c1_i32  : i32 {
                    %first_key = arith.muli %arg19, %c64_i32 : i32
                    %115 = arith.subi %arg16, %first_key : i32
                    %live_keys = arith.minsi %115, %c64_i32 : i32
                    %116 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                    attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg18, %arg17, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%116 : tensor<64x64xf16, #swizzled1>)
                  }
                  attn.yield
                } describe {
                ^bb0(%arg14: i32):
                  %115 = arith.subi %112, %c1_i32 : i32
                  %116 = arith.addi %92, %115 : i32
                  %117 = arith.divui %116, %112 : i32
                  %118 = arith.muli %117, %112 : i32
                  %119 = arith.subi %118, %92 : i32
                  %120 = arith.muli %119, %106 : i32
                  %121 = arith.addi %arg14, %120 : i32
                  %122 = arith.muli %106, %112 : i32
                  %123 = arith.divui %121, %122 : i32
                  %124 = arith.muli %123, %112 : i32
                  %125 = arith.subi %112, %119 : i32
                  %126 = arith.addi %124, %125 : i32
                  %127 = arith.subi %126, %112 : i32
                  %128 = arith.maxsi %127, %c0_i32 : i32
                  %129 = arith.muli %128, %106 : i32
                  %130 = arith.subi %arg14, %129 : i32
                  %131 = arith.subi %126, %128 : i32
                  %132 = arith.divui %130, %131 : i32
                  %133 = arith.muli %132, %131 : i32
                  %134 = arith.subi %130, %133 : i32
                  %135 = arith.addi %128, %134 : i32
                  %136 = arith.subi %107, %132 : i32
                  %137 = arith.addi %135, %90 : i32
                  %138 = arith.divui %137, %14 : i32
                  %139 = arith.muli %138, %14 : i32
                  %140 = arith.subi %137, %139 : i32
                  %first_query = arith.muli %136, %c128_i32 : i32
                  %141 = arith.subi %27, %first_query : i32
                  %142 = arith.minsi %141, %c128_i32 : i32
                  %143 = arith.maxsi %142, %c0_i32 : i32
                  %144 = arith.addi %first_query, %57 : i32
                  %145 = arith.addi %144, %143 : i32
                  %146 = arith.subi %145, %c1_i32 : i32
                  %147 = arith.addi %146, %c1_i32 : i32
                  %148 = arith.minsi %147, %36 : i32
                  %149 = arith.maxsi %148, %c0_i32 : i32
                  %c63_i32 = arith.constant 63 : i32
                  %150 = arith.addi %149, %c63_i32 : i32
                  %c64_i32 = arith.constant 64 : i32
                  %151 = arith.divui %150, %c64_i32 : i32
                  attn.yield %151, %149, %143, %first_query, %140, %138, %136, %135 : i32, i32, i32, i32, i32, i32, i32, i32
                }
                attn.yield
              }
              attn_gpu.role {label = "ds", warps = 1 : i64} {
                %ds_map = attn_gpu.tensor_map {columns = array<i64: 2>, rows = array<i64: 1>, tile = tensor<64x128xf16, #swizzled1>, warp = 1 : i64} %103#2 : tensor<?x?x128xf16> -> !attn_gpu.handle
                attn_gpu.grid_dependency
                attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 7, 8>} %scheduler : !attn_gpu.handle {
                ^bb0(%item_20: i32, %arg15: i32, %arg16: i32, %arg17: i32, %arg18: i32):
                  %c64_i32 = arith.constant 64 : i32
                  scf.for %arg19 = %c0_i32 to %arg15 step %c1_i32  : i32 {
                    %first_key = arith.muli %arg19, %c64_i32 : i32
                    %115 = arith.subi %arg16, %first_key : i32
                    %live_keys = arith.minsi %115, %c64_i32 : i32
                    %116 = arith.minsi %arg17, %64 : i32
                    %117 = arith.subi %116, %c1_i32 : i32
                    %118 = arith.maxsi %117, %c0_i32 : i32
                    %119 = arith.muli %116, %118 : i32
                    %120 = arith.divui %119, %c2_i32 : i32
                    %121 = arith.muli %120, %c128_i32 : i32
                    %122 = arith.muli %116, %61 : i32
                    %123 = arith.addi %122, %121 : i32
                    %124 = arith.subi %arg17, %116 : i32
                    %125 = arith.muli %124, %36 : i32
                    %126 = arith.addi %123, %125 : i32
                    %127 = arith.addi %126, %first_key : i32
                    %128 = attn_gpu.acquire %ds_pipeline : !attn_gpu.handle -> tensor<64x128xf16, #swizzled1>
                    attn_gpu.tma_load %ds_map : !attn_gpu.handle at(%arg18, %127, %c0_i32 : i32, i32, i32) live(%live_keys : i32) into(%128 : tensor<64x128xf16, #swizzled1>)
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
            %115 = attn_gpu.warp_id -> i32
            %c4_i32_20 = arith.constant 4 : i32
            %116 = arith.subi %115, %c4_i32_20 : i32
            %c4_i32_21 = arith.constant 4 : i32
            %117 = arith.divui %116, %c4_i32_21 : i32
            %c64_i32 = arith.constant 64 : i32
            %first_row = arith.muli %117, %c64_i32 : i32
            attn_gpu.for_each_tile {fields = array<i64: 0, 1, 3, 4, 5, 6>} %scheduler : !attn_gpu.handle {
            ^bb0(%item_22: i32, %arg15: i32, %arg16: i32, %first_query: i32, %arg18: i32, %arg19: i32):
              %has_rows = arith.cmpi slt, %first_row, %arg16 : i32
              scf.if %has_rows {
                %cst_23 = arith.constant 0.000000e+00 : f32
                %118 = attn.broadcast %cst_23 : f32 -> tensor<128x64xf32, #mma>
                %119 = scf.for %arg20 = %c0_i32 to %arg15 step %c1_i32 iter_args(%arg21 = %118) -> (tensor<128x64xf32, #mma>)  : i32 {
                  %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %ds = attn_gpu.wait %ds_pipeline : !attn_gpu.handle -> tensor<64x128xf16, #swizzled1>
                  %matmul_started = attn_gpu.wgmma {transpose_lhs} ins(%ds, %key : tensor<64x128xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>) plus(%arg21 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %122 = attn_gpu.wgmma_wait %matmul_started : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  attn_gpu.release %ds : tensor<64x128xf16, #swizzled1>
                  attn_gpu.release %key : tensor<64x64xf16, #swizzled1>
                  scf.yield %122 : tensor<128x64xf32, #mma>
                }
                %120 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                %d_query = arith.mulf %119, %120 : tensor<128x64xf32, #mma>
                %121 = arith.truncf %d_query : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
                attn_gpu.tma_store %121 : tensor<128x64xf16, #mma> map(%store_map : !attn_gpu.handle) at(%arg19, %arg18, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg16 : i32) through(%store_buffer : !attn_gpu.handle)
              } else {
                scf.for %arg20 = %c0_i32 to %arg15 step %c1_i32  : i32 {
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
      scf.yield %103#0, %103#1, %114, %103#2 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x128xf16>
    }
    return %89#2, %89#1, %89#0 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>
  }
}
