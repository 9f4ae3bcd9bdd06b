#padded = #attn_gpu.padded<rows = 64, columns = 64>
#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 8>
#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>
#mma1 = #attn_gpu.mma<warps = 4, lanes_per_row = 4, rows = 64, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16, columns = 64, k_run = 2>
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
    %c63_i32 = arith.constant 63 : i32
    %17 = arith.addi %2, %c63_i32 : i32
    %c64_i32 = arith.constant 64 : i32
    %18 = arith.divui %17, %c64_i32 : i32
    %19 = arith.muli %1, %5 : i32
    %20 = arith.muli %19, %18 : i32
    %c1_i32 = arith.constant 1 : i32
    %21 = arith.maxsi %15, %c1_i32 : i32
    %c81920_i32 = arith.constant 81920 : i32
    %22 = arith.divui %c81920_i32, %21 : i32
    %23 = arith.maxsi %18, %c1_i32 : i32
    %24 = arith.subi %23, %c1_i32 : i32
    %c648_i32 = arith.constant 648 : i32
    %25 = arith.addi %24, %c648_i32 : i32
    %26 = arith.divui %25, %23 : i32
    %27 = arith.maxsi %22, %26 : i32
    %28 = arith.minsi %27, %19 : i32
    %29 = arith.maxsi %28, %c1_i32 : i32
    %30 = tensor.empty(%3, %6, %4) : tensor<?x?x?x64xf16>
    %out = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 20480 : i64, stages = 3 : i64, warps = 4 : i64, workers = 216 : i64}, direct, stage = "allocated", target = "sm_80", warps = 4 : i64} count(%20 : i32) outs(%30 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x64xf16>):
      %q_buffer = attn_gpu.buffer {offset = 0 : i64, stages = 1 : i64, tiles = [tensor<64x64xf16, #padded>]} -> !attn_gpu.handle
      %k_buffer = attn_gpu.buffer {offset = 9216 : i64, stages = 3 : i64, tiles = [tensor<64x64xf16, #padded>]} -> !attn_gpu.handle
      %v_buffer = attn_gpu.buffer {offset = 36864 : i64, stages = 3 : i64, tiles = [tensor<64x64xf16, #padded>]} -> !attn_gpu.handle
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
      %first_query = arith.muli %52, %c64_i32 : i32
      %56 = arith.subi %2, %first_query : i32
      %57 = arith.minsi %56, %c64_i32 : i32
      %58 = arith.maxsi %57, %c0_i32 : i32
      %c0_i32_10 = arith.constant 0 : i32
      %q_11 = attn_gpu.stage %q_buffer : !attn_gpu.handle turn(%c0_i32_10 : i32) -> tensor<64x64xf16, #padded>
      attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %q : tensor<?x?x?x64xf16> at(%53, %55, %first_query, %c0_i32 : i32, i32, i32, i32) live(%58 : i32) into(%q_11 : tensor<64x64xf16, #padded>)
      %59 = attn.broadcast %cst_3 : f32 -> tensor<64x64xf32, #mma>
      %60 = attn.broadcast %cst_4 : f32 -> tensor<64xf32, #mma1>
      %61 = attn.broadcast %cst_3 : f32 -> tensor<64xf32, #mma1>
      %62 = arith.subi %15, %2 : i32
      %63 = arith.addi %first_query, %62 : i32
      %64 = arith.addi %63, %58 : i32
      %65 = arith.subi %64, %c1_i32 : i32
      %66 = arith.addi %65, %c1_i32 : i32
      %67 = arith.minsi %66, %15 : i32
      %68 = arith.maxsi %67, %c0_i32 : i32
      %69 = arith.addi %68, %c63_i32 : i32
      %70 = arith.divui %69, %c64_i32 : i32
      %cst_12 = arith.constant 2.500000e-01 : f32
      %71 = attn.broadcast %cst_12 : f32 -> tensor<64x4xf32, #mma1>
      %72 = attn.broadcast %61 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
      %73 = arith.mulf %72, %71 : tensor<64x4xf32, #mma1>
      %74 = arith.cmpi slt, %c0_i32, %70 : i32
      scf.if %74 {
        %c0_i32_16 = arith.constant 0 : i32
        %first_key = arith.muli %c0_i32, %c64_i32 : i32
        %83 = arith.subi %68, %first_key : i32
        %live_keys = arith.minsi %83, %c64_i32 : i32
        %k_17 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%c0_i32_16 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %k : tensor<?x?x?x64xf16> at(%53, %55, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%k_17 : tensor<64x64xf16, #padded>)
        %c0_i32_18 = arith.constant 0 : i32
        %first_key_19 = arith.muli %c0_i32, %c64_i32 : i32
        %84 = arith.subi %68, %first_key_19 : i32
        %live_keys_20 = arith.minsi %84, %c64_i32 : i32
        %v_21 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%c0_i32_18 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %v : tensor<?x?x?x64xf16> at(%53, %55, %first_key_19, %c0_i32 : i32, i32, i32, i32) live(%live_keys_20 : i32) into(%v_21 : tensor<64x64xf16, #padded>)
        attn_gpu.commit_group
        %c0_i32_22 = arith.constant 0 : i32
        %85 = arith.addi %c0_i32, %c1_i32 : i32
        %86 = arith.cmpi slt, %85, %70 : i32
        %87 = arith.select %86, %85, %c0_i32 : i32
        %first_key_23 = arith.muli %87, %c64_i32 : i32
        %88 = arith.subi %68, %first_key_23 : i32
        %live_keys_24 = arith.minsi %88, %c64_i32 : i32
        %c0_i32_25 = arith.constant 0 : i32
        %89 = arith.select %86, %live_keys_24, %c0_i32_25 : i32
        %c1_i32_26 = arith.constant 1 : i32
        %90 = arith.addi %c0_i32_22, %c1_i32_26 : i32
        %k_27 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%90 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %k : tensor<?x?x?x64xf16> at(%53, %55, %first_key_23, %c0_i32 : i32, i32, i32, i32) live(%89 : i32) into(%k_27 : tensor<64x64xf16, #padded>)
        %c0_i32_28 = arith.constant 0 : i32
        %91 = arith.addi %c0_i32, %c1_i32 : i32
        %92 = arith.cmpi slt, %91, %70 : i32
        %93 = arith.select %92, %91, %c0_i32 : i32
        %first_key_29 = arith.muli %93, %c64_i32 : i32
        %94 = arith.subi %68, %first_key_29 : i32
        %live_keys_30 = arith.minsi %94, %c64_i32 : i32
        %c0_i32_31 = arith.constant 0 : i32
        %95 = arith.select %92, %live_keys_30, %c0_i32_31 : i32
        %c1_i32_32 = arith.constant 1 : i32
        %96 = arith.addi %c0_i32_28, %c1_i32_32 : i32
        %v_33 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%96 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %v : tensor<?x?x?x64xf16> at(%53, %55, %first_key_29, %c0_i32 : i32, i32, i32, i32) live(%95 : i32) into(%v_33 : tensor<64x64xf16, #padded>)
        attn_gpu.commit_group
      } else {
      }
      attn_gpu.commit_group
      attn_gpu.wait_group {in_flight = 0 : i64}
      attn_gpu.barrier
      %c0_i32_13 = arith.constant 0 : i32
      %75:4 = scf.for %arg5 = %c0_i32 to %70 step %c1_i32 iter_args(%acc = %59, %max = %60, %sum = %73, %turn = %c0_i32_13) -> (tensor<64x64xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>, i32)  : i32 {
        %k_16 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%turn : i32) -> tensor<64x64xf16, #padded>
        %v_17 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%turn : i32) -> tensor<64x64xf16, #padded>
        %first_key = arith.muli %arg5, %c64_i32 : i32
        %83 = arith.subi %68, %first_key : i32
        %live_keys = arith.minsi %83, %c64_i32 : i32
        %84 = arith.cmpi slt, %live_keys, %c64_i32 : i32
        %c-63_i32 = arith.constant -63 : i32
        %85 = arith.addi %63, %c-63_i32 : i32
        %86 = arith.cmpi sgt, %first_key, %85 : i32
        %partial = arith.ori %84, %86 : i1
        attn_gpu.wait_group {in_flight = 1 : i64}
        attn_gpu.barrier
        %c2_i32 = arith.constant 2 : i32
        %87 = arith.muli %c1_i32, %c2_i32 : i32
        %88 = arith.addi %arg5, %87 : i32
        %89 = arith.cmpi slt, %88, %70 : i32
        %90 = arith.select %89, %88, %arg5 : i32
        %first_key_18 = arith.muli %90, %c64_i32 : i32
        %91 = arith.subi %68, %first_key_18 : i32
        %live_keys_19 = arith.minsi %91, %c64_i32 : i32
        %c0_i32_20 = arith.constant 0 : i32
        %92 = arith.select %89, %live_keys_19, %c0_i32_20 : i32
        %c2_i32_21 = arith.constant 2 : i32
        %93 = arith.addi %turn, %c2_i32_21 : i32
        %k_22 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%93 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %k : tensor<?x?x?x64xf16> at(%53, %55, %first_key_18, %c0_i32 : i32, i32, i32, i32) live(%92 : i32) into(%k_22 : tensor<64x64xf16, #padded>)
        %c2_i32_23 = arith.constant 2 : i32
        %94 = arith.muli %c1_i32, %c2_i32_23 : i32
        %95 = arith.addi %arg5, %94 : i32
        %96 = arith.cmpi slt, %95, %70 : i32
        %97 = arith.select %96, %95, %arg5 : i32
        %first_key_24 = arith.muli %97, %c64_i32 : i32
        %98 = arith.subi %68, %first_key_24 : i32
        %live_keys_25 = arith.minsi %98, %c64_i32 : i32
        %c0_i32_26 = arith.constant 0 : i32
        %99 = arith.select %96, %live_keys_25, %c0_i32_26 : i32
        %c2_i32_27 = arith.constant 2 : i32
        %100 = arith.addi %turn, %c2_i32_27 : i32
        %v_28 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%100 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %v : tensor<?x?x?x64xf16> at(%53, %55, %first_key_24, %c0_i32 : i32, i32, i32, i32) live(%99 : i32) into(%v_28 : tensor<64x64xf16, #padded>)
        attn_gpu.commit_group
        %qk = attn_gpu.mma {instruction = "NV_MMA_SYNC_F32_16x8x16_F16", k_run = 2 : i64, transpose_rhs} ins(%q_11, %k_16 : tensor<64x64xf16, #padded>, tensor<64x64xf16, #padded>) -> tensor<64x64xf32, #mma>
        %101 = attn.broadcast %cst : f32 -> tensor<64x64xf32, #mma>
        %scores = scf.if %partial -> (tensor<64x64xf32, #mma>) {
          %119 = attn.iota -> tensor<64xi32, #mma1>
          %120 = arith.subi %63, %first_key : i32
          %121 = attn.broadcast %120 : i32 -> tensor<64xi32, #mma1>
          %122 = arith.addi %119, %121 : tensor<64xi32, #mma1>
          %123 = attn.broadcast %c1_i32 : i32 -> tensor<64xi32, #mma1>
          %124 = arith.addi %122, %123 : tensor<64xi32, #mma1>
          %125 = attn.broadcast %live_keys : i32 -> tensor<64xi32, #mma1>
          %126 = arith.minsi %125, %124 : tensor<64xi32, #mma1>
          %127 = attn_gpu.column_mask stop(%126 : tensor<64xi32, #mma1>) -> tensor<64x64xi1, #mma>
          %128 = attn.broadcast %cst_4 : f32 -> tensor<64x64xf32, #mma>
          %129 = arith.select %127, %qk, %128 : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
          scf.yield %129 : tensor<64x64xf32, #mma>
        } else {
          scf.yield %qk : tensor<64x64xf32, #mma>
        }
        %102 = math.absf %max : tensor<64xf32, #mma1>
        %cst_29 = arith.constant 4.096000e+03 : f32
        %103 = attn.broadcast %cst_29 : f32 -> tensor<64xf32, #mma1>
        %104 = arith.cmpf ogt, %102, %103 : tensor<64xf32, #mma1>
        %105 = attn.any %104 : tensor<64xi1, #mma1> -> i1
        %true = arith.constant true
        %106 = arith.xori %105, %true : i1
        %cst_30 = arith.constant 0x7F800000 : f32
        %107 = attn.broadcast %cst_30 : f32 -> tensor<64xf32, #mma1>
        %108:2 = scf.if %106 -> (tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>) {
          %cst_35 = arith.constant -1.44269502 : f32
          %119 = attn.broadcast %cst_35 : f32 -> tensor<64xf32, #mma1>
          %120 = arith.mulf %max, %119 : tensor<64xf32, #mma1>
          %cst_36 = arith.constant 1.44269502 : f32
          %121 = arith.mulf %cst, %cst_36 : f32
          %122 = attn.broadcast %121 : f32 -> tensor<64x64xf32, #mma>
          %123 = attn.broadcast %120 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
          %124 = math.fma %scores, %122, %123 : tensor<64x64xf32, #mma>
          %125 = math.exp2 %124 : tensor<64x64xf32, #mma>
          %126 = attn_gpu.lane_sums %125 : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
          %127 = attn_gpu.to_operand %125 : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
          scf.yield %127, %126 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>
        } else {
          %cst_35 = arith.constant 2.500000e-01 : f32
          %119 = attn.broadcast %cst_35 : f32 -> tensor<64x4xf32, #mma1>
          %120 = attn.broadcast %107 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
          %121 = arith.mulf %120, %119 : tensor<64x4xf32, #mma1>
          %122 = attn_gpu.to_operand %59 : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
          scf.yield %122, %121 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>
        }
        %cst_31 = arith.constant 3.276800e+04 : f32
        %109 = attn.broadcast %cst_31 : f32 -> tensor<64xf32, #mma1>
        %cst_32 = arith.constant 2.500000e-01 : f32
        %110 = attn.broadcast %cst_32 : f32 -> tensor<64x4xf32, #mma1>
        %111 = attn.broadcast %109 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
        %112 = arith.mulf %111, %110 : tensor<64x4xf32, #mma1>
        %113 = arith.cmpf ogt, %108#1, %112 : tensor<64x4xf32, #mma1>
        %max_moves = attn_gpu.vote %113 : tensor<64x4xi1, #mma1> -> i1
        %cst_33 = arith.constant 1.000000e+00 : f32
        %114 = attn.broadcast %cst_33 : f32 -> tensor<64xf32, #mma1>
        %115:4 = scf.if %max_moves -> (tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>) {
          %119 = attn.reduce {kind = "max"} %scores : tensor<64x64xf32, #mma> -> tensor<64xf32, #mma1>
          %120 = attn.broadcast %cst : f32 -> tensor<64xf32, #mma1>
          %121 = arith.mulf %119, %120 : tensor<64xf32, #mma1>
          %new_max = arith.maxnumf %max, %121 : tensor<64xf32, #mma1>
          %122 = arith.cmpf oeq, %new_max, %60 : tensor<64xf32, #mma1>
          %123 = arith.select %122, %61, %new_max : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
          %124 = arith.subf %max, %123 : tensor<64xf32, #mma1>
          %cst_35 = arith.constant 1.44269502 : f32
          %125 = attn.broadcast %cst_35 : f32 -> tensor<64xf32, #mma1>
          %126 = arith.mulf %124, %125 : tensor<64xf32, #mma1>
          %rescale = math.exp2 %126 : tensor<64xf32, #mma1>
          %127 = math.absf %123 : tensor<64xf32, #mma1>
          %128 = arith.cmpf ogt, %127, %103 : tensor<64xf32, #mma1>
          %129 = attn.any %128 : tensor<64xi1, #mma1> -> i1
          %130 = scf.if %129 -> (tensor<64x64xf32, #mma>) {
            %140 = arith.mulf %scores, %101 : tensor<64x64xf32, #mma>
            %141 = attn.broadcast %123 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
            %142 = arith.subf %140, %141 : tensor<64x64xf32, #mma>
            %143 = arith.divf %cst_33, %cst fastmath<afn> : f32
            %144 = attn.broadcast %143 : f32 -> tensor<64x64xf32, #mma>
            %145 = arith.mulf %142, %144 : tensor<64x64xf32, #mma>
            %146 = attn.broadcast %128 : tensor<64xi1, #mma1> -> tensor<64x64xi1, #mma>
            %147 = arith.select %146, %145, %scores : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
            scf.yield %147 : tensor<64x64xf32, #mma>
          } else {
            scf.yield %scores : tensor<64x64xf32, #mma>
          }
          %cst_36 = arith.constant -1.44269502 : f32
          %131 = attn.broadcast %cst_36 : f32 -> tensor<64xf32, #mma1>
          %132 = arith.mulf %123, %131 : tensor<64xf32, #mma1>
          %133 = arith.select %128, %61, %132 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
          %134 = arith.mulf %cst, %cst_35 : f32
          %135 = attn.broadcast %134 : f32 -> tensor<64x64xf32, #mma>
          %136 = attn.broadcast %133 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
          %137 = math.fma %130, %135, %136 : tensor<64x64xf32, #mma>
          %weights = math.exp2 %137 : tensor<64x64xf32, #mma>
          %138 = attn_gpu.lane_sums %weights : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
          %139 = attn_gpu.to_operand %weights : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
          scf.yield %139, %138, %new_max, %rescale : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
        } else {
          scf.yield %108#0, %108#1, %max, %114 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
        }
        %116 = scf.if %max_moves -> (tensor<64x64xf32, #mma>) {
          %119 = attn.broadcast %115#3 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
          %120 = arith.mulf %acc, %119 : tensor<64x64xf32, #mma>
          scf.yield %120 : tensor<64x64xf32, #mma>
        } else {
          scf.yield %acc : tensor<64x64xf32, #mma>
        }
        %117 = attn.broadcast %115#3 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
        %new_sum = math.fma %sum, %117, %115#1 fastmath<reassoc> : tensor<64x4xf32, #mma1>
        %pv = attn_gpu.mma {instruction = "NV_MMA_SYNC_F32_16x8x16_F16", k_run = 2 : i64} ins(%115#0, %v_17 : tensor<64x64xf16, #operand>, tensor<64x64xf16, #padded>) plus(%116 : tensor<64x64xf32, #mma>) -> tensor<64x64xf32, #mma>
        %c1_i32_34 = arith.constant 1 : i32
        %118 = arith.addi %turn, %c1_i32_34 : i32
        scf.yield %pv, %115#2, %new_sum, %118 : tensor<64x64xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>, i32
      }
      attn_gpu.wait_group {in_flight = 0 : i64}
      %76 = attn.reduce {kind = "add"} %75#2 : tensor<64x4xf32, #mma1> -> tensor<64xf32, #mma1>
      %77 = arith.cmpf oeq, %76, %61 : tensor<64xf32, #mma1>
      %cst_14 = arith.constant 1.000000e+00 : f32
      %78 = attn.broadcast %cst_14 : f32 -> tensor<64xf32, #mma1>
      %79 = arith.divf %78, %76 fastmath<afn> : tensor<64xf32, #mma1>
      %80 = arith.select %77, %61, %79 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
      %81 = attn.broadcast %80 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
      %out_15 = arith.mulf %75#0, %81 : tensor<64x64xf32, #mma>
      %82 = arith.truncf %out_15 : tensor<64x64xf32, #mma> to tensor<64x64xf16, #mma>
      attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %82 : tensor<64x64xf16, #mma> into(%arg4 : tensor<?x?x?x64xf16>) at(%53, %55, %first_query, %c0_i32 : i32, i32, i32, i32) live(%58 : i32)
      attn.yield
    } -> tensor<?x?x?x64xf16>
    return %out : tensor<?x?x?x64xf16>
  }
}
