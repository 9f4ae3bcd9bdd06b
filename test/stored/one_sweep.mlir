module {
  func.func @main(%q: tensor<?x?x?x8xf32>, %k: tensor<?x?x?x8xf32>, %v: tensor<?x?x?x8xf32>, %output: tensor<?x?x?x8xf32>, %max: tensor<?x?x?xf32>, %sum: tensor<?x?x?xf32>, %d_output: tensor<?x?x?x8xf32>) -> (tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>) {
    %cst = arith.constant 0.353553385 : f32
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %k, %c0 : tensor<?x?x?x8xf32>
    %0 = arith.index_cast %dim : index to i32
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x8xf32>
    %1 = arith.index_cast %dim_0 : index to i32
    %2 = arith.cmpi eq, %0, %1 : i32
    cf.assert %2, "axis 0 of key must be as long as axis 0 of query"
    %dim_1 = tensor.dim %v, %c0 : tensor<?x?x?x8xf32>
    %3 = arith.index_cast %dim_1 : index to i32
    %4 = arith.cmpi eq, %3, %1 : i32
    cf.assert %4, "axis 0 of value must be as long as axis 0 of query"
    %dim_2 = tensor.dim %output, %c0 : tensor<?x?x?x8xf32>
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
    %dim_5 = tensor.dim %d_output, %c0 : tensor<?x?x?x8xf32>
    %11 = arith.index_cast %dim_5 : index to i32
    %12 = arith.cmpi eq, %11, %1 : i32
    cf.assert %12, "axis 0 of output_gradient must be as long as axis 0 of query"
    %c1 = arith.constant 1 : index
    %dim_6 = tensor.dim %k, %c1 : tensor<?x?x?x8xf32>
    %13 = arith.index_cast %dim_6 : index to i32
    %dim_7 = tensor.dim %q, %c1 : tensor<?x?x?x8xf32>
    %14 = arith.index_cast %dim_7 : index to i32
    %15 = arith.cmpi eq, %13, %14 : i32
    cf.assert %15, "axis 1 of key must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c1 : tensor<?x?x?x8xf32>
    %16 = arith.index_cast %dim_8 : index to i32
    %17 = arith.cmpi eq, %16, %14 : i32
    cf.assert %17, "axis 1 of value must be as long as axis 1 of query"
    %dim_9 = tensor.dim %output, %c1 : tensor<?x?x?x8xf32>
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
    %dim_12 = tensor.dim %d_output, %c1 : tensor<?x?x?x8xf32>
    %24 = arith.index_cast %dim_12 : index to i32
    %25 = arith.cmpi eq, %24, %14 : i32
    cf.assert %25, "axis 1 of output_gradient must be as long as axis 1 of query"
    %c2 = arith.constant 2 : index
    %dim_13 = tensor.dim %output, %c2 : tensor<?x?x?x8xf32>
    %26 = arith.index_cast %dim_13 : index to i32
    %dim_14 = tensor.dim %q, %c2 : tensor<?x?x?x8xf32>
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
    %dim_17 = tensor.dim %d_output, %c2 : tensor<?x?x?x8xf32>
    %33 = arith.index_cast %dim_17 : index to i32
    %34 = arith.cmpi eq, %33, %27 : i32
    cf.assert %34, "axis 2 of output_gradient must be as long as axis 2 of query"
    %dim_18 = tensor.dim %v, %c2 : tensor<?x?x?x8xf32>
    %35 = arith.index_cast %dim_18 : index to i32
    %dim_19 = tensor.dim %k, %c2 : tensor<?x?x?x8xf32>
    %36 = arith.index_cast %dim_19 : index to i32
    %37 = arith.cmpi eq, %35, %36 : i32
    cf.assert %37, "axis 2 of value must be as long as axis 2 of key"
    %c7_i32 = arith.constant 7 : i32
    %38 = arith.addi %36, %c7_i32 : i32
    %c8_i32 = arith.constant 8 : i32
    %39 = arith.divui %38, %c8_i32 : i32
    %40 = arith.muli %1, %14 : i32
    %c31_i32 = arith.constant 31 : i32
    %41 = arith.addi %27, %c31_i32 : i32
    %c32_i32 = arith.constant 32 : i32
    %42 = arith.divui %41, %c32_i32 : i32
    %c1_i32 = arith.constant 1 : i32
    %43 = arith.addi %42, %c1_i32 : i32
    %44 = arith.muli %43, %c32_i32 : i32
    %45 = arith.index_cast %1 : i32 to index
    %46 = arith.index_cast %14 : i32 to index
    %47 = arith.index_cast %44 : i32 to index
    %48 = tensor.empty(%45, %46, %47) : tensor<4x?x?x?xf32>
    %49 = arith.muli %40, %42 : i32
    %50 = attn.grid count(%49 : i32) outs(%48 : tensor<4x?x?x?xf32>) {
    ^bb0(%item: i32, %arg8: tensor<4x?x?x?xf32>):
      %78 = arith.divui %item, %42 : i32
      %79 = arith.muli %78, %42 : i32
      %80 = arith.subi %item, %79 : i32
      %81 = arith.divui %78, %14 : i32
      %82 = arith.muli %81, %14 : i32
      %83 = arith.subi %78, %82 : i32
      %84 = arith.muli %80, %c32_i32 : i32
      %85 = arith.subi %27, %84 : i32
      %86 = arith.minsi %85, %c32_i32 : i32
      %87 = attn.load {rows = array<i64: 2>} %max : tensor<?x?x?xf32> at(%81, %83, %84 : i32, i32, i32) live(%86 : i32) -> tensor<32xf32>
      %88 = attn.load {rows = array<i64: 2>} %sum : tensor<?x?x?xf32> at(%81, %83, %84 : i32, i32, i32) live(%86 : i32) -> tensor<32xf32>
      %89 = math.absf %87 : tensor<32xf32>
      %cst_20 = arith.constant 4.096000e+03 : f32
      %90 = attn.broadcast %cst_20 : f32 -> tensor<32xf32>
      %91 = arith.cmpf ogt, %89, %90 : tensor<32xf32>
      %cst_21 = arith.constant 0xFF800000 : f32
      %92 = attn.broadcast %cst_21 : f32 -> tensor<32xf32>
      %93 = arith.cmpf oeq, %87, %92 : tensor<32xf32>
      %cst_22 = arith.constant 0.000000e+00 : f32
      %94 = attn.broadcast %cst_22 : f32 -> tensor<32xf32>
      %95 = arith.select %93, %94, %87 : tensor<32xi1>, tensor<32xf32>
      %96 = arith.select %91, %95, %94 : tensor<32xi1>, tensor<32xf32>
      %97 = arith.subf %96, %87 : tensor<32xf32>
      %cst_23 = arith.constant 1.44269502 : f32
      %98 = attn.broadcast %cst_23 : f32 -> tensor<32xf32>
      %99 = arith.mulf %97, %98 : tensor<32xf32>
      %100 = math.log2 %88 : tensor<32xf32>
      %101 = arith.subf %99, %100 : tensor<32xf32>
      %102 = arith.cmpf oeq, %88, %94 : tensor<32xf32>
      %103 = arith.select %102, %92, %101 : tensor<32xi1>, tensor<32xf32>
      %c0_i32 = arith.constant 0 : i32
      %104 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %output : tensor<?x?x?x8xf32> at(%81, %83, %84, %c0_i32 : i32, i32, i32, i32) live(%86 : i32) -> tensor<32x8xf32>
      %105 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %d_output : tensor<?x?x?x8xf32> at(%81, %83, %84, %c0_i32 : i32, i32, i32, i32) live(%86 : i32) -> tensor<32x8xf32>
      %106 = arith.mulf %104, %105 : tensor<32x8xf32>
      %107 = attn.reduce {kind = "add"} %106 : tensor<32x8xf32> -> tensor<32xf32>
      %cst_24 = arith.constant -1.000000e+00 : f32
      %108 = attn.broadcast %cst_24 : f32 -> tensor<32xf32>
      %109 = arith.mulf %107, %108 : tensor<32xf32>
      %110 = arith.select %102, %94, %109 : tensor<32xi1>, tensor<32xf32>
      attn.store {rows = array<i64: 3>} %103 : tensor<32xf32> into(%arg8 : tensor<4x?x?x?xf32>) at(%c0_i32, %81, %83, %84 : i32, i32, i32, i32) live(%86 : i32)
      attn.store {rows = array<i64: 3>} %96 : tensor<32xf32> into(%arg8 : tensor<4x?x?x?xf32>) at(%c1_i32, %81, %83, %84 : i32, i32, i32, i32) live(%86 : i32)
      %c2_i32_25 = arith.constant 2 : i32
      attn.store {rows = array<i64: 3>} %110 : tensor<32xf32> into(%arg8 : tensor<4x?x?x?xf32>) at(%c2_i32_25, %81, %83, %84 : i32, i32, i32, i32) live(%86 : i32)
      %c16_i32 = arith.constant 16 : i32
      %111 = arith.remui %80, %c16_i32 : i32
      %112 = arith.cmpi slt, %111, %c1_i32 : i32
      scf.if %112 {
        %113 = attn.iota -> tensor<16xi32>
        %114 = attn.broadcast %c32_i32 : i32 -> tensor<16xi32>
        %115 = arith.muli %113, %114 : tensor<16xi32>
        %116 = attn.iota -> tensor<1x40xi32>
        %117 = attn.broadcast %115 : tensor<16xi32> -> tensor<16x40xi32>
        %118 = attn.broadcast %116 : tensor<1x40xi32> -> tensor<16x40xi32>
        %119 = arith.addi %117, %118 : tensor<16x40xi32>
        %120 = attn.broadcast %84 : i32 -> tensor<16x40xi32>
        %121 = arith.addi %119, %120 : tensor<16x40xi32>
        %122 = arith.subi %7, %c1_i32 : i32
        %123 = arith.minsi %81, %122 : i32
        %124 = arith.maxsi %123, %c0_i32 : i32
        %125 = arith.subi %20, %c1_i32 : i32
        %126 = arith.minsi %83, %125 : i32
        %127 = arith.maxsi %126, %c0_i32 : i32
        %128 = arith.subi %29, %c1_i32 : i32
        %129 = attn.broadcast %128 : i32 -> tensor<16x40xi32>
        %130 = arith.minsi %121, %129 : tensor<16x40xi32>
        %131 = attn.broadcast %c0_i32 : i32 -> tensor<16x40xi32>
        %132 = arith.maxsi %130, %131 : tensor<16x40xi32>
        %133 = attn.gather %max : tensor<?x?x?xf32> at(%124, %127, %132 : i32, i32, tensor<16x40xi32>) -> tensor<16x40xf32>
        %134 = math.absf %133 : tensor<16x40xf32>
        %135 = attn.broadcast %cst_20 : f32 -> tensor<16x40xf32>
        %136 = arith.cmpf ogt, %134, %135 : tensor<16x40xf32>
        %137 = attn.broadcast %cst_21 : f32 -> tensor<16x40xf32>
        %138 = arith.cmpf oeq, %133, %137 : tensor<16x40xf32>
        %139 = attn.broadcast %cst_22 : f32 -> tensor<16x40xf32>
        %140 = arith.select %138, %139, %133 : tensor<16x40xi1>, tensor<16x40xf32>
        %141 = arith.select %136, %140, %139 : tensor<16x40xi1>, tensor<16x40xf32>
        %142 = math.absf %141 : tensor<16x40xf32>
        %143 = attn.reduce {kind = "max"} %142 : tensor<16x40xf32> -> tensor<16xf32>
        %144 = arith.subi %42, %80 : i32
        %145 = arith.minsi %144, %c16_i32 : i32
        %c3_i32_26 = arith.constant 3 : i32
        attn.store {rows = array<i64: 3>} %143 : tensor<16xf32> into(%arg8 : tensor<4x?x?x?xf32>) at(%c3_i32_26, %81, %83, %80 : i32, i32, i32, i32) live(%145 : i32)
      } else {
      }
      attn.yield
    } -> tensor<4x?x?x?xf32>
    %c64_i32 = arith.constant 64 : i32
    %51 = arith.minsi %40, %c64_i32 : i32
    %c2048_i32 = arith.constant 2048 : i32
    %52 = arith.minsi %36, %c2048_i32 : i32
    %c40_i32 = arith.constant 40 : i32
    %53 = arith.maxsi %52, %c40_i32 : i32
    %c3_i32 = arith.constant 3 : i32
    %54 = arith.addi %51, %c3_i32 : i32
    %c4_i32 = arith.constant 4 : i32
    %55 = arith.divui %54, %c4_i32 : i32
    %56 = arith.addi %53, %c40_i32 : i32
    %57 = arith.muli %55, %56 : i32
    %c2_i32 = arith.constant 2 : i32
    %58 = arith.muli %51, %c2_i32 : i32
    %59 = arith.addi %58, %c3_i32 : i32
    %60 = arith.divui %59, %c4_i32 : i32
    %61 = arith.divui %53, %c2_i32 : i32
    %62 = arith.addi %61, %c40_i32 : i32
    %63 = arith.muli %60, %62 : i32
    %64 = arith.cmpi slt, %63, %57 : i32
    %65 = arith.select %64, %c2_i32, %c1_i32 : i32
    %66 = arith.index_cast %65 : i32 to index
    %67 = arith.index_cast %27 : i32 to index
    %68 = tensor.empty(%66, %45, %46, %67) : tensor<?x?x?x?x8xf32>
    %69 = arith.index_cast %36 : i32 to index
    %70 = tensor.empty(%45, %46, %69) : tensor<?x?x?x8xf32>
    %71 = arith.muli %40, %65 : i32
    %72:3 = attn.grid {decomposition_config = {workers = 4 : i64}} count(%71 : i32) outs(%70, %70, %68 : tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>, tensor<?x?x?x?x8xf32>) {
    ^bb0(%item: i32, %arg8: tensor<?x?x?x8xf32>, %arg9: tensor<?x?x?x8xf32>, %arg10: tensor<?x?x?x?x8xf32>):
      %78 = arith.divui %item, %65 : i32
      %79 = arith.remui %item, %65 : i32
      %80 = arith.divui %78, %14 : i32
      %81 = arith.muli %80, %14 : i32
      %82 = arith.subi %78, %81 : i32
      %cst_20 = arith.constant 0.000000e+00 : f32
      %83 = attn.broadcast %cst_20 : f32 -> tensor<1x8xf32>
      %c0_i32 = arith.constant 0 : i32
      scf.for %arg11 = %c0_i32 to %27 step %c1_i32  : i32 {
        attn.store {columns = array<i64: 4>} %83 : tensor<1x8xf32> into(%arg10 : tensor<?x?x?x?x8xf32>) at(%79, %80, %82, %arg11, %c0_i32 : i32, i32, i32, i32, i32)
      }
      %84 = arith.subi %39, %79 : i32
      %85 = arith.subi %65, %c1_i32 : i32
      %86 = arith.addi %84, %85 : i32
      %87 = arith.divui %86, %65 : i32
      scf.for %arg11 = %c0_i32 to %87 step %c1_i32  : i32 {
        %88 = arith.muli %78, %39 : i32
        %89 = arith.muli %arg11, %65 : i32
        %90 = arith.addi %88, %89 : i32
        %91 = arith.addi %90, %79 : i32
        %92 = arith.maxsi %39, %c1_i32 : i32
        %93 = arith.divui %91, %92 : i32
        %94 = arith.muli %93, %92 : i32
        %95 = arith.subi %91, %94 : i32
        %96 = arith.divui %93, %14 : i32
        %97 = arith.muli %96, %14 : i32
        %98 = arith.subi %93, %97 : i32
        %first_query = arith.muli %95, %c8_i32 : i32
        %99 = arith.subi %36, %first_query : i32
        %100 = arith.minsi %99, %c8_i32 : i32
        %101 = arith.maxsi %100, %c0_i32 : i32
        %key = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %k : tensor<?x?x?x8xf32> at(%96, %98, %first_query, %c0_i32 : i32, i32, i32, i32) live(%101 : i32) -> tensor<8x8xf32>
        %value = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %v : tensor<?x?x?x8xf32> at(%96, %98, %first_query, %c0_i32 : i32, i32, i32, i32) live(%101 : i32) -> tensor<8x8xf32>
        %102 = arith.subi %27, %36 : i32
        %103 = arith.addi %first_query, %102 : i32
        %104 = arith.addi %103, %101 : i32
        %105 = arith.subi %104, %c1_i32 : i32
        %106 = arith.maxsi %103, %c0_i32 : i32
        %107 = arith.subi %27, %106 : i32
        %108 = arith.maxsi %107, %c0_i32 : i32
        %109 = arith.addi %108, %c7_i32 : i32
        %110 = arith.divui %109, %c8_i32 : i32
        %111 = attn.broadcast %cst_20 : f32 -> tensor<8x8xf32>
        %d_value:2 = scf.for %arg12 = %c0_i32 to %110 step %c1_i32 iter_args(%arg13 = %111, %arg14 = %111) -> (tensor<8x8xf32>, tensor<8x8xf32>)  : i32 {
          %113 = arith.muli %arg12, %c8_i32 : i32
          %first_key = arith.addi %113, %106 : i32
          %114 = arith.subi %27, %first_key : i32
          %live_keys = arith.minsi %114, %c8_i32 : i32
          %115 = arith.cmpi slt, %live_keys, %c8_i32 : i32
          %116 = arith.cmpi slt, %first_key, %105 : i32
          %partial = arith.ori %115, %116 : i1
          %shift = attn.load {columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c0_i32, %96, %98, %first_key : i32, i32, i32, i32) -> tensor<1x8xf32>
          %minus_delta = attn.load {columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c2_i32, %96, %98, %first_key : i32, i32, i32, i32) -> tensor<1x8xf32>
          %117 = arith.divui %first_key, %c32_i32 : i32
          %118 = attn.load %50 : tensor<4x?x?x?xf32> at(%c3_i32, %96, %98, %117 : i32, i32, i32, i32) -> f32
          %far = arith.cmpf ogt, %118, %cst_20 : f32
          %119 = attn.iota -> tensor<8xi32>
          %query = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %q : tensor<?x?x?x8xf32> at(%96, %98, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<8x8xf32>
          %qk = attn.matmul {transpose_rhs} ins(%key, %query : tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
          %output_gradient = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %d_output : tensor<?x?x?x8xf32> at(%96, %98, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<8x8xf32>
          %dp = attn.matmul {transpose_rhs} ins(%value, %output_gradient : tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
          %120 = attn.broadcast %cst : f32 -> tensor<8x8xf32>
          %121 = scf.if %far -> (tensor<8x8xf32>) {
            %origin = attn.load {columns = array<i64: 3>} %50 : tensor<4x?x?x?xf32> at(%c1_i32, %96, %98, %first_key : i32, i32, i32, i32) -> tensor<1x8xf32>
            %131 = arith.mulf %qk, %120 : tensor<8x8xf32>
            %132 = attn.broadcast %origin : tensor<1x8xf32> -> tensor<8x8xf32>
            %133 = arith.subf %131, %132 : tensor<8x8xf32>
            %cst_22 = arith.constant 1.000000e+00 : f32
            %134 = arith.divf %cst_22, %cst fastmath<afn> : f32
            %135 = attn.broadcast %134 : f32 -> tensor<8x8xf32>
            %136 = arith.mulf %133, %135 : tensor<8x8xf32>
            scf.yield %136 : tensor<8x8xf32>
          } else {
            scf.yield %qk : tensor<8x8xf32>
          }
          %cst_21 = arith.constant 1.44269502 : f32
          %122 = arith.mulf %cst, %cst_21 : f32
          %123 = attn.broadcast %122 : f32 -> tensor<8x8xf32>
          %124 = attn.broadcast %shift : tensor<1x8xf32> -> tensor<8x8xf32>
          %125 = math.fma %121, %123, %124 : tensor<8x8xf32>
          %weights = math.exp2 %125 : tensor<8x8xf32>
          %126 = attn.broadcast %minus_delta : tensor<1x8xf32> -> tensor<8x8xf32>
          %127 = arith.addf %dp, %126 : tensor<8x8xf32>
          %128 = arith.mulf %weights, %127 : tensor<8x8xf32>
          %p:2 = scf.if %partial -> (tensor<8x8xf32>, tensor<8x8xf32>) {
            %131 = attn.iota -> tensor<1x8xi32>
            %132 = arith.subi %103, %first_key : i32
            %133 = attn.broadcast %132 : i32 -> tensor<8xi32>
            %134 = arith.addi %119, %133 : tensor<8xi32>
            %135 = attn.broadcast %live_keys : i32 -> tensor<1x8xi32>
            %136 = arith.cmpi slt, %131, %135 : tensor<1x8xi32>
            %137 = attn.broadcast %131 : tensor<1x8xi32> -> tensor<8x8xi32>
            %138 = attn.broadcast %134 : tensor<8xi32> -> tensor<8x8xi32>
            %139 = arith.cmpi sge, %137, %138 : tensor<8x8xi32>
            %140 = attn.broadcast %136 : tensor<1x8xi1> -> tensor<8x8xi1>
            %141 = arith.andi %140, %139 : tensor<8x8xi1>
            %142 = arith.select %141, %weights, %111 : tensor<8x8xi1>, tensor<8x8xf32>
            %143 = arith.select %141, %128, %111 : tensor<8x8xi1>, tensor<8x8xf32>
            scf.yield %142, %143 : tensor<8x8xf32>, tensor<8x8xf32>
          } else {
            scf.yield %weights, %128 : tensor<8x8xf32>, tensor<8x8xf32>
          }
          %129 = attn.matmul ins(%p#0, %output_gradient : tensor<8x8xf32>, tensor<8x8xf32>) plus(%arg13 : tensor<8x8xf32>) -> tensor<8x8xf32>
          %130 = attn.matmul ins(%p#1, %query : tensor<8x8xf32>, tensor<8x8xf32>) plus(%arg14 : tensor<8x8xf32>) -> tensor<8x8xf32>
          attn.matmul_add {columns = array<i64: 4>, rows = array<i64: 3>} ins(%p#1, %key : tensor<8x8xf32>, tensor<8x8xf32>) terms(%101 : i32) into(%arg10 : tensor<?x?x?x?x8xf32>) at(%79, %96, %98, %first_key, %c0_i32 : i32, i32, i32, i32, i32) live(%live_keys : i32)
          scf.yield %129, %130 : tensor<8x8xf32>, tensor<8x8xf32>
        }
        attn.store {columns = array<i64: 3>, rows = array<i64: 2>} %d_value#0 : tensor<8x8xf32> into(%arg8 : tensor<?x?x?x8xf32>) at(%96, %98, %first_query, %c0_i32 : i32, i32, i32, i32) live(%101 : i32)
        %112 = attn.broadcast %cst : f32 -> tensor<8x8xf32>
        %d_key = arith.mulf %d_value#1, %112 : tensor<8x8xf32>
        attn.store {columns = array<i64: 3>, rows = array<i64: 2>} %d_key : tensor<8x8xf32> into(%arg9 : tensor<?x?x?x8xf32>) at(%96, %98, %first_query, %c0_i32 : i32, i32, i32, i32) live(%101 : i32)
      }
      attn.yield
    } -> tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>, tensor<?x?x?x?x8xf32>
    %73 = arith.addi %27, %c7_i32 : i32
    %74 = arith.divui %73, %c8_i32 : i32
    %75 = tensor.empty(%45, %46, %67) : tensor<?x?x?x8xf32>
    %76 = arith.muli %40, %74 : i32
    %77 = attn.grid count(%76 : i32) outs(%75 : tensor<?x?x?x8xf32>) {
    ^bb0(%item: i32, %arg8: tensor<?x?x?x8xf32>):
      %78 = arith.divui %item, %74 : i32
      %79 = arith.muli %78, %74 : i32
      %80 = arith.subi %item, %79 : i32
      %81 = arith.divui %78, %14 : i32
      %82 = arith.muli %81, %14 : i32
      %83 = arith.subi %78, %82 : i32
      %84 = arith.muli %80, %c8_i32 : i32
      %85 = arith.subi %27, %84 : i32
      %86 = arith.minsi %85, %c8_i32 : i32
      %cst_20 = arith.constant 0.000000e+00 : f32
      %87 = attn.broadcast %cst_20 : f32 -> tensor<8x8xf32>
      %c0_i32 = arith.constant 0 : i32
      %88 = scf.for %arg9 = %c0_i32 to %65 step %c1_i32 iter_args(%arg10 = %87) -> (tensor<8x8xf32>)  : i32 {
        %91 = attn.load {columns = array<i64: 4>, rows = array<i64: 3>} %72#2 : tensor<?x?x?x?x8xf32> at(%arg9, %81, %83, %84, %c0_i32 : i32, i32, i32, i32, i32) live(%86 : i32) -> tensor<8x8xf32>
        %92 = arith.addf %arg10, %91 : tensor<8x8xf32>
        scf.yield %92 : tensor<8x8xf32>
      }
      %89 = attn.broadcast %cst : f32 -> tensor<8x8xf32>
      %90 = arith.mulf %88, %89 : tensor<8x8xf32>
      attn.store {columns = array<i64: 3>, rows = array<i64: 2>} %90 : tensor<8x8xf32> into(%arg8 : tensor<?x?x?x8xf32>) at(%81, %83, %84, %c0_i32 : i32, i32, i32, i32) live(%86 : i32)
      attn.yield
    } -> tensor<?x?x?x8xf32>
    return %77, %72#1, %72#0 : tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>, tensor<?x?x?x8xf32>
  }
}
