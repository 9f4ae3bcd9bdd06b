#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 8>
#blocked1 = #attn_gpu.blocked<warps = 4, lanes_per_row = 8, run = 8>
#swizzled = #attn_gpu.swizzled<rows = 128>
#swizzled1 = #attn_gpu.swizzled<rows = 64>
#vector = #attn_gpu.vector<>
#addend = #attn_gpu.addend<rows = 64>
#mma = #attn_gpu.mma<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, columns = 64, k_run = 2>
#mma1 = #attn_gpu.mma<warps = 8, lanes_per_row = 4, rows = 128, warp_rows = 16>
#swizzled2 = #attn_gpu.swizzled<rows = 192>
#swizzled3 = #attn_gpu.swizzled<rows = 96>
#mma2 = #attn_gpu.mma<warps = 12, lanes_per_row = 4, rows = 192, warp_rows = 16>
#mma3 = #attn_gpu.mma<warps = 12, lanes_per_row = 4, run = 2, rows = 192, warp_rows = 16>
#operand1 = #attn_gpu.operand<warps = 12, lanes_per_row = 4, run = 2, rows = 192, warp_rows = 16, columns = 96, k_run = 2>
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
    %50 = tensor.empty(%46, %47, %48) : tensor<?x?x?x8xbf16>
    %51 = arith.muli %40, %43 : i32
    %52:3 = attn_gpu.kernel {direct, stage = "allocated", target = "sm_90", warps = 4 : i64} count(%51 : i32) outs(%49, %50, %50 : tensor<4x?x?x?xf32>, tensor<?x?x?x8xbf16>, tensor<?x?x?x8xbf16>) {
    ^bb0(%item: i32, %arg8: tensor<4x?x?x?xf32>, %arg9: tensor<?x?x?x8xbf16>, %arg10: tensor<?x?x?x8xbf16>):
      attn_gpu.grid_dependency
      %85 = arith.divui %item, %43 : i32
      %86 = arith.muli %85, %43 : i32
      %87 = arith.subi %item, %86 : i32
      %88 = arith.divui %85, %14 : i32
      %89 = arith.muli %88, %14 : i32
      %90 = arith.subi %85, %89 : i32
      %91 = arith.muli %87, %c32_i32 : i32
      %92 = arith.subi %27, %91 : i32
      %93 = arith.minsi %92, %c32_i32 : i32
      %94 = attn.load {rows = array<i64: 2>} %max : tensor<?x?x?xf32> at(%88, %90, %91 : i32, i32, i32) live(%93 : i32) -> tensor<32xf32, #blocked>
      %95 = attn.load {rows = array<i64: 2>} %sum : tensor<?x?x?xf32> at(%88, %90, %91 : i32, i32, i32) live(%93 : i32) -> tensor<32xf32, #blocked>
      %96 = math.absf %94 : tensor<32xf32, #blocked>
      %cst_20 = arith.constant 4.096000e+03 : f32
      %97 = attn.broadcast %cst_20 : f32 -> tensor<32xf32, #blocked>
      %98 = arith.cmpf ogt, %96, %97 : tensor<32xf32, #blocked>
      %cst_21 = arith.constant 0xFF800000 : f32
      %99 = attn.broadcast %cst_21 : f32 -> tensor<32xf32, #blocked>
      %100 = arith.cmpf oeq, %94, %99 : tensor<32xf32, #blocked>
      %cst_22 = arith.constant 0.000000e+00 : f32
      %101 = attn.broadcast %cst_22 : f32 -> tensor<32xf32, #blocked>
      %102 = arith.select %100, %101, %94 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %103 = arith.select %98, %102, %101 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %104 = arith.subf %103, %94 : tensor<32xf32, #blocked>
      %cst_23 = arith.constant 1.44269502 : f32
      %105 = attn.broadcast %cst_23 : f32 -> tensor<32xf32, #blocked>
      %106 = arith.mulf %104, %105 : tensor<32xf32, #blocked>
      %107 = math.log2 %95 fastmath<afn> : tensor<32xf32, #blocked>
      %108 = arith.subf %106, %107 : tensor<32xf32, #blocked>
      %109 = arith.cmpf oeq, %95, %101 : tensor<32xf32, #blocked>
      %110 = arith.select %109, %99, %108 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %c0_i32 = arith.constant 0 : i32
      %111 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %output : tensor<?x?x?x64xf16> at(%88, %90, %91, %c0_i32 : i32, i32, i32, i32) live(%93 : i32) -> tensor<32x64xf16, #blocked1>
      %112 = arith.extf %111 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %113 = attn.load {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %d_output : tensor<?x?x?x64xf16> at(%88, %90, %91, %c0_i32 : i32, i32, i32, i32) live(%93 : i32) -> tensor<32x64xf16, #blocked1>
      %114 = arith.extf %113 : tensor<32x64xf16, #blocked1> to tensor<32x64xf32, #blocked1>
      %115 = arith.mulf %112, %114 : tensor<32x64xf32, #blocked1>
      %116 = attn.reduce {kind = "add"} %115 : tensor<32x64xf32, #blocked1> -> tensor<32xf32, #blocked>
      %cst_24 = arith.constant -1.000000e+00 : f32
      %117 = attn.broadcast %cst_24 : f32 -> tensor<32xf32, #blocked>
      %118 = arith.mulf %116, %117 : tensor<32xf32, #blocked>
      %119 = arith.select %109, %101, %118 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      attn.store {rows = array<i64: 3>} %110 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c0_i32, %88, %90, %91 : i32, i32, i32, i32) live(%93 : i32)
      %c1_i32_25 = arith.constant 1 : i32
      attn.store {rows = array<i64: 3>} %103 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c1_i32_25, %88, %90, %91 : i32, i32, i32, i32) live(%93 : i32)
      attn.store {rows = array<i64: 3>} %119 : tensor<32xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c2_i32, %88, %90, %91 : i32, i32, i32, i32) live(%93 : i32)
      %120 = arith.cmpf oeq, %103, %101 : tensor<32xf32, #blocked>
      %121 = arith.mulf %cst, %cst_23 : f32
      %122 = attn.broadcast %121 : f32 -> tensor<32xf32, #blocked>
      %123 = arith.divf %110, %122 : tensor<32xf32, #blocked>
      %124 = arith.select %120, %123, %101 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %125 = arith.truncf %124 : tensor<32xf32, #blocked> to tensor<32xbf16, #blocked>
      %126 = arith.extf %125 : tensor<32xbf16, #blocked> to tensor<32xf32, #blocked>
      %127 = arith.cmpf oeq, %124, %126 : tensor<32xf32, #blocked>
      %128 = arith.subf %124, %126 : tensor<32xf32, #blocked>
      %129 = arith.select %127, %101, %128 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %130 = arith.truncf %129 : tensor<32xf32, #blocked> to tensor<32xbf16, #blocked>
      %131 = arith.extf %130 : tensor<32xbf16, #blocked> to tensor<32xf32, #blocked>
      %132 = arith.subf %129, %131 : tensor<32xf32, #blocked>
      %133 = attn.iota -> tensor<1x8xi32, #blocked1>
      %134 = attn.broadcast %c0_i32 : i32 -> tensor<1x8xi32, #blocked1>
      %135 = arith.cmpi eq, %133, %134 : tensor<1x8xi32, #blocked1>
      %136 = attn.broadcast %135 : tensor<1x8xi1, #blocked1> -> tensor<32x8xi1, #blocked1>
      %137 = attn.broadcast %126 : tensor<32xf32, #blocked> -> tensor<32x8xf32, #blocked1>
      %138 = attn.broadcast %cst_22 : f32 -> tensor<32x8xf32, #blocked1>
      %139 = arith.select %136, %137, %138 : tensor<32x8xi1, #blocked1>, tensor<32x8xf32, #blocked1>
      %140 = attn.broadcast %c1_i32_25 : i32 -> tensor<1x8xi32, #blocked1>
      %141 = arith.cmpi eq, %133, %140 : tensor<1x8xi32, #blocked1>
      %142 = attn.broadcast %141 : tensor<1x8xi1, #blocked1> -> tensor<32x8xi1, #blocked1>
      %143 = attn.broadcast %131 : tensor<32xf32, #blocked> -> tensor<32x8xf32, #blocked1>
      %144 = arith.select %142, %143, %139 : tensor<32x8xi1, #blocked1>, tensor<32x8xf32, #blocked1>
      %145 = attn.broadcast %c2_i32 : i32 -> tensor<1x8xi32, #blocked1>
      %146 = arith.cmpi eq, %133, %145 : tensor<1x8xi32, #blocked1>
      %147 = attn.broadcast %146 : tensor<1x8xi1, #blocked1> -> tensor<32x8xi1, #blocked1>
      %148 = attn.broadcast %132 : tensor<32xf32, #blocked> -> tensor<32x8xf32, #blocked1>
      %149 = arith.select %147, %148, %144 : tensor<32x8xi1, #blocked1>, tensor<32x8xf32, #blocked1>
      %150 = arith.truncf %149 : tensor<32x8xf32, #blocked1> to tensor<32x8xbf16, #blocked1>
      attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %150 : tensor<32x8xbf16, #blocked1> into(%arg9 : tensor<?x?x?x8xbf16>) at(%88, %90, %91, %c0_i32 : i32, i32, i32, i32) live(%93 : i32)
      %151 = arith.truncf %119 : tensor<32xf32, #blocked> to tensor<32xbf16, #blocked>
      %152 = arith.extf %151 : tensor<32xbf16, #blocked> to tensor<32xf32, #blocked>
      %153 = arith.cmpf oeq, %119, %152 : tensor<32xf32, #blocked>
      %154 = arith.subf %119, %152 : tensor<32xf32, #blocked>
      %155 = arith.select %153, %101, %154 : tensor<32xi1, #blocked>, tensor<32xf32, #blocked>
      %156 = arith.truncf %155 : tensor<32xf32, #blocked> to tensor<32xbf16, #blocked>
      %157 = arith.extf %156 : tensor<32xbf16, #blocked> to tensor<32xf32, #blocked>
      %158 = arith.subf %155, %157 : tensor<32xf32, #blocked>
      %159 = attn.broadcast %152 : tensor<32xf32, #blocked> -> tensor<32x8xf32, #blocked1>
      %160 = arith.select %136, %159, %138 : tensor<32x8xi1, #blocked1>, tensor<32x8xf32, #blocked1>
      %161 = attn.broadcast %157 : tensor<32xf32, #blocked> -> tensor<32x8xf32, #blocked1>
      %162 = arith.select %142, %161, %160 : tensor<32x8xi1, #blocked1>, tensor<32x8xf32, #blocked1>
      %163 = attn.broadcast %158 : tensor<32xf32, #blocked> -> tensor<32x8xf32, #blocked1>
      %164 = arith.select %147, %163, %162 : tensor<32x8xi1, #blocked1>, tensor<32x8xf32, #blocked1>
      %165 = arith.truncf %164 : tensor<32x8xf32, #blocked1> to tensor<32x8xbf16, #blocked1>
      attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %165 : tensor<32x8xbf16, #blocked1> into(%arg10 : tensor<?x?x?x8xbf16>) at(%88, %90, %91, %c0_i32 : i32, i32, i32, i32) live(%93 : i32)
      %c16_i32_26 = arith.constant 16 : i32
      %166 = arith.remui %87, %c16_i32_26 : i32
      %167 = arith.cmpi slt, %166, %c1_i32_25 : i32
      scf.if %167 {
        %168 = attn.iota -> tensor<16xi32, #blocked>
        %169 = attn.broadcast %c32_i32 : i32 -> tensor<16xi32, #blocked>
        %170 = arith.muli %168, %169 : tensor<16xi32, #blocked>
        %171 = attn.iota -> tensor<1x96xi32, #blocked1>
        %172 = attn.broadcast %170 : tensor<16xi32, #blocked> -> tensor<16x96xi32, #blocked1>
        %173 = attn.broadcast %171 : tensor<1x96xi32, #blocked1> -> tensor<16x96xi32, #blocked1>
        %174 = arith.addi %172, %173 : tensor<16x96xi32, #blocked1>
        %175 = attn.broadcast %91 : i32 -> tensor<16x96xi32, #blocked1>
        %176 = arith.addi %174, %175 : tensor<16x96xi32, #blocked1>
        %177 = arith.subi %7, %c1_i32_25 : i32
        %178 = arith.minsi %88, %177 : i32
        %179 = arith.maxsi %178, %c0_i32 : i32
        %180 = arith.subi %20, %c1_i32_25 : i32
        %181 = arith.minsi %90, %180 : i32
        %182 = arith.maxsi %181, %c0_i32 : i32
        %183 = arith.subi %29, %c1_i32_25 : i32
        %184 = attn.broadcast %183 : i32 -> tensor<16x96xi32, #blocked1>
        %185 = arith.minsi %176, %184 : tensor<16x96xi32, #blocked1>
        %186 = attn.broadcast %c0_i32 : i32 -> tensor<16x96xi32, #blocked1>
        %187 = arith.maxsi %185, %186 : tensor<16x96xi32, #blocked1>
        %188 = attn.gather %max : tensor<?x?x?xf32> at(%179, %182, %187 : i32, i32, tensor<16x96xi32, #blocked1>) -> tensor<16x96xf32, #blocked1>
        %189 = math.absf %188 : tensor<16x96xf32, #blocked1>
        %190 = attn.broadcast %cst_20 : f32 -> tensor<16x96xf32, #blocked1>
        %191 = arith.cmpf ogt, %189, %190 : tensor<16x96xf32, #blocked1>
        %192 = attn.broadcast %cst_21 : f32 -> tensor<16x96xf32, #blocked1>
        %193 = arith.cmpf oeq, %188, %192 : tensor<16x96xf32, #blocked1>
        %194 = attn.broadcast %cst_22 : f32 -> tensor<16x96xf32, #blocked1>
        %195 = arith.select %193, %194, %188 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %196 = arith.select %191, %195, %194 : tensor<16x96xi1, #blocked1>, tensor<16x96xf32, #blocked1>
        %197 = math.absf %196 : tensor<16x96xf32, #blocked1>
        %198 = attn.reduce {kind = "max"} %197 : tensor<16x96xf32, #blocked1> -> tensor<16xf32, #blocked>
        %199 = arith.subi %43, %87 : i32
        %200 = arith.minsi %199, %c16_i32_26 : i32
        %c3_i32 = arith.constant 3 : i32
        attn.store {rows = array<i64: 3>} %198 : tensor<16xf32, #blocked> into(%arg8 : tensor<4x?x?x?xf32>) at(%c3_i32, %88, %90, %87 : i32, i32, i32, i32) live(%200 : i32)
      } else {
      }
      attn.yield
    } -> tensor<4x?x?x?xf32>, tensor<?x?x?x8xbf16>, tensor<?x?x?x8xbf16>
    %c191_i32 = arith.constant 191 : i32
    %53 = arith.addi %27, %c191_i32 : i32
    %c192_i32 = arith.constant 192 : i32
    %54 = arith.divui %53, %c192_i32 : i32
    %55 = arith.muli %40, %54 : i32
    %56 = arith.index_cast %36 : i32 to index
    %57 = tensor.empty(%46, %47, %56) : tensor<?x?x?x64xf16>
    %c1_i32 = arith.constant 1 : i32
    %58 = arith.maxsi %27, %c1_i32 : i32
    %c102400_i32 = arith.constant 102400 : i32
    %59 = arith.divui %c102400_i32, %58 : i32
    %60 = arith.maxsi %39, %c1_i32 : i32
    %61 = arith.subi %60, %c1_i32 : i32
    %c48_i32 = arith.constant 48 : i32
    %62 = arith.addi %61, %c48_i32 : i32
    %63 = arith.divui %62, %60 : i32
    %64 = arith.maxsi %59, %63 : i32
    %65 = arith.minsi %64, %40 : i32
    %66 = arith.maxsi %65, %c1_i32 : i32
    %67:2 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 25600 : i64, stages = 2 : i64}, direct, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%41 : i32) outs(%57, %57 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg8: tensor<?x?x?x64xf16>, %arg9: tensor<?x?x?x64xf16>):
      %key_pipeline = attn_gpu.pipeline {barriers = 106752 : i64, offset = 0 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %value_pipeline = attn_gpu.pipeline {barriers = 106784 : i64, offset = 32768 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %query_pipeline = attn_gpu.pipeline {barriers = 106816 : i64, offset = 65536 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %output_gradient_pipeline = attn_gpu.pipeline {barriers = 106848 : i64, offset = 81920 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %vector_pipeline = attn_gpu.pipeline {barriers = 106880 : i64, offset = 98304 : i64, readers = 8 : i64, stages = 4 : i64, tiles = [tensor<1x1xf32, #vector>, tensor<64x8xbf16, #addend>, tensor<64x8xbf16, #addend>], writers = 32 : i64} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 106944 : i64, fields = 9 : i64} -> !attn_gpu.handle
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
                  %85 = arith.subi %arg11, %c1_i32 : i32
                  %86 = arith.subi %85, %arg15 : i32
                  %87 = arith.muli %86, %c64_i32 : i32
                  %first_key = arith.addi %87, %arg12 : i32
                  %88 = arith.subi %27, %first_key : i32
                  %live_keys = arith.minsi %88, %c64_i32 : i32
                  %89 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg14, %arg13, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%89 : tensor<64x64xf16, #swizzled1>)
                }
                attn.yield
              } describe {
              ^bb0(%arg10: i32):
                %85 = arith.subi %66, %c1_i32 : i32
                %86 = arith.addi %40, %85 : i32
                %87 = arith.divui %86, %66 : i32
                %88 = arith.muli %87, %66 : i32
                %89 = arith.subi %88, %40 : i32
                %90 = arith.muli %89, %60 : i32
                %91 = arith.addi %arg10, %90 : i32
                %92 = arith.muli %60, %66 : i32
                %93 = arith.divui %91, %92 : i32
                %94 = arith.muli %93, %66 : i32
                %95 = arith.subi %66, %89 : i32
                %96 = arith.addi %94, %95 : i32
                %97 = arith.subi %96, %66 : i32
                %c0_i32 = arith.constant 0 : i32
                %98 = arith.maxsi %97, %c0_i32 : i32
                %99 = arith.muli %98, %60 : i32
                %100 = arith.subi %arg10, %99 : i32
                %101 = arith.subi %96, %98 : i32
                %102 = arith.divui %100, %101 : i32
                %103 = arith.muli %102, %101 : i32
                %104 = arith.subi %100, %103 : i32
                %105 = arith.addi %98, %104 : i32
                %106 = arith.divui %105, %14 : i32
                %107 = arith.muli %106, %14 : i32
                %108 = arith.subi %105, %107 : i32
                %first_query = arith.muli %102, %c128_i32 : i32
                %109 = arith.subi %36, %first_query : i32
                %110 = arith.minsi %109, %c128_i32 : i32
                %111 = arith.maxsi %110, %c0_i32 : i32
                %112 = arith.subi %27, %36 : i32
                %113 = arith.addi %first_query, %112 : i32
                %114 = arith.addi %113, %111 : i32
                %115 = arith.subi %114, %c1_i32 : i32
                %116 = arith.maxsi %113, %c0_i32 : i32
                %117 = arith.subi %27, %116 : i32
                %118 = arith.maxsi %117, %c0_i32 : i32
                %c63_i32 = arith.constant 63 : i32
                %119 = arith.addi %118, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %120 = arith.divui %119, %c64_i32 : i32
                attn.yield %120, %116, %115, %113, %111, %first_query, %108, %106 : i32, i32, i32, i32, i32, i32, i32, i32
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
                  %85 = arith.subi %arg11, %c1_i32 : i32
                  %86 = arith.subi %85, %arg15 : i32
                  %87 = arith.muli %86, %c64_i32 : i32
                  %first_key = arith.addi %87, %arg12 : i32
                  %88 = arith.subi %27, %first_key : i32
                  %live_keys = arith.minsi %88, %c64_i32 : i32
                  %89 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg14, %arg13, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%89 : tensor<64x64xf16, #swizzled1>)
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
                %85 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32) into(%85 : tensor<128x64xf16, #swizzled>)
                %86 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg14, %arg13, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg11 : i32) into(%86 : tensor<128x64xf16, #swizzled>)
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "tile terms terms", warps = 1 : i64} {
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 7, 8>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg11: i32, %arg12: i32, %arg13: i32, %arg14: i32):
                %c0_i32 = arith.constant 0 : i32
                %c64_i32 = arith.constant 64 : i32
                scf.for %arg15 = %c0_i32 to %arg11 step %c1_i32  : i32 {
                  %85 = arith.subi %arg11, %c1_i32 : i32
                  %86 = arith.subi %85, %arg15 : i32
                  %87 = arith.muli %86, %c64_i32 : i32
                  %first_key = arith.addi %87, %arg12 : i32
                  %88 = arith.divui %first_key, %c32_i32 : i32
                  %c3_i32 = arith.constant 3 : i32
                  %89:3 = attn_gpu.acquire %vector_pipeline : !attn_gpu.handle -> tensor<1x1xf32, #vector>, tensor<64x8xbf16, #addend>, tensor<64x8xbf16, #addend>
                  attn_gpu.copy {asynchronous} %52#0 : tensor<4x?x?x?xf32> at(%c3_i32, %arg14, %arg13, %88 : i32, i32, i32, i32) into(%89#0 : tensor<1x1xf32, #vector>)
                  attn_gpu.copy {asynchronous, columns = array<i64: 3>, rows = array<i64: 2>} %52#1 : tensor<?x?x?x8xbf16> at(%arg14, %arg13, %first_key, %c0_i32 : i32, i32, i32, i32) into(%89#1 : tensor<64x8xbf16, #addend>)
                  attn_gpu.copy {asynchronous, columns = array<i64: 3>, rows = array<i64: 2>} %52#2 : tensor<?x?x?x8xbf16> at(%arg14, %arg13, %first_key, %c0_i32 : i32, i32, i32, i32) into(%89#2 : tensor<64x8xbf16, #addend>)
                  attn_gpu.commit {asynchronous} %89#0 : tensor<1x1xf32, #vector>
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
          %85 = attn_gpu.warp_id -> i32
          %c4_i32 = arith.constant 4 : i32
          %86 = arith.subi %85, %c4_i32 : i32
          %c4_i32_20 = arith.constant 4 : i32
          %87 = arith.divui %86, %c4_i32_20 : i32
          %c64_i32 = arith.constant 64 : i32
          %first_row = arith.muli %87, %c64_i32 : i32
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7, 8>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_21: i32, %arg11: i32, %arg12: i32, %arg13: i32, %arg14: i32, %arg15: i32, %first_query: i32, %arg17: i32, %arg18: i32):
            %has_rows = arith.cmpi slt, %first_row, %arg15 : i32
            scf.if %has_rows {
              %c0_i32 = arith.constant 0 : i32
              %c64_i32_22 = arith.constant 64 : i32
              %cst_23 = arith.constant 0.000000e+00 : f32
              %88 = attn.broadcast %cst_23 : f32 -> tensor<128x64xf32, #mma>
              %89 = arith.cmpi slt, %c0_i32, %arg11 : i32
              %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %d_value:2 = scf.if %89 -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>) {
                %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %93:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x1xf32, #vector>, tensor<64x8xbf16, #addend>, tensor<64x8xbf16, #addend>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%key, %query : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) plus(%93#1 : tensor<64x8xbf16, #addend>) -> !attn_gpu.handle
                %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) plus(%93#2 : tensor<64x8xbf16, #addend>) -> !attn_gpu.handle
                %94 = attn_gpu.read %93#0 : tensor<1x1xf32, #vector> -> f32
                %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                %95 = arith.subi %arg11, %c1_i32 : i32
                %96 = arith.subi %95, %c0_i32 : i32
                %97 = arith.muli %96, %c64_i32_22 : i32
                %first_key = arith.addi %97, %arg12 : i32
                %98 = arith.subi %27, %first_key : i32
                %live_keys = arith.minsi %98, %c64_i32_22 : i32
                %99 = arith.cmpi slt, %live_keys, %c64_i32_22 : i32
                %100 = arith.cmpi slt, %first_key, %arg13 : i32
                %partial = arith.ori %99, %100 : i1
                %far = arith.cmpf ogt, %94, %cst_23 : f32
                %cst_24 = arith.constant 1.000000e+00 : f32
                %101 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                %102 = scf.if %far -> (tensor<128x64xf32, #mma>) {
                  %origin = attn.load {columns = array<i64: 3>} %52#0 : tensor<4x?x?x?xf32> at(%c1_i32, %arg18, %arg17, %first_key : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                  %shift = attn.load {columns = array<i64: 3>} %52#0 : tensor<4x?x?x?xf32> at(%c0_i32, %arg18, %arg17, %first_key : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                  %112 = attn.broadcast %cst_23 : f32 -> tensor<1x64xf32, #mma>
                  %113 = arith.cmpf oeq, %origin, %112 : tensor<1x64xf32, #mma>
                  %114 = arith.select %113, %112, %shift : tensor<1x64xi1, #mma>, tensor<1x64xf32, #mma>
                  %cst_27 = arith.constant 1.44269502 : f32
                  %115 = arith.mulf %cst, %cst_27 : f32
                  %116 = arith.divf %cst_24, %115 fastmath<afn> : f32
                  %117 = arith.mulf %qk#0, %101 : tensor<128x64xf32, #mma>
                  %118 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %119 = arith.subf %117, %118 : tensor<128x64xf32, #mma>
                  %120 = arith.divf %cst_24, %cst fastmath<afn> : f32
                  %121 = attn.broadcast %120 : f32 -> tensor<128x64xf32, #mma>
                  %122 = arith.mulf %119, %121 : tensor<128x64xf32, #mma>
                  %123 = attn.broadcast %114 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %124 = attn.broadcast %116 : f32 -> tensor<128x64xf32, #mma>
                  %125 = math.fma %123, %124, %122 : tensor<128x64xf32, #mma>
                  scf.yield %125 : tensor<128x64xf32, #mma>
                } else {
                  scf.yield %qk#0 : tensor<128x64xf32, #mma>
                }
                %cst_25 = arith.constant 1.44269502 : f32
                %103 = arith.mulf %cst, %cst_25 : f32
                %104 = attn.broadcast %103 : f32 -> tensor<128x64xf32, #mma>
                %105 = arith.mulf %102, %104 : tensor<128x64xf32, #mma>
                %weights = math.exp2 %105 : tensor<128x64xf32, #mma>
                %106 = arith.mulf %weights, %qk#1 : tensor<128x64xf32, #mma>
                %107 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %108 = attn_gpu.to_operand %106 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                %p:2 = scf.if %partial -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                  %112 = attn.iota -> tensor<128xi32, #mma1>
                  %113 = arith.subi %arg14, %first_key : i32
                  %114 = attn.broadcast %113 : i32 -> tensor<128xi32, #mma1>
                  %115 = arith.addi %112, %114 : tensor<128xi32, #mma1>
                  %116 = attn_gpu.column_mask start(%115 : tensor<128xi32, #mma1>) stop(%live_keys : i32) -> tensor<128x64xi1, #mma>
                  %117 = attn_gpu.mask_operand %107 : tensor<128x64xf16, #operand> keep(%116 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  %118 = attn_gpu.mask_operand %108 : tensor<128x64xf16, #operand> keep(%116 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                  scf.yield %117, %118 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                } else {
                  scf.yield %107, %108 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                }
                %109 = arith.addi %c0_i32, %c1_i32 : i32
                attn_gpu.release %93#0 : tensor<1x1xf32, #vector>
                %110:6 = scf.for %arg19 = %109 to %arg11 step %c1_i32 iter_args(%arg20 = %88, %arg21 = %88, %p_27 = %p#0, %output_gradient_28 = %output_gradient, %p_29 = %p#1, %query_30 = %query) -> (tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %matmul_started_31 = attn_gpu.wgmma ins(%p_27, %output_gradient_28 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg20 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %matmul_started_32 = attn_gpu.wgmma ins(%p_29, %query_30 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%arg21 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  %query_33 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %112:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x1xf32, #vector>, tensor<64x8xbf16, #addend>, tensor<64x8xbf16, #addend>
                  %qk_started_34 = attn_gpu.wgmma {transpose_rhs} ins(%key, %query_33 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) plus(%112#1 : tensor<64x8xbf16, #addend>) -> !attn_gpu.handle
                  %output_gradient_35 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %113:2 = attn_gpu.wgmma_wait %matmul_started_31, %matmul_started_32 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                  attn_gpu.release %query_30 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %output_gradient_28 : tensor<64x64xf16, #swizzled1>
                  %dp_started_36 = attn_gpu.wgmma {transpose_rhs} ins(%value, %output_gradient_35 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) plus(%112#2 : tensor<64x8xbf16, #addend>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %114 = attn_gpu.read %112#0 : tensor<1x1xf32, #vector> -> f32
                  %qk_37 = attn_gpu.wgmma_wait %qk_started_34 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  %115 = arith.subi %arg11, %c1_i32 : i32
                  %116 = arith.subi %115, %arg19 : i32
                  %117 = arith.muli %116, %c64_i32_22 : i32
                  %first_key_38 = arith.addi %117, %arg12 : i32
                  %far_39 = arith.cmpf ogt, %114, %cst_23 : f32
                  %cst_40 = arith.constant 1.000000e+00 : f32
                  %118 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                  %119 = scf.if %far_39 -> (tensor<128x64xf32, #mma>) {
                    %origin = attn.load {columns = array<i64: 3>} %52#0 : tensor<4x?x?x?xf32> at(%c1_i32, %arg18, %arg17, %first_key_38 : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                    %shift = attn.load {columns = array<i64: 3>} %52#0 : tensor<4x?x?x?xf32> at(%c0_i32, %arg18, %arg17, %first_key_38 : i32, i32, i32, i32) -> tensor<1x64xf32, #mma>
                    %132 = attn.broadcast %cst_23 : f32 -> tensor<1x64xf32, #mma>
                    %133 = arith.cmpf oeq, %origin, %132 : tensor<1x64xf32, #mma>
                    %134 = arith.select %133, %132, %shift : tensor<1x64xi1, #mma>, tensor<1x64xf32, #mma>
                    %cst_47 = arith.constant 1.44269502 : f32
                    %135 = arith.mulf %cst, %cst_47 : f32
                    %136 = arith.divf %cst_40, %135 fastmath<afn> : f32
                    %137 = arith.mulf %qk_37, %118 : tensor<128x64xf32, #mma>
                    %138 = attn.broadcast %origin : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %139 = arith.subf %137, %138 : tensor<128x64xf32, #mma>
                    %140 = arith.divf %cst_40, %cst fastmath<afn> : f32
                    %141 = attn.broadcast %140 : f32 -> tensor<128x64xf32, #mma>
                    %142 = arith.mulf %139, %141 : tensor<128x64xf32, #mma>
                    %143 = attn.broadcast %134 : tensor<1x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %144 = attn.broadcast %136 : f32 -> tensor<128x64xf32, #mma>
                    %145 = math.fma %143, %144, %142 : tensor<128x64xf32, #mma>
                    scf.yield %145 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %qk_37 : tensor<128x64xf32, #mma>
                  }
                  %cst_41 = arith.constant 1.44269502 : f32
                  %120 = arith.mulf %cst, %cst_41 : f32
                  %121 = attn.broadcast %120 : f32 -> tensor<128x64xf32, #mma>
                  %122 = arith.mulf %119, %121 : tensor<128x64xf32, #mma>
                  %weights_42 = math.exp2 %122 : tensor<128x64xf32, #mma>
                  %123 = attn_gpu.splice {columns = 24 : i64} %weights_42 : tensor<128x64xf32, #mma> right(%122 : tensor<128x64xf32, #mma>) -> tensor<128x64xf32, #mma>
                  %124 = attn_gpu.pin %123 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  attn_gpu.scheduling_barrier
                  %dp = attn_gpu.wgmma_wait %dp_started_36 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  %weights_43 = math.exp2 %124 : tensor<128x64xf32, #mma>
                  %125 = attn_gpu.splice {columns = 24 : i64} %124 : tensor<128x64xf32, #mma> right(%weights_43 : tensor<128x64xf32, #mma>) -> tensor<128x64xf32, #mma>
                  %126 = arith.subi %27, %first_key_38 : i32
                  %live_keys_44 = arith.minsi %126, %c64_i32_22 : i32
                  %127 = arith.cmpi slt, %live_keys_44, %c64_i32_22 : i32
                  %128 = arith.cmpi slt, %first_key_38, %arg13 : i32
                  %partial_45 = arith.ori %127, %128 : i1
                  %129 = arith.mulf %125, %dp : tensor<128x64xf32, #mma>
                  %130 = attn_gpu.to_operand %125 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %131 = attn_gpu.to_operand %129 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  %p_46:2 = scf.if %partial_45 -> (tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>) {
                    %132 = attn.iota -> tensor<128xi32, #mma1>
                    %133 = arith.subi %arg14, %first_key_38 : i32
                    %134 = attn.broadcast %133 : i32 -> tensor<128xi32, #mma1>
                    %135 = arith.addi %132, %134 : tensor<128xi32, #mma1>
                    %136 = attn_gpu.column_mask start(%135 : tensor<128xi32, #mma1>) stop(%live_keys_44 : i32) -> tensor<128x64xi1, #mma>
                    %137 = attn_gpu.mask_operand %130 : tensor<128x64xf16, #operand> keep(%136 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    %138 = attn_gpu.mask_operand %131 : tensor<128x64xf16, #operand> keep(%136 : tensor<128x64xi1, #mma>) -> tensor<128x64xf16, #operand>
                    scf.yield %137, %138 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  } else {
                    scf.yield %130, %131 : tensor<128x64xf16, #operand>, tensor<128x64xf16, #operand>
                  }
                  attn_gpu.release %112#0 : tensor<1x1xf32, #vector>
                  scf.yield %113#0, %113#1, %p_46#0, %output_gradient_35, %p_46#1, %query_33 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>, tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>
                }
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                %matmul_started = attn_gpu.wgmma ins(%110#2, %110#3 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%110#0 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %matmul_started_26 = attn_gpu.wgmma ins(%110#4, %110#5 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%110#1 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %111:2 = attn_gpu.wgmma_wait %matmul_started, %matmul_started_26 : !attn_gpu.handle, !attn_gpu.handle -> tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
                attn_gpu.release %110#5 : tensor<64x64xf16, #swizzled1>
                attn_gpu.release %110#3 : tensor<64x64xf16, #swizzled1>
                scf.yield %111#0, %111#1 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
              } else {
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                scf.yield %88, %88 : tensor<128x64xf32, #mma>, tensor<128x64xf32, #mma>
              }
              %90 = arith.truncf %d_value#0 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %90 : tensor<128x64xf16, #mma> into(%arg8 : tensor<?x?x?x64xf16>) at(%arg18, %arg17, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg15 : i32)
              %91 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
              %d_key = arith.mulf %d_value#1, %91 : tensor<128x64xf32, #mma>
              %92 = arith.truncf %d_key : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %92 : tensor<128x64xf16, #mma> into(%arg9 : tensor<?x?x?x64xf16>) at(%arg18, %arg17, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg15 : i32)
            } else {
              %c0_i32 = arith.constant 0 : i32
              %88 = arith.cmpi slt, %c0_i32, %arg11 : i32
              %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              scf.if %88 {
                %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %89:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x1xf32, #vector>, tensor<64x8xbf16, #addend>, tensor<64x8xbf16, #addend>
                %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %90 = arith.addi %c0_i32, %c1_i32 : i32
                attn_gpu.release %89#0 : tensor<1x1xf32, #vector>
                %91:2 = scf.for %arg19 = %90 to %arg11 step %c1_i32 iter_args(%output_gradient_22 = %output_gradient, %query_23 = %query) -> (tensor<64x64xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %query_24 = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %92:3 = attn_gpu.wait %vector_pipeline : !attn_gpu.handle -> tensor<1x1xf32, #vector>, tensor<64x8xbf16, #addend>, tensor<64x8xbf16, #addend>
                  %output_gradient_25 = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %query_23 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %output_gradient_22 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.ping_pong {action = "pass"}
                  attn_gpu.release %92#0 : tensor<1x1xf32, #vector>
                  scf.yield %output_gradient_25, %query_24 : tensor<64x64xf16, #swizzled1>, tensor<64x64xf16, #swizzled1>
                }
                attn_gpu.release %value : tensor<128x64xf16, #swizzled>
                attn_gpu.release %key : tensor<128x64xf16, #swizzled>
                attn_gpu.release %91#1 : tensor<64x64xf16, #swizzled1>
                attn_gpu.release %91#0 : tensor<64x64xf16, #swizzled1>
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
    %68 = arith.index_cast %27 : i32 to index
    %69 = tensor.empty(%46, %47, %68) : tensor<?x?x?x64xf16>
    %70 = arith.maxsi %36, %c1_i32 : i32
    %71 = arith.divui %c102400_i32, %70 : i32
    %72 = arith.maxsi %54, %c1_i32 : i32
    %73 = arith.subi %72, %c1_i32 : i32
    %74 = arith.addi %73, %c48_i32 : i32
    %75 = arith.divui %74, %72 : i32
    %76 = arith.divui %36, %c2_i32 : i32
    %77 = arith.cmpi sge, %76, %27 : i32
    %c16_i32 = arith.constant 16 : i32
    %78 = arith.cmpi slt, %54, %c16_i32 : i32
    %79 = arith.andi %77, %78 : i1
    %80 = arith.select %79, %c1_i32, %75 : i32
    %81 = arith.maxsi %71, %80 : i32
    %82 = arith.minsi %81, %40 : i32
    %83 = arith.maxsi %82, %c1_i32 : i32
    %84 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 25600 : i64}, direct, stage = "allocated", target = "sm_90", warps = 16 : i64} count(%55 : i32) outs(%69 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg8: tensor<?x?x?x64xf16>):
      %query_pipeline = attn_gpu.pipeline {barriers = 221184 : i64, offset = 0 : i64, readers = 12 : i64, stages = 2 : i64, tiles = [tensor<192x64xf16, #swizzled2>], writers = 1 : i64} -> !attn_gpu.handle
      %output_gradient_pipeline = attn_gpu.pipeline {barriers = 221216 : i64, offset = 49152 : i64, readers = 12 : i64, stages = 2 : i64, tiles = [tensor<192x64xf16, #swizzled2>], writers = 1 : i64} -> !attn_gpu.handle
      %key_pipeline = attn_gpu.pipeline {barriers = 221248 : i64, offset = 98304 : i64, readers = 12 : i64, stages = 5 : i64, tiles = [tensor<96x64xf16, #swizzled3>], writers = 1 : i64} -> !attn_gpu.handle
      %value_pipeline = attn_gpu.pipeline {barriers = 221328 : i64, offset = 159744 : i64, readers = 12 : i64, stages = 5 : i64, tiles = [tensor<96x64xf16, #swizzled3>], writers = 1 : i64} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 221408 : i64, fields = 8 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {init}
      attn_gpu.specialize {warps = 16 : i64} {
        attn_gpu.role {label = "producer", registers = 32 : i64, warps = 4 : i64} {
          attn_gpu.specialize {warps = 4 : i64} {
            attn_gpu.role {label = "key", warps = 1 : i64} {
              %key_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<96x64xf16, #swizzled3>, warp = 0 : i64} %k : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 6, 7>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg10: i32, %arg11: i32, %arg12: i32, %arg13: i32):
                %c0_i32 = arith.constant 0 : i32
                %c96_i32 = arith.constant 96 : i32
                scf.for %arg14 = %c0_i32 to %arg10 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg14, %c96_i32 : i32
                  %85 = arith.subi %arg11, %first_key : i32
                  %live_keys = arith.minsi %85, %c96_i32 : i32
                  %86 = attn_gpu.acquire %key_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                  attn_gpu.tma_load %key_map : !attn_gpu.handle at(%arg13, %arg12, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%86 : tensor<96x64xf16, #swizzled3>)
                }
                attn.yield
              } describe {
              ^bb0(%arg9: i32):
                %85 = arith.subi %83, %c1_i32 : i32
                %86 = arith.addi %40, %85 : i32
                %87 = arith.divui %86, %83 : i32
                %88 = arith.muli %87, %83 : i32
                %89 = arith.subi %88, %40 : i32
                %90 = arith.muli %89, %72 : i32
                %91 = arith.addi %arg9, %90 : i32
                %92 = arith.muli %72, %83 : i32
                %93 = arith.divui %91, %92 : i32
                %94 = arith.muli %93, %83 : i32
                %95 = arith.subi %83, %89 : i32
                %96 = arith.addi %94, %95 : i32
                %97 = arith.subi %96, %83 : i32
                %c0_i32 = arith.constant 0 : i32
                %98 = arith.maxsi %97, %c0_i32 : i32
                %99 = arith.muli %98, %72 : i32
                %100 = arith.subi %arg9, %99 : i32
                %101 = arith.subi %96, %98 : i32
                %102 = arith.divui %100, %101 : i32
                %103 = arith.muli %102, %101 : i32
                %104 = arith.subi %100, %103 : i32
                %105 = arith.addi %98, %104 : i32
                %106 = arith.subi %73, %102 : i32
                %107 = arith.divui %105, %14 : i32
                %108 = arith.muli %107, %14 : i32
                %109 = arith.subi %105, %108 : i32
                %first_query = arith.muli %106, %c192_i32 : i32
                %110 = arith.subi %27, %first_query : i32
                %111 = arith.minsi %110, %c192_i32 : i32
                %112 = arith.maxsi %111, %c0_i32 : i32
                %113 = arith.subi %36, %27 : i32
                %114 = arith.addi %first_query, %113 : i32
                %115 = arith.addi %114, %112 : i32
                %116 = arith.subi %115, %c1_i32 : i32
                %117 = arith.addi %116, %c1_i32 : i32
                %118 = arith.minsi %117, %36 : i32
                %119 = arith.maxsi %118, %c0_i32 : i32
                %c95_i32 = arith.constant 95 : i32
                %120 = arith.addi %119, %c95_i32 : i32
                %c96_i32 = arith.constant 96 : i32
                %121 = arith.divui %120, %c96_i32 : i32
                attn.yield %121, %119, %114, %112, %first_query, %109, %107 : i32, i32, i32, i32, i32, i32, i32
              }
              attn.yield
            }
            attn_gpu.role {label = "value", warps = 1 : i64} {
              %value_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<96x64xf16, #swizzled3>, warp = 1 : i64} %v : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 6, 7>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg10: i32, %arg11: i32, %arg12: i32, %arg13: i32):
                %c0_i32 = arith.constant 0 : i32
                %c96_i32 = arith.constant 96 : i32
                scf.for %arg14 = %c0_i32 to %arg10 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg14, %c96_i32 : i32
                  %85 = arith.subi %arg11, %first_key : i32
                  %live_keys = arith.minsi %85, %c96_i32 : i32
                  %86 = attn_gpu.acquire %value_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                  attn_gpu.tma_load %value_map : !attn_gpu.handle at(%arg13, %arg12, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%86 : tensor<96x64xf16, #swizzled3>)
                }
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "query output_gradient", warps = 1 : i64} {
              %query_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<192x64xf16, #swizzled2>, warp = 2 : i64} %q : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              %output_gradient_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<192x64xf16, #swizzled2>, warp = 2 : i64} %d_output : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 4, 5, 6, 7>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_20: i32, %arg10: i32, %first_query: i32, %arg12: i32, %arg13: i32):
                %c0_i32 = arith.constant 0 : i32
                %85 = attn_gpu.acquire %query_pipeline : !attn_gpu.handle -> tensor<192x64xf16, #swizzled2>
                attn_gpu.tma_load %query_map : !attn_gpu.handle at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32) into(%85 : tensor<192x64xf16, #swizzled2>)
                %86 = attn_gpu.acquire %output_gradient_pipeline : !attn_gpu.handle -> tensor<192x64xf16, #swizzled2>
                attn_gpu.tma_load %output_gradient_map : !attn_gpu.handle at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32) into(%86 : tensor<192x64xf16, #swizzled2>)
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
          %85 = attn_gpu.warp_id -> i32
          %c4_i32 = arith.constant 4 : i32
          %86 = arith.subi %85, %c4_i32 : i32
          %c4_i32_20 = arith.constant 4 : i32
          %87 = arith.divui %86, %c4_i32_20 : i32
          %c64_i32 = arith.constant 64 : i32
          %first_row = arith.muli %87, %c64_i32 : i32
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_21: i32, %arg10: i32, %arg11: i32, %arg12: i32, %arg13: i32, %first_query: i32, %arg15: i32, %arg16: i32):
            %has_rows = arith.cmpi slt, %first_row, %arg13 : i32
            scf.if %has_rows {
              %c0_i32 = arith.constant 0 : i32
              %shift = attn.load {rows = array<i64: 3>} %52#0 : tensor<4x?x?x?xf32> at(%c0_i32, %arg16, %arg15, %first_query : i32, i32, i32, i32) live(%arg13 : i32) -> tensor<192xf32, #mma2>
              %origin = attn.load {rows = array<i64: 3>} %52#0 : tensor<4x?x?x?xf32> at(%c1_i32, %arg16, %arg15, %first_query : i32, i32, i32, i32) live(%arg13 : i32) -> tensor<192xf32, #mma2>
              %minus_delta = attn.load {rows = array<i64: 3>} %52#0 : tensor<4x?x?x?xf32> at(%c2_i32, %arg16, %arg15, %first_query : i32, i32, i32, i32) live(%arg13 : i32) -> tensor<192xf32, #mma2>
              %c96_i32 = arith.constant 96 : i32
              %cst_22 = arith.constant 0.000000e+00 : f32
              %88 = attn.broadcast %cst_22 : f32 -> tensor<192x64xf32, #mma3>
              %89 = arith.cmpi slt, %c0_i32, %arg10 : i32
              %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<192x64xf16, #swizzled2>
              %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<192x64xf16, #swizzled2>
              %90 = scf.if %89 -> (tensor<192x64xf32, #mma3>) {
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%query, %key : tensor<192x64xf16, #swizzled2>, tensor<96x64xf16, #swizzled3>) -> !attn_gpu.handle
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                %dp_started = attn_gpu.wgmma {transpose_rhs} ins(%output_gradient, %value : tensor<192x64xf16, #swizzled2>, tensor<96x64xf16, #swizzled3>) -> !attn_gpu.handle
                %93 = attn.broadcast %cst_22 : f32 -> tensor<192xf32, #mma2>
                %94 = arith.cmpf une, %origin, %93 : tensor<192xf32, #mma2>
                %far = attn.any %94 : tensor<192xi1, #mma2> -> i1
                %qk:2 = attn_gpu.wgmma_wait %qk_started, %dp_started : !attn_gpu.handle, !attn_gpu.handle -> tensor<192x96xf32, #mma3>, tensor<192x96xf32, #mma3>
                attn_gpu.release %value : tensor<96x64xf16, #swizzled3>
                %first_key = arith.muli %c0_i32, %c96_i32 : i32
                %95 = arith.subi %arg11, %first_key : i32
                %live_keys = arith.minsi %95, %c96_i32 : i32
                %96 = arith.cmpi slt, %live_keys, %c96_i32 : i32
                %c-95_i32 = arith.constant -95 : i32
                %97 = arith.addi %arg12, %c-95_i32 : i32
                %98 = arith.cmpi sgt, %first_key, %97 : i32
                %partial = arith.ori %96, %98 : i1
                %99 = attn.broadcast %cst : f32 -> tensor<192x96xf32, #mma3>
                %100 = scf.if %far -> (tensor<192x96xf32, #mma3>) {
                  %112 = arith.mulf %qk#0, %99 : tensor<192x96xf32, #mma3>
                  %113 = attn.broadcast %origin : tensor<192xf32, #mma2> -> tensor<192x96xf32, #mma3>
                  %114 = arith.subf %112, %113 : tensor<192x96xf32, #mma3>
                  %cst_24 = arith.constant 1.000000e+00 : f32
                  %115 = arith.divf %cst_24, %cst fastmath<afn> : f32
                  %116 = attn.broadcast %115 : f32 -> tensor<192x96xf32, #mma3>
                  %117 = arith.mulf %114, %116 : tensor<192x96xf32, #mma3>
                  scf.yield %117 : tensor<192x96xf32, #mma3>
                } else {
                  scf.yield %qk#0 : tensor<192x96xf32, #mma3>
                }
                %cst_23 = arith.constant 1.44269502 : f32
                %101 = arith.mulf %cst, %cst_23 : f32
                %102 = attn.broadcast %101 : f32 -> tensor<192x96xf32, #mma3>
                %103 = attn.broadcast %shift : tensor<192xf32, #mma2> -> tensor<192x96xf32, #mma3>
                %104 = math.fma %100, %102, %103 : tensor<192x96xf32, #mma3>
                %weights = math.exp2 %104 : tensor<192x96xf32, #mma3>
                %105 = attn.broadcast %minus_delta : tensor<192xf32, #mma2> -> tensor<192x96xf32, #mma3>
                %106 = arith.addf %qk#1, %105 : tensor<192x96xf32, #mma3>
                %107 = arith.mulf %weights, %106 : tensor<192x96xf32, #mma3>
                %108 = attn_gpu.to_operand %107 : tensor<192x96xf32, #mma3> -> tensor<192x96xf16, #operand1>
                %ds = scf.if %partial -> (tensor<192x96xf16, #operand1>) {
                  %112 = attn.iota -> tensor<192xi32, #mma2>
                  %113 = arith.subi %arg12, %first_key : i32
                  %114 = attn.broadcast %113 : i32 -> tensor<192xi32, #mma2>
                  %115 = arith.addi %112, %114 : tensor<192xi32, #mma2>
                  %116 = attn.broadcast %c1_i32 : i32 -> tensor<192xi32, #mma2>
                  %117 = arith.addi %115, %116 : tensor<192xi32, #mma2>
                  %118 = attn.broadcast %live_keys : i32 -> tensor<192xi32, #mma2>
                  %119 = arith.minsi %118, %117 : tensor<192xi32, #mma2>
                  %120 = attn_gpu.column_mask stop(%119 : tensor<192xi32, #mma2>) -> tensor<192x96xi1, #mma3>
                  %121 = attn_gpu.mask_operand %108 : tensor<192x96xf16, #operand1> keep(%120 : tensor<192x96xi1, #mma3>) -> tensor<192x96xf16, #operand1>
                  scf.yield %121 : tensor<192x96xf16, #operand1>
                } else {
                  scf.yield %108 : tensor<192x96xf16, #operand1>
                }
                %109 = arith.addi %c0_i32, %c1_i32 : i32
                %110:3 = scf.for %arg17 = %109 to %arg10 step %c1_i32 iter_args(%arg18 = %88, %ds_24 = %ds, %key_25 = %key) -> (tensor<192x64xf32, #mma3>, tensor<192x96xf16, #operand1>, tensor<96x64xf16, #swizzled3>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %matmul_started_26 = attn_gpu.wgmma ins(%ds_24, %key_25 : tensor<192x96xf16, #operand1>, tensor<96x64xf16, #swizzled3>) plus(%arg18 : tensor<192x64xf32, #mma3>) -> !attn_gpu.handle
                  %key_27 = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                  %qk_started_28 = attn_gpu.wgmma {transpose_rhs} ins(%query, %key_27 : tensor<192x64xf16, #swizzled2>, tensor<96x64xf16, #swizzled3>) -> !attn_gpu.handle
                  %value_29 = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                  %112 = attn_gpu.wgmma_wait %matmul_started_26 : !attn_gpu.handle -> tensor<192x64xf32, #mma3>
                  attn_gpu.release %key_25 : tensor<96x64xf16, #swizzled3>
                  %dp_started_30 = attn_gpu.wgmma {transpose_rhs} ins(%output_gradient, %value_29 : tensor<192x64xf16, #swizzled2>, tensor<96x64xf16, #swizzled3>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %113 = attn.broadcast %cst_22 : f32 -> tensor<192xf32, #mma2>
                  %114 = arith.cmpf une, %origin, %113 : tensor<192xf32, #mma2>
                  %far_31 = attn.any %114 : tensor<192xi1, #mma2> -> i1
                  %qk_32 = attn_gpu.wgmma_wait %qk_started_28 : !attn_gpu.handle -> tensor<192x96xf32, #mma3>
                  %115 = attn.broadcast %cst : f32 -> tensor<192x96xf32, #mma3>
                  %116 = scf.if %far_31 -> (tensor<192x96xf32, #mma3>) {
                    %132 = arith.mulf %qk_32, %115 : tensor<192x96xf32, #mma3>
                    %133 = attn.broadcast %origin : tensor<192xf32, #mma2> -> tensor<192x96xf32, #mma3>
                    %134 = arith.subf %132, %133 : tensor<192x96xf32, #mma3>
                    %cst_41 = arith.constant 1.000000e+00 : f32
                    %135 = arith.divf %cst_41, %cst fastmath<afn> : f32
                    %136 = attn.broadcast %135 : f32 -> tensor<192x96xf32, #mma3>
                    %137 = arith.mulf %134, %136 : tensor<192x96xf32, #mma3>
                    scf.yield %137 : tensor<192x96xf32, #mma3>
                  } else {
                    scf.yield %qk_32 : tensor<192x96xf32, #mma3>
                  }
                  %cst_33 = arith.constant 1.44269502 : f32
                  %117 = arith.mulf %cst, %cst_33 : f32
                  %118 = attn.broadcast %117 : f32 -> tensor<192x96xf32, #mma3>
                  %119 = attn.broadcast %shift : tensor<192xf32, #mma2> -> tensor<192x96xf32, #mma3>
                  %120 = math.fma %116, %118, %119 : tensor<192x96xf32, #mma3>
                  %weights_34 = math.exp2 %120 : tensor<192x96xf32, #mma3>
                  %121 = attn_gpu.splice {columns = 24 : i64} %weights_34 : tensor<192x96xf32, #mma3> right(%120 : tensor<192x96xf32, #mma3>) -> tensor<192x96xf32, #mma3>
                  %122 = attn_gpu.pin %121 : tensor<192x96xf32, #mma3> -> tensor<192x96xf32, #mma3>
                  attn_gpu.scheduling_barrier
                  %dp = attn_gpu.wgmma_wait %dp_started_30 : !attn_gpu.handle -> tensor<192x96xf32, #mma3>
                  attn_gpu.release %value_29 : tensor<96x64xf16, #swizzled3>
                  %weights_35 = math.exp2 %122 : tensor<192x96xf32, #mma3>
                  %123 = attn_gpu.splice {columns = 24 : i64} %122 : tensor<192x96xf32, #mma3> right(%weights_35 : tensor<192x96xf32, #mma3>) -> tensor<192x96xf32, #mma3>
                  %first_key_36 = arith.muli %arg17, %c96_i32 : i32
                  %124 = arith.subi %arg11, %first_key_36 : i32
                  %live_keys_37 = arith.minsi %124, %c96_i32 : i32
                  %125 = arith.cmpi slt, %live_keys_37, %c96_i32 : i32
                  %c-95_i32_38 = arith.constant -95 : i32
                  %126 = arith.addi %arg12, %c-95_i32_38 : i32
                  %127 = arith.cmpi sgt, %first_key_36, %126 : i32
                  %partial_39 = arith.ori %125, %127 : i1
                  %128 = attn.broadcast %minus_delta : tensor<192xf32, #mma2> -> tensor<192x96xf32, #mma3>
                  %129 = arith.addf %dp, %128 : tensor<192x96xf32, #mma3>
                  %130 = arith.mulf %123, %129 : tensor<192x96xf32, #mma3>
                  %131 = attn_gpu.to_operand %130 : tensor<192x96xf32, #mma3> -> tensor<192x96xf16, #operand1>
                  %ds_40 = scf.if %partial_39 -> (tensor<192x96xf16, #operand1>) {
                    %132 = attn.iota -> tensor<192xi32, #mma2>
                    %133 = arith.subi %arg12, %first_key_36 : i32
                    %134 = attn.broadcast %133 : i32 -> tensor<192xi32, #mma2>
                    %135 = arith.addi %132, %134 : tensor<192xi32, #mma2>
                    %136 = attn.broadcast %c1_i32 : i32 -> tensor<192xi32, #mma2>
                    %137 = arith.addi %135, %136 : tensor<192xi32, #mma2>
                    %138 = attn.broadcast %live_keys_37 : i32 -> tensor<192xi32, #mma2>
                    %139 = arith.minsi %138, %137 : tensor<192xi32, #mma2>
                    %140 = attn_gpu.column_mask stop(%139 : tensor<192xi32, #mma2>) -> tensor<192x96xi1, #mma3>
                    %141 = attn_gpu.mask_operand %131 : tensor<192x96xf16, #operand1> keep(%140 : tensor<192x96xi1, #mma3>) -> tensor<192x96xf16, #operand1>
                    scf.yield %141 : tensor<192x96xf16, #operand1>
                  } else {
                    scf.yield %131 : tensor<192x96xf16, #operand1>
                  }
                  scf.yield %112, %ds_40, %key_27 : tensor<192x64xf32, #mma3>, tensor<192x96xf16, #operand1>, tensor<96x64xf16, #swizzled3>
                }
                attn_gpu.release %output_gradient : tensor<192x64xf16, #swizzled2>
                attn_gpu.release %query : tensor<192x64xf16, #swizzled2>
                %matmul_started = attn_gpu.wgmma ins(%110#1, %110#2 : tensor<192x96xf16, #operand1>, tensor<96x64xf16, #swizzled3>) plus(%110#0 : tensor<192x64xf32, #mma3>) -> !attn_gpu.handle
                %111 = attn_gpu.wgmma_wait %matmul_started : !attn_gpu.handle -> tensor<192x64xf32, #mma3>
                attn_gpu.release %110#2 : tensor<96x64xf16, #swizzled3>
                scf.yield %111 : tensor<192x64xf32, #mma3>
              } else {
                attn_gpu.release %output_gradient : tensor<192x64xf16, #swizzled2>
                attn_gpu.release %query : tensor<192x64xf16, #swizzled2>
                scf.yield %88 : tensor<192x64xf32, #mma3>
              }
              %91 = attn.broadcast %cst : f32 -> tensor<192x64xf32, #mma3>
              %d_query = arith.mulf %90, %91 : tensor<192x64xf32, #mma3>
              %92 = arith.truncf %d_query : tensor<192x64xf32, #mma3> to tensor<192x64xf16, #mma3>
              attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %92 : tensor<192x64xf16, #mma3> into(%arg8 : tensor<?x?x?x64xf16>) at(%arg16, %arg15, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg13 : i32)
            } else {
              %c0_i32 = arith.constant 0 : i32
              %88 = arith.cmpi slt, %c0_i32, %arg10 : i32
              %query = attn_gpu.wait %query_pipeline : !attn_gpu.handle -> tensor<192x64xf16, #swizzled2>
              %output_gradient = attn_gpu.wait %output_gradient_pipeline : !attn_gpu.handle -> tensor<192x64xf16, #swizzled2>
              scf.if %88 {
                %key = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                %value = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                attn_gpu.release %value : tensor<96x64xf16, #swizzled3>
                %89 = arith.addi %c0_i32, %c1_i32 : i32
                %90 = scf.for %arg17 = %89 to %arg10 step %c1_i32 iter_args(%key_22 = %key) -> (tensor<96x64xf16, #swizzled3>)  : i32 {
                  attn_gpu.ping_pong {action = "wait"}
                  %key_23 = attn_gpu.wait %key_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                  %value_24 = attn_gpu.wait %value_pipeline : !attn_gpu.handle -> tensor<96x64xf16, #swizzled3>
                  attn_gpu.release %key_22 : tensor<96x64xf16, #swizzled3>
                  attn_gpu.ping_pong {action = "pass"}
                  attn_gpu.release %value_24 : tensor<96x64xf16, #swizzled3>
                  scf.yield %key_23 : tensor<96x64xf16, #swizzled3>
                }
                attn_gpu.release %output_gradient : tensor<192x64xf16, #swizzled2>
                attn_gpu.release %query : tensor<192x64xf16, #swizzled2>
                attn_gpu.release %90 : tensor<96x64xf16, #swizzled3>
              } else {
                attn_gpu.release %output_gradient : tensor<192x64xf16, #swizzled2>
                attn_gpu.release %query : tensor<192x64xf16, #swizzled2>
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
    return %84, %67#1, %67#0 : tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>, tensor<?x?x?x64xf16>
  }
}
