#padded = #attn_gpu.padded<rows = 64, columns = 64, swizzle = 8>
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
    %c2_i32 = arith.constant 2 : i32
    %27 = arith.divui %15, %c2_i32 : i32
    %28 = arith.cmpi sge, %27, %2 : i32
    %c16_i32 = arith.constant 16 : i32
    %29 = arith.cmpi slt, %18, %c16_i32 : i32
    %30 = arith.andi %28, %29 : i1
    %31 = arith.select %30, %c1_i32, %26 : i32
    %32 = arith.maxsi %22, %31 : i32
    %33 = arith.minsi %32, %19 : i32
    %34 = arith.maxsi %33, %c1_i32 : i32
    %35 = tensor.empty(%3, %6, %4) : tensor<?x?x?x64xf16>
    %out = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 20480 : i64, stages = 3 : i64, warps = 4 : i64, workers = 216 : i64}, direct, stage = "allocated", target = "sm_80", warps = 4 : i64} count(%20 : i32) outs(%35 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x64xf16>):
      %q_buffer = attn_gpu.buffer {offset = 0 : i64, stages = 1 : i64, tiles = [tensor<64x64xf16, #padded>]} -> !attn_gpu.handle
      %k_buffer = attn_gpu.buffer {offset = 8192 : i64, stages = 3 : i64, tiles = [tensor<64x64xf16, #padded>]} -> !attn_gpu.handle
      %v_buffer = attn_gpu.buffer {offset = 32768 : i64, stages = 3 : i64, tiles = [tensor<64x64xf16, #padded>]} -> !attn_gpu.handle
      %36 = arith.subi %34, %c1_i32 : i32
      %37 = arith.addi %19, %36 : i32
      %38 = arith.divui %37, %34 : i32
      %39 = arith.muli %38, %34 : i32
      %40 = arith.subi %39, %19 : i32
      %41 = arith.muli %40, %23 : i32
      %42 = arith.addi %item, %41 : i32
      %43 = arith.muli %23, %34 : i32
      %44 = arith.divui %42, %43 : i32
      %45 = arith.muli %44, %34 : i32
      %46 = arith.subi %34, %40 : i32
      %47 = arith.addi %45, %46 : i32
      %48 = arith.subi %47, %34 : i32
      %c0_i32 = arith.constant 0 : i32
      %49 = arith.maxsi %48, %c0_i32 : i32
      %50 = arith.muli %49, %23 : i32
      %51 = arith.subi %item, %50 : i32
      %52 = arith.subi %47, %49 : i32
      %53 = arith.divui %51, %52 : i32
      %54 = arith.muli %53, %52 : i32
      %55 = arith.subi %51, %54 : i32
      %56 = arith.addi %49, %55 : i32
      %57 = arith.subi %24, %53 : i32
      %58 = arith.divui %56, %5 : i32
      %59 = arith.muli %58, %5 : i32
      %60 = arith.subi %56, %59 : i32
      %first_query = arith.muli %57, %c64_i32 : i32
      %61 = arith.subi %2, %first_query : i32
      %62 = arith.minsi %61, %c64_i32 : i32
      %63 = arith.maxsi %62, %c0_i32 : i32
      %c0_i32_10 = arith.constant 0 : i32
      %q_11 = attn_gpu.stage %q_buffer : !attn_gpu.handle turn(%c0_i32_10 : i32) -> tensor<64x64xf16, #padded>
      attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %q : tensor<?x?x?x64xf16> at(%58, %60, %first_query, %c0_i32 : i32, i32, i32, i32) live(%63 : i32) into(%q_11 : tensor<64x64xf16, #padded>)
      %64 = attn.broadcast %cst_3 : f32 -> tensor<64x64xf32, #mma>
      %65 = attn.broadcast %cst_4 : f32 -> tensor<64xf32, #mma1>
      %66 = attn.broadcast %cst_3 : f32 -> tensor<64xf32, #mma1>
      %67 = arith.subi %15, %2 : i32
      %68 = arith.addi %first_query, %67 : i32
      %69 = arith.addi %68, %63 : i32
      %70 = arith.subi %69, %c1_i32 : i32
      %71 = arith.addi %70, %c1_i32 : i32
      %72 = arith.minsi %71, %15 : i32
      %73 = arith.maxsi %72, %c0_i32 : i32
      %74 = arith.addi %73, %c63_i32 : i32
      %75 = arith.divui %74, %c64_i32 : i32
      %cst_12 = arith.constant 2.500000e-01 : f32
      %76 = attn.broadcast %cst_12 : f32 -> tensor<64x4xf32, #mma1>
      %77 = attn.broadcast %66 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
      %78 = arith.mulf %77, %76 : tensor<64x4xf32, #mma1>
      %79 = arith.cmpi slt, %c0_i32, %75 : i32
      scf.if %79 {
        %first_key = arith.muli %c0_i32, %c64_i32 : i32
        %88 = arith.subi %73, %first_key : i32
        %live_keys = arith.minsi %88, %c64_i32 : i32
        %c0_i32_16 = arith.constant 0 : i32
        %k_17 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%c0_i32_16 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %k : tensor<?x?x?x64xf16> at(%58, %60, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%k_17 : tensor<64x64xf16, #padded>)
        %first_key_18 = arith.muli %c0_i32, %c64_i32 : i32
        %89 = arith.subi %73, %first_key_18 : i32
        %live_keys_19 = arith.minsi %89, %c64_i32 : i32
        %c0_i32_20 = arith.constant 0 : i32
        %v_21 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%c0_i32_20 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %v : tensor<?x?x?x64xf16> at(%58, %60, %first_key_18, %c0_i32 : i32, i32, i32, i32) live(%live_keys_19 : i32) into(%v_21 : tensor<64x64xf16, #padded>)
        attn_gpu.commit_group
        %90 = arith.addi %c0_i32, %c1_i32 : i32
        %91 = arith.cmpi slt, %90, %75 : i32
        %92 = arith.select %91, %90, %c0_i32 : i32
        %first_key_22 = arith.muli %92, %c64_i32 : i32
        %93 = arith.subi %73, %first_key_22 : i32
        %live_keys_23 = arith.minsi %93, %c64_i32 : i32
        %c0_i32_24 = arith.constant 0 : i32
        %94 = arith.select %91, %live_keys_23, %c0_i32_24 : i32
        %c1_i32_25 = arith.constant 1 : i32
        %k_26 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%c1_i32_25 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %k : tensor<?x?x?x64xf16> at(%58, %60, %first_key_22, %c0_i32 : i32, i32, i32, i32) live(%94 : i32) into(%k_26 : tensor<64x64xf16, #padded>)
        %95 = arith.addi %c0_i32, %c1_i32 : i32
        %96 = arith.cmpi slt, %95, %75 : i32
        %97 = arith.select %96, %95, %c0_i32 : i32
        %first_key_27 = arith.muli %97, %c64_i32 : i32
        %98 = arith.subi %73, %first_key_27 : i32
        %live_keys_28 = arith.minsi %98, %c64_i32 : i32
        %c0_i32_29 = arith.constant 0 : i32
        %99 = arith.select %96, %live_keys_28, %c0_i32_29 : i32
        %c1_i32_30 = arith.constant 1 : i32
        %v_31 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%c1_i32_30 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %v : tensor<?x?x?x64xf16> at(%58, %60, %first_key_27, %c0_i32 : i32, i32, i32, i32) live(%99 : i32) into(%v_31 : tensor<64x64xf16, #padded>)
        attn_gpu.commit_group
      } else {
      }
      attn_gpu.commit_group
      attn_gpu.wait_group {in_flight = 0 : i64}
      attn_gpu.barrier
      %c0_i32_13 = arith.constant 0 : i32
      %80:4 = scf.for %arg5 = %c0_i32 to %75 step %c1_i32 iter_args(%acc = %64, %max = %65, %sum = %78, %turn = %c0_i32_13) -> (tensor<64x64xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>, i32)  : i32 {
        %k_16 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%turn : i32) -> tensor<64x64xf16, #padded>
        %v_17 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%turn : i32) -> tensor<64x64xf16, #padded>
        %first_key = arith.muli %arg5, %c64_i32 : i32
        %88 = arith.subi %73, %first_key : i32
        %live_keys = arith.minsi %88, %c64_i32 : i32
        %89 = arith.cmpi slt, %live_keys, %c64_i32 : i32
        %c-63_i32 = arith.constant -63 : i32
        %90 = arith.addi %68, %c-63_i32 : i32
        %91 = arith.cmpi sgt, %first_key, %90 : i32
        %partial = arith.ori %89, %91 : i1
        attn_gpu.wait_group {in_flight = 1 : i64}
        attn_gpu.barrier
        %c2_i32_18 = arith.constant 2 : i32
        %92 = arith.muli %c1_i32, %c2_i32_18 : i32
        %93 = arith.addi %arg5, %92 : i32
        %94 = arith.cmpi slt, %93, %75 : i32
        %95 = arith.select %94, %93, %arg5 : i32
        %first_key_19 = arith.muli %95, %c64_i32 : i32
        %96 = arith.subi %73, %first_key_19 : i32
        %live_keys_20 = arith.minsi %96, %c64_i32 : i32
        %c0_i32_21 = arith.constant 0 : i32
        %97 = arith.select %94, %live_keys_20, %c0_i32_21 : i32
        %c2_i32_22 = arith.constant 2 : i32
        %98 = arith.addi %turn, %c2_i32_22 : i32
        %k_23 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%98 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %k : tensor<?x?x?x64xf16> at(%58, %60, %first_key_19, %c0_i32 : i32, i32, i32, i32) live(%97 : i32) into(%k_23 : tensor<64x64xf16, #padded>)
        %c2_i32_24 = arith.constant 2 : i32
        %99 = arith.muli %c1_i32, %c2_i32_24 : i32
        %100 = arith.addi %arg5, %99 : i32
        %101 = arith.cmpi slt, %100, %75 : i32
        %102 = arith.select %101, %100, %arg5 : i32
        %first_key_25 = arith.muli %102, %c64_i32 : i32
        %103 = arith.subi %73, %first_key_25 : i32
        %live_keys_26 = arith.minsi %103, %c64_i32 : i32
        %c0_i32_27 = arith.constant 0 : i32
        %104 = arith.select %101, %live_keys_26, %c0_i32_27 : i32
        %c2_i32_28 = arith.constant 2 : i32
        %105 = arith.addi %turn, %c2_i32_28 : i32
        %v_29 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%105 : i32) -> tensor<64x64xf16, #padded>
        attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked} %v : tensor<?x?x?x64xf16> at(%58, %60, %first_key_25, %c0_i32 : i32, i32, i32, i32) live(%104 : i32) into(%v_29 : tensor<64x64xf16, #padded>)
        attn_gpu.commit_group
        %qk = attn_gpu.mma {instruction = "NV_MMA_SYNC_F32_16x8x16_F16", k_run = 2 : i64, transpose_rhs} ins(%q_11, %k_16 : tensor<64x64xf16, #padded>, tensor<64x64xf16, #padded>) -> tensor<64x64xf32, #mma>
        %106 = attn.broadcast %cst : f32 -> tensor<64x64xf32, #mma>
        %scores = scf.if %partial -> (tensor<64x64xf32, #mma>) {
          %124 = attn.iota -> tensor<64xi32, #mma1>
          %125 = arith.subi %68, %first_key : i32
          %126 = attn.broadcast %125 : i32 -> tensor<64xi32, #mma1>
          %127 = arith.addi %124, %126 : tensor<64xi32, #mma1>
          %128 = attn.broadcast %c1_i32 : i32 -> tensor<64xi32, #mma1>
          %129 = arith.addi %127, %128 : tensor<64xi32, #mma1>
          %130 = attn.broadcast %live_keys : i32 -> tensor<64xi32, #mma1>
          %131 = arith.minsi %130, %129 : tensor<64xi32, #mma1>
          %132 = attn_gpu.column_mask stop(%131 : tensor<64xi32, #mma1>) -> tensor<64x64xi1, #mma>
          %133 = attn.broadcast %cst_4 : f32 -> tensor<64x64xf32, #mma>
          %134 = arith.select %132, %qk, %133 : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
          scf.yield %134 : tensor<64x64xf32, #mma>
        } else {
          scf.yield %qk : tensor<64x64xf32, #mma>
        }
        %107 = math.absf %max : tensor<64xf32, #mma1>
        %cst_30 = arith.constant 4.096000e+03 : f32
        %108 = attn.broadcast %cst_30 : f32 -> tensor<64xf32, #mma1>
        %109 = arith.cmpf ogt, %107, %108 : tensor<64xf32, #mma1>
        %110 = attn.any %109 : tensor<64xi1, #mma1> -> i1
        %true = arith.constant true
        %111 = arith.xori %110, %true : i1
        %cst_31 = arith.constant 0x7F800000 : f32
        %112 = attn.broadcast %cst_31 : f32 -> tensor<64xf32, #mma1>
        %113:2 = scf.if %111 -> (tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>) {
          %cst_36 = arith.constant -1.44269502 : f32
          %124 = attn.broadcast %cst_36 : f32 -> tensor<64xf32, #mma1>
          %125 = arith.mulf %max, %124 : tensor<64xf32, #mma1>
          %cst_37 = arith.constant 1.44269502 : f32
          %126 = arith.mulf %cst, %cst_37 : f32
          %127 = attn.broadcast %126 : f32 -> tensor<64x64xf32, #mma>
          %128 = attn.broadcast %125 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
          %129 = math.fma %scores, %127, %128 : tensor<64x64xf32, #mma>
          %130 = math.exp2 %129 : tensor<64x64xf32, #mma>
          %131 = attn_gpu.lane_sums %130 : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
          %132 = attn_gpu.to_operand %130 : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
          scf.yield %132, %131 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>
        } else {
          %cst_36 = arith.constant 2.500000e-01 : f32
          %124 = attn.broadcast %cst_36 : f32 -> tensor<64x4xf32, #mma1>
          %125 = attn.broadcast %112 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
          %126 = arith.mulf %125, %124 : tensor<64x4xf32, #mma1>
          %127 = attn_gpu.to_operand %64 : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
          scf.yield %127, %126 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>
        }
        %cst_32 = arith.constant 3.276800e+04 : f32
        %114 = attn.broadcast %cst_32 : f32 -> tensor<64xf32, #mma1>
        %cst_33 = arith.constant 2.500000e-01 : f32
        %115 = attn.broadcast %cst_33 : f32 -> tensor<64x4xf32, #mma1>
        %116 = attn.broadcast %114 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
        %117 = arith.mulf %116, %115 : tensor<64x4xf32, #mma1>
        %118 = arith.cmpf ogt, %113#1, %117 : tensor<64x4xf32, #mma1>
        %max_moves = attn_gpu.vote %118 : tensor<64x4xi1, #mma1> -> i1
        %cst_34 = arith.constant 1.000000e+00 : f32
        %119 = attn.broadcast %cst_34 : f32 -> tensor<64xf32, #mma1>
        %120:4 = scf.if %max_moves -> (tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>) {
          %124 = attn.reduce {kind = "max"} %scores : tensor<64x64xf32, #mma> -> tensor<64xf32, #mma1>
          %125 = attn.broadcast %cst : f32 -> tensor<64xf32, #mma1>
          %126 = arith.mulf %124, %125 : tensor<64xf32, #mma1>
          %new_max = arith.maxnumf %max, %126 : tensor<64xf32, #mma1>
          %127 = arith.cmpf oeq, %new_max, %65 : tensor<64xf32, #mma1>
          %128 = arith.select %127, %66, %new_max : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
          %129 = arith.subf %max, %128 : tensor<64xf32, #mma1>
          %cst_36 = arith.constant 1.44269502 : f32
          %130 = attn.broadcast %cst_36 : f32 -> tensor<64xf32, #mma1>
          %131 = arith.mulf %129, %130 : tensor<64xf32, #mma1>
          %rescale = math.exp2 %131 : tensor<64xf32, #mma1>
          %132 = math.absf %128 : tensor<64xf32, #mma1>
          %133 = arith.cmpf ogt, %132, %108 : tensor<64xf32, #mma1>
          %134 = attn.any %133 : tensor<64xi1, #mma1> -> i1
          %135 = scf.if %134 -> (tensor<64x64xf32, #mma>) {
            %145 = arith.mulf %scores, %106 : tensor<64x64xf32, #mma>
            %146 = attn.broadcast %128 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
            %147 = arith.subf %145, %146 : tensor<64x64xf32, #mma>
            %148 = arith.divf %cst_34, %cst fastmath<afn> : f32
            %149 = attn.broadcast %148 : f32 -> tensor<64x64xf32, #mma>
            %150 = arith.mulf %147, %149 : tensor<64x64xf32, #mma>
            %151 = attn.broadcast %133 : tensor<64xi1, #mma1> -> tensor<64x64xi1, #mma>
            %152 = arith.select %151, %150, %scores : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
            scf.yield %152 : tensor<64x64xf32, #mma>
          } else {
            scf.yield %scores : tensor<64x64xf32, #mma>
          }
          %cst_37 = arith.constant -1.44269502 : f32
          %136 = attn.broadcast %cst_37 : f32 -> tensor<64xf32, #mma1>
          %137 = arith.mulf %128, %136 : tensor<64xf32, #mma1>
          %138 = arith.select %133, %66, %137 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
          %139 = arith.mulf %cst, %cst_36 : f32
          %140 = attn.broadcast %139 : f32 -> tensor<64x64xf32, #mma>
          %141 = attn.broadcast %138 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
          %142 = math.fma %135, %140, %141 : tensor<64x64xf32, #mma>
          %weights = math.exp2 %142 : tensor<64x64xf32, #mma>
          %143 = attn_gpu.lane_sums %weights : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
          %144 = attn_gpu.to_operand %weights : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
          scf.yield %144, %143, %new_max, %rescale : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
        } else {
          scf.yield %113#0, %113#1, %max, %119 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
        }
        %121 = scf.if %max_moves -> (tensor<64x64xf32, #mma>) {
          %124 = attn.broadcast %120#3 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
          %125 = arith.mulf %acc, %124 : tensor<64x64xf32, #mma>
          scf.yield %125 : tensor<64x64xf32, #mma>
        } else {
          scf.yield %acc : tensor<64x64xf32, #mma>
        }
        %122 = attn.broadcast %120#3 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
        %new_sum = math.fma %sum, %122, %120#1 fastmath<reassoc> : tensor<64x4xf32, #mma1>
        %pv = attn_gpu.mma {instruction = "NV_MMA_SYNC_F32_16x8x16_F16", k_run = 2 : i64} ins(%120#0, %v_17 : tensor<64x64xf16, #operand>, tensor<64x64xf16, #padded>) plus(%121 : tensor<64x64xf32, #mma>) -> tensor<64x64xf32, #mma>
        %c1_i32_35 = arith.constant 1 : i32
        %123 = arith.addi %turn, %c1_i32_35 : i32
        scf.yield %pv, %120#2, %new_sum, %123 : tensor<64x64xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>, i32
      }
      attn_gpu.wait_group {in_flight = 0 : i64}
      %81 = attn.reduce {kind = "add"} %80#2 : tensor<64x4xf32, #mma1> -> tensor<64xf32, #mma1>
      %82 = arith.cmpf oeq, %81, %66 : tensor<64xf32, #mma1>
      %cst_14 = arith.constant 1.000000e+00 : f32
      %83 = attn.broadcast %cst_14 : f32 -> tensor<64xf32, #mma1>
      %84 = arith.divf %83, %81 fastmath<afn> : tensor<64xf32, #mma1>
      %85 = arith.select %82, %66, %84 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
      %86 = attn.broadcast %85 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
      %out_15 = arith.mulf %80#0, %86 : tensor<64x64xf32, #mma>
      %87 = arith.truncf %out_15 : tensor<64x64xf32, #mma> to tensor<64x64xf16, #mma>
      attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %87 : tensor<64x64xf16, #mma> into(%arg4 : tensor<?x?x?x64xf16>) at(%58, %60, %first_query, %c0_i32 : i32, i32, i32, i32) live(%63 : i32)
      attn.yield
    } -> tensor<?x?x?x64xf16>
    return %out : tensor<?x?x?x64xf16>
  }
}
