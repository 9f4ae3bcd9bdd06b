#swizzled = #attn_gpu.swizzled<rows = 128>
#mma = #attn_gpu.mma<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16>
#mma1 = #attn_gpu.mma<warps = 8, lanes_per_row = 4, rows = 128, warp_rows = 16>
#swizzled1 = #attn_gpu.swizzled<rows = 64>
#operand = #attn_gpu.operand<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, columns = 64, k_run = 2>
module {
  func.func @main(%q: tensor<?x?x?x64xf16>, %k: tensor<?x?x?x64xf16>, %v: tensor<?x?x?x64xf16>) -> tensor<?x?x?x64xf16> {
    %c1 = arith.constant 1 : index
    %dim = tensor.dim %k, %c1 : tensor<?x?x?x64xf16>
    %0 = arith.index_cast %dim : index to i32
    %cst = arith.constant 1.250000e-01 : f32
    %c0 = arith.constant 0 : index
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x64xf16>
    %1 = arith.index_cast %dim_0 : index to i32
    %c2 = arith.constant 2 : index
    %dim_1 = tensor.dim %q, %c2 : tensor<?x?x?x64xf16>
    %2 = arith.index_cast %dim_1 : index to i32
    %3 = arith.index_cast %1 : i32 to index
    %4 = arith.index_cast %2 : i32 to index
    %dim_2 = tensor.dim %q, %c1 : tensor<?x?x?x64xf16>
    %5 = arith.index_cast %dim_2 : index to i32
    %6 = arith.index_cast %5 : i32 to index
    %cst_3 = arith.constant 0.000000e+00 : f32
    %cst_4 = arith.constant 0xFF800000 : f32
    %dim_5 = tensor.dim %k, %c0 : tensor<?x?x?x64xf16>
    %7 = arith.index_cast %dim_5 : index to i32
    %8 = arith.cmpi eq, %7, %1 : i32
    cf.assert %8, "axis 0 of key must be as long as axis 0 of query"
    %dim_6 = tensor.dim %v, %c0 : tensor<?x?x?x64xf16>
    %9 = arith.index_cast %dim_6 : index to i32
    %10 = arith.cmpi eq, %9, %1 : i32
    cf.assert %10, "axis 0 of value must be as long as axis 0 of query"
    %11 = arith.cmpi eq, %0, %5 : i32
    cf.assert %11, "axis 1 of key must be as long as axis 1 of query"
    %dim_7 = tensor.dim %v, %c1 : tensor<?x?x?x64xf16>
    %12 = arith.index_cast %dim_7 : index to i32
    %13 = arith.cmpi eq, %12, %5 : i32
    cf.assert %13, "axis 1 of value must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c2 : tensor<?x?x?x64xf16>
    %14 = arith.index_cast %dim_8 : index to i32
    %dim_9 = tensor.dim %k, %c2 : tensor<?x?x?x64xf16>
    %15 = arith.index_cast %dim_9 : index to i32
    %16 = arith.cmpi eq, %14, %15 : i32
    cf.assert %16, "axis 2 of value must be as long as axis 2 of key"
    %c127_i32 = arith.constant 127 : i32
    %17 = arith.addi %2, %c127_i32 : i32
    %c128_i32 = arith.constant 128 : i32
    %18 = arith.divui %17, %c128_i32 : i32
    %19 = arith.muli %1, %5 : i32
    %20 = arith.muli %19, %18 : i32
    %c1_i32 = arith.constant 1 : i32
    %21 = arith.maxsi %15, %c1_i32 : i32
    %c51200_i32 = arith.constant 51200 : i32
    %22 = arith.divui %c51200_i32, %21 : i32
    %23 = arith.maxsi %18, %c1_i32 : i32
    %24 = arith.subi %23, %c1_i32 : i32
    %c396_i32 = arith.constant 396 : i32
    %25 = arith.addi %24, %c396_i32 : i32
    %26 = arith.divui %25, %23 : i32
    %27 = arith.maxsi %22, %26 : i32
    %28 = arith.minsi %27, %19 : i32
    %29 = arith.maxsi %28, %c1_i32 : i32
    %30 = tensor.empty(%3, %6, %4) : tensor<?x?x?x64xf16>
    %out = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 12800 : i64, stages = 2 : i64, workers = 132 : i64}, direct, stage = "layouts", target = "sm_90", warps = 8 : i64} count(%20 : i32) outs(%30 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x64xf16>):
      %31 = arith.subi %29, %c1_i32 : i32
      %32 = arith.addi %19, %31 : i32
      %33 = arith.divui %32, %29 : i32
      %34 = arith.muli %33, %29 : i32
      %35 = arith.subi %34, %19 : i32
      %36 = arith.muli %35, %23 : i32
      %37 = arith.addi %item, %36 : i32
      %38 = arith.muli %23, %29 : i32
      %39 = arith.divui %37, %38 : i32
      %40 = arith.muli %39, %29 : i32
      %41 = arith.subi %29, %35 : i32
      %42 = arith.addi %40, %41 : i32
      %43 = arith.subi %42, %29 : i32
      %c0_i32 = arith.constant 0 : i32
      %44 = arith.maxsi %43, %c0_i32 : i32
      %45 = arith.muli %44, %23 : i32
      %46 = arith.subi %item, %45 : i32
      %47 = arith.subi %42, %44 : i32
      %48 = arith.divui %46, %47 : i32
      %49 = arith.muli %48, %47 : i32
      %50 = arith.subi %46, %49 : i32
      %51 = arith.addi %44, %50 : i32
      %52 = arith.subi %24, %48 : i32
      %53 = arith.divui %51, %5 : i32
      %54 = arith.muli %53, %5 : i32
      %55 = arith.subi %51, %54 : i32
      %first_query = arith.muli %52, %c128_i32 : i32
      %56 = arith.subi %2, %first_query : i32
      %57 = arith.minsi %56, %c128_i32 : i32
      %58 = arith.maxsi %57, %c0_i32 : i32
      %q_10 = attn_gpu.load_shared {aligned, columns = array<i64: 3>, engine = "tma", rows = array<i64: 2>} %q : tensor<?x?x?x64xf16> at(%53, %55, %first_query, %c0_i32 : i32, i32, i32, i32) live(%58 : i32) -> tensor<128x64xf16, #swizzled>
      %59 = attn.broadcast %cst_3 : f32 -> tensor<128x64xf32, #mma>
      %60 = attn.broadcast %cst_4 : f32 -> tensor<128xf32, #mma1>
      %61 = attn.broadcast %cst_3 : f32 -> tensor<128xf32, #mma1>
      %62 = arith.subi %15, %2 : i32
      %63 = arith.addi %first_query, %62 : i32
      %64 = arith.addi %63, %58 : i32
      %65 = arith.subi %64, %c1_i32 : i32
      %66 = arith.addi %65, %c1_i32 : i32
      %67 = arith.minsi %66, %15 : i32
      %68 = arith.maxsi %67, %c0_i32 : i32
      %c63_i32 = arith.constant 63 : i32
      %69 = arith.addi %68, %c63_i32 : i32
      %c64_i32 = arith.constant 64 : i32
      %70 = arith.divui %69, %c64_i32 : i32
      %71:3 = scf.for %arg5 = %c0_i32 to %70 step %c1_i32 iter_args(%acc = %59, %max = %60, %sum = %61) -> (tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>)  : i32 {
        %first_key = arith.muli %arg5, %c64_i32 : i32
        %78 = arith.subi %68, %first_key : i32
        %live_keys = arith.minsi %78, %c64_i32 : i32
        %79 = arith.cmpi slt, %live_keys, %c64_i32 : i32
        %c-63_i32 = arith.constant -63 : i32
        %80 = arith.addi %63, %c-63_i32 : i32
        %81 = arith.cmpi sgt, %first_key, %80 : i32
        %partial = arith.ori %79, %81 : i1
        %k_13 = attn_gpu.load_shared {aligned, columns = array<i64: 3>, engine = "tma", rows = array<i64: 2>} %k : tensor<?x?x?x64xf16> at(%53, %55, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<64x64xf16, #swizzled1>
        %v_14 = attn_gpu.load_shared {aligned, columns = array<i64: 3>, engine = "tma", rows = array<i64: 2>} %v : tensor<?x?x?x64xf16> at(%53, %55, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<64x64xf16, #swizzled1>
        %qk = attn_gpu.mma {instruction = "WGMMA", k_run = 2 : i64, transpose_rhs} ins(%q_10, %k_13 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> tensor<128x64xf32, #mma>
        %82 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
        %scores = scf.if %partial -> (tensor<128x64xf32, #mma>) {
          %96 = attn.iota -> tensor<128xi32, #mma1>
          %97 = attn.iota -> tensor<1x64xi32, #mma>
          %98 = arith.subi %63, %first_key : i32
          %99 = attn.broadcast %98 : i32 -> tensor<128xi32, #mma1>
          %100 = arith.addi %96, %99 : tensor<128xi32, #mma1>
          %101 = attn.broadcast %c1_i32 : i32 -> tensor<128xi32, #mma1>
          %102 = arith.addi %100, %101 : tensor<128xi32, #mma1>
          %103 = attn.broadcast %live_keys : i32 -> tensor<128xi32, #mma1>
          %104 = arith.minsi %103, %102 : tensor<128xi32, #mma1>
          %105 = attn.broadcast %97 : tensor<1x64xi32, #mma> -> tensor<128x64xi32, #mma>
          %106 = attn.broadcast %104 : tensor<128xi32, #mma1> -> tensor<128x64xi32, #mma>
          %107 = arith.cmpi slt, %105, %106 : tensor<128x64xi32, #mma>
          %108 = attn.broadcast %cst_4 : f32 -> tensor<128x64xf32, #mma>
          %109 = arith.select %107, %qk, %108 : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
          scf.yield %109 : tensor<128x64xf32, #mma>
        } else {
          scf.yield %qk : tensor<128x64xf32, #mma>
        }
        %83 = math.absf %max : tensor<128xf32, #mma1>
        %cst_15 = arith.constant 4.096000e+03 : f32
        %84 = attn.broadcast %cst_15 : f32 -> tensor<128xf32, #mma1>
        %85 = arith.cmpf ogt, %83, %84 : tensor<128xf32, #mma1>
        %86 = attn.any %85 : tensor<128xi1, #mma1> -> i1
        %true = arith.constant true
        %87 = arith.xori %86, %true : i1
        %cst_16 = arith.constant 0x7F800000 : f32
        %88 = attn.broadcast %cst_16 : f32 -> tensor<128xf32, #mma1>
        %89:2 = scf.if %87 -> (tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>) {
          %cst_19 = arith.constant -1.44269502 : f32
          %96 = attn.broadcast %cst_19 : f32 -> tensor<128xf32, #mma1>
          %97 = arith.mulf %max, %96 : tensor<128xf32, #mma1>
          %cst_20 = arith.constant 1.44269502 : f32
          %98 = arith.mulf %cst, %cst_20 : f32
          %99 = attn.broadcast %98 : f32 -> tensor<128x64xf32, #mma>
          %100 = attn.broadcast %97 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
          %101 = math.fma %scores, %99, %100 : tensor<128x64xf32, #mma>
          %102 = math.exp2 %101 : tensor<128x64xf32, #mma>
          %103 = attn.reduce {kind = "add"} %102 : tensor<128x64xf32, #mma> -> tensor<128xf32, #mma1>
          scf.yield %102, %103 : tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>
        } else {
          scf.yield %59, %88 : tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>
        }
        %cst_17 = arith.constant 3.276800e+04 : f32
        %90 = attn.broadcast %cst_17 : f32 -> tensor<128xf32, #mma1>
        %91 = arith.cmpf ogt, %89#1, %90 : tensor<128xf32, #mma1>
        %max_moves = attn.any %91 : tensor<128xi1, #mma1> -> i1
        %cst_18 = arith.constant 1.000000e+00 : f32
        %92 = attn.broadcast %cst_18 : f32 -> tensor<128xf32, #mma1>
        %93:4 = scf.if %max_moves -> (tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>) {
          %96 = attn.reduce {kind = "max"} %scores : tensor<128x64xf32, #mma> -> tensor<128xf32, #mma1>
          %97 = attn.broadcast %cst : f32 -> tensor<128xf32, #mma1>
          %98 = arith.mulf %96, %97 : tensor<128xf32, #mma1>
          %new_max = arith.maxnumf %max, %98 : tensor<128xf32, #mma1>
          %99 = arith.cmpf oeq, %new_max, %60 : tensor<128xf32, #mma1>
          %100 = arith.select %99, %61, %new_max : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
          %101 = arith.subf %max, %100 : tensor<128xf32, #mma1>
          %cst_19 = arith.constant 1.44269502 : f32
          %102 = attn.broadcast %cst_19 : f32 -> tensor<128xf32, #mma1>
          %103 = arith.mulf %101, %102 : tensor<128xf32, #mma1>
          %rescale = math.exp2 %103 : tensor<128xf32, #mma1>
          %104 = math.absf %100 : tensor<128xf32, #mma1>
          %105 = arith.cmpf ogt, %104, %84 : tensor<128xf32, #mma1>
          %106 = attn.any %105 : tensor<128xi1, #mma1> -> i1
          %107 = scf.if %106 -> (tensor<128x64xf32, #mma>) {
            %116 = arith.mulf %scores, %82 : tensor<128x64xf32, #mma>
            %117 = attn.broadcast %100 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
            %118 = arith.subf %116, %117 : tensor<128x64xf32, #mma>
            %119 = arith.divf %cst_18, %cst fastmath<afn> : f32
            %120 = attn.broadcast %119 : f32 -> tensor<128x64xf32, #mma>
            %121 = arith.mulf %118, %120 : tensor<128x64xf32, #mma>
            %122 = attn.broadcast %105 : tensor<128xi1, #mma1> -> tensor<128x64xi1, #mma>
            %123 = arith.select %122, %121, %scores : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
            scf.yield %123 : tensor<128x64xf32, #mma>
          } else {
            scf.yield %scores : tensor<128x64xf32, #mma>
          }
          %cst_20 = arith.constant -1.44269502 : f32
          %108 = attn.broadcast %cst_20 : f32 -> tensor<128xf32, #mma1>
          %109 = arith.mulf %100, %108 : tensor<128xf32, #mma1>
          %110 = arith.select %105, %61, %109 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
          %111 = arith.mulf %cst, %cst_19 : f32
          %112 = attn.broadcast %111 : f32 -> tensor<128x64xf32, #mma>
          %113 = attn.broadcast %110 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
          %114 = math.fma %107, %112, %113 : tensor<128x64xf32, #mma>
          %weights = math.exp2 %114 : tensor<128x64xf32, #mma>
          %115 = attn.reduce {kind = "add"} %weights : tensor<128x64xf32, #mma> -> tensor<128xf32, #mma1>
          scf.yield %weights, %115, %new_max, %rescale : tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
        } else {
          scf.yield %89#0, %89#1, %max, %92 : tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
        }
        %94 = scf.if %max_moves -> (tensor<128x64xf32, #mma>) {
          %96 = attn.broadcast %93#3 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
          %97 = arith.mulf %acc, %96 : tensor<128x64xf32, #mma>
          scf.yield %97 : tensor<128x64xf32, #mma>
        } else {
          scf.yield %acc : tensor<128x64xf32, #mma>
        }
        %new_sum = math.fma %sum, %93#3, %93#1 fastmath<reassoc> : tensor<128xf32, #mma1>
        %95 = attn_gpu.to_operand %93#0 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
        %pv = attn_gpu.mma {instruction = "WGMMA", k_run = 2 : i64} ins(%95, %v_14 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%94 : tensor<128x64xf32, #mma>) -> tensor<128x64xf32, #mma>
        scf.yield %pv, %93#2, %new_sum : tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
      }
      %72 = arith.cmpf oeq, %71#2, %61 : tensor<128xf32, #mma1>
      %cst_11 = arith.constant 1.000000e+00 : f32
      %73 = attn.broadcast %cst_11 : f32 -> tensor<128xf32, #mma1>
      %74 = arith.divf %73, %71#2 fastmath<afn> : tensor<128xf32, #mma1>
      %75 = arith.select %72, %61, %74 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
      %76 = attn.broadcast %75 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
      %out_12 = arith.mulf %71#0, %76 : tensor<128x64xf32, #mma>
      %77 = arith.truncf %out_12 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
      attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %77 : tensor<128x64xf16, #mma> into(%arg4 : tensor<?x?x?x64xf16>) at(%53, %55, %first_query, %c0_i32 : i32, i32, i32, i32) live(%58 : i32)
      attn.yield
    } -> tensor<?x?x?x64xf16>
    return %out : tensor<?x?x?x64xf16>
  }
}
