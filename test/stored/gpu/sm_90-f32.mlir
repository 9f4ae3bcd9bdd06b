#swizzled = #attn_gpu.swizzled<split = 3, rows = 64>
#striped = #attn_gpu.striped<warps = 4>
#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>
#mma1 = #attn_gpu.mma<warps = 4, lanes_per_row = 4, rows = 64, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16, columns = 64, k_run = 2, split = 3>
#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 32>
module {
  func.func @main(%q: tensor<?x?x?x32xf32>, %k: tensor<?x?x?x32xf32>, %v: tensor<?x?x?x32xf32>) -> tensor<?x?x?x32xf32> {
    %c1 = arith.constant 1 : index
    %dim = tensor.dim %k, %c1 : tensor<?x?x?x32xf32>
    %0 = arith.index_cast %dim : index to i32
    %cst = arith.constant 0.176776692 : f32
    %c0 = arith.constant 0 : index
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x32xf32>
    %1 = arith.index_cast %dim_0 : index to i32
    %c2 = arith.constant 2 : index
    %dim_1 = tensor.dim %q, %c2 : tensor<?x?x?x32xf32>
    %2 = arith.index_cast %dim_1 : index to i32
    %3 = arith.index_cast %1 : i32 to index
    %4 = arith.index_cast %2 : i32 to index
    %dim_2 = tensor.dim %q, %c1 : tensor<?x?x?x32xf32>
    %5 = arith.index_cast %dim_2 : index to i32
    %6 = arith.index_cast %5 : i32 to index
    %cst_3 = arith.constant 0.000000e+00 : f32
    %cst_4 = arith.constant 0xFF800000 : f32
    %dim_5 = tensor.dim %k, %c2 : tensor<?x?x?x32xf32>
    %7 = arith.index_cast %dim_5 : index to i32
    %c63_i32 = arith.constant 63 : i32
    %8 = arith.addi %2, %c63_i32 : i32
    %c64_i32 = arith.constant 64 : i32
    %9 = arith.divui %8, %c64_i32 : i32
    %10 = arith.muli %1, %5 : i32
    %11 = arith.muli %10, %9 : i32
    %c1_i32 = arith.constant 1 : i32
    %12 = arith.maxsi %11, %c1_i32 : i32
    %c132_i32 = arith.constant 132 : i32
    %13 = arith.divui %c132_i32, %12 : i32
    %14 = arith.subi %12, %c1_i32 : i32
    %c528_i32 = arith.constant 528 : i32
    %15 = arith.addi %14, %c528_i32 : i32
    %16 = arith.divui %15, %12 : i32
    %c1024_i32 = arith.constant 1024 : i32
    %17 = arith.divui %7, %c1024_i32 : i32
    %18 = arith.minsi %16, %17 : i32
    %c8_i32 = arith.constant 8 : i32
    %19 = arith.minsi %18, %c8_i32 : i32
    %20 = arith.maxsi %13, %19 : i32
    %21 = arith.cmpi sgt, %13, %c1_i32 : i32
    %22 = arith.select %21, %13, %20 : i32
    %c127_i32 = arith.constant 127 : i32
    %23 = arith.addi %7, %c127_i32 : i32
    %c128_i32 = arith.constant 128 : i32
    %24 = arith.divui %23, %c128_i32 : i32
    %c5120_i32 = arith.constant 5120 : i32
    %25 = arith.divui %7, %c5120_i32 : i32
    %26 = arith.addi %25, %c1_i32 : i32
    %27 = arith.muli %26, %c8_i32 : i32
    %28 = arith.minsi %22, %24 : i32
    %29 = arith.minsi %28, %27 : i32
    %30 = arith.minsi %29, %c64_i32 : i32
    %31 = arith.maxsi %30, %c1_i32 : i32
    %32 = arith.index_cast %31 : i32 to index
    %dim_6 = tensor.dim %k, %c0 : tensor<?x?x?x32xf32>
    %33 = arith.index_cast %dim_6 : index to i32
    %34 = arith.cmpi eq, %33, %1 : i32
    cf.assert %34, "axis 0 of key must be as long as axis 0 of query"
    %dim_7 = tensor.dim %v, %c0 : tensor<?x?x?x32xf32>
    %35 = arith.index_cast %dim_7 : index to i32
    %36 = arith.cmpi eq, %35, %1 : i32
    cf.assert %36, "axis 0 of value must be as long as axis 0 of query"
    %37 = arith.cmpi eq, %0, %5 : i32
    cf.assert %37, "axis 1 of key must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c1 : tensor<?x?x?x32xf32>
    %38 = arith.index_cast %dim_8 : index to i32
    %39 = arith.cmpi eq, %38, %5 : i32
    cf.assert %39, "axis 1 of value must be as long as axis 1 of query"
    %dim_9 = tensor.dim %v, %c2 : tensor<?x?x?x32xf32>
    %40 = arith.index_cast %dim_9 : index to i32
    %41 = arith.cmpi eq, %40, %7 : i32
    cf.assert %41, "axis 2 of value must be as long as axis 2 of key"
    %42 = arith.muli %10, %31 : i32
    %43 = arith.muli %42, %9 : i32
    %44 = tensor.empty(%3, %6, %4, %32) : tensor<?x?x?x?x32xf32>
    %45 = tensor.empty(%3, %6, %4, %32) : tensor<?x?x?x?xf32>
    %46:3 = attn_gpu.kernel {decomposition_config = {cache_kib = 0 : i64, stages = 2 : i64, workers = 132 : i64}, direct, stage = "allocated", target = "sm_90", warps = 8 : i64} count(%43 : i32) outs(%44, %45, %45 : tensor<?x?x?x?x32xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x?x32xf32>, %arg5: tensor<?x?x?x?xf32>, %arg6: tensor<?x?x?x?xf32>):
      %q_pipeline = attn_gpu.pipeline {barriers = 147456 : i64, offset = 0 : i64, readers = 4 : i64, stages = 2 : i64, tiles = [tensor<64x32xbf16, #swizzled>], writers = 128 : i64} -> !attn_gpu.handle
      %k_pipeline = attn_gpu.pipeline {barriers = 147488 : i64, offset = 49152 : i64, readers = 4 : i64, stages = 2 : i64, tiles = [tensor<64x32xbf16, #swizzled>], writers = 128 : i64} -> !attn_gpu.handle
      %v_pipeline = attn_gpu.pipeline {barriers = 147520 : i64, offset = 98304 : i64, readers = 4 : i64, stages = 2 : i64, tiles = [tensor<64x32xbf16, #swizzled>], writers = 128 : i64} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 147552 : i64, fields = 8 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {init}
      attn_gpu.specialize {warps = 8 : i64} {
        attn_gpu.role {label = "producer", warps = 4 : i64} {
          %51 = attn_gpu.warp_id -> i32
          attn_gpu.grid_dependency
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_10: i32, %arg8: i32, %arg9: i32, %arg10: i32, %first_query: i32, %arg12: i32, %arg13: i32):
            %c0_i32 = arith.constant 0 : i32
            %52 = attn_gpu.acquire %q_pipeline : !attn_gpu.handle -> tensor<64x32xbf16, #swizzled>
            attn_gpu.copy {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #striped} %q : tensor<?x?x?x32xf32> at(%arg13, %arg12, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg10 : i32) into(%52 : tensor<64x32xbf16, #swizzled>)
            attn_gpu.commit %52 : tensor<64x32xbf16, #swizzled>
            scf.for %arg14 = %arg9 to %arg8 step %c1_i32  : i32 {
              %53 = arith.addi %arg14, %c1_i32 : i32
              %54 = arith.cmpi slt, %53, %arg8 : i32
              scf.if %54 {
                %first_key_11 = arith.muli %53, %c64_i32 : i32
                %60 = arith.subi %7, %first_key_11 : i32
                %live_keys_12 = arith.minsi %60, %c64_i32 : i32
                attn_gpu.prefetch {columns = array<i64: 3>, rows = array<i64: 2>, threads = #striped, tile = tensor<64x32xf32>} %k : tensor<?x?x?x32xf32> at(%arg13, %arg12, %first_key_11, %c0_i32 : i32, i32, i32, i32) live(%live_keys_12 : i32)
              }
              %55 = arith.addi %arg14, %c1_i32 : i32
              %56 = arith.cmpi slt, %55, %arg8 : i32
              scf.if %56 {
                %first_key_11 = arith.muli %55, %c64_i32 : i32
                %60 = arith.subi %7, %first_key_11 : i32
                %live_keys_12 = arith.minsi %60, %c64_i32 : i32
                attn_gpu.prefetch {columns = array<i64: 3>, rows = array<i64: 2>, threads = #striped, tile = tensor<64x32xf32>} %v : tensor<?x?x?x32xf32> at(%arg13, %arg12, %first_key_11, %c0_i32 : i32, i32, i32, i32) live(%live_keys_12 : i32)
              }
              %first_key = arith.muli %arg14, %c64_i32 : i32
              %57 = arith.subi %7, %first_key : i32
              %live_keys = arith.minsi %57, %c64_i32 : i32
              %58 = attn_gpu.acquire %k_pipeline : !attn_gpu.handle -> tensor<64x32xbf16, #swizzled>
              attn_gpu.copy {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #striped} %k : tensor<?x?x?x32xf32> at(%arg13, %arg12, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%58 : tensor<64x32xbf16, #swizzled>)
              attn_gpu.commit %58 : tensor<64x32xbf16, #swizzled>
              %59 = attn_gpu.acquire %v_pipeline : !attn_gpu.handle -> tensor<64x32xbf16, #swizzled>
              attn_gpu.copy {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #striped} %v : tensor<?x?x?x32xf32> at(%arg13, %arg12, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%59 : tensor<64x32xbf16, #swizzled>)
              attn_gpu.commit %59 : tensor<64x32xbf16, #swizzled>
            }
            attn.yield
          } describe {
          ^bb0(%arg7: i32):
            %52 = arith.maxsi %9, %c1_i32 : i32
            %53 = arith.divui %arg7, %52 : i32
            %54 = arith.muli %53, %52 : i32
            %55 = arith.subi %arg7, %54 : i32
            %56 = arith.subi %52, %c1_i32 : i32
            %57 = arith.subi %56, %55 : i32
            %58 = arith.divui %53, %31 : i32
            %59 = arith.muli %58, %31 : i32
            %60 = arith.subi %53, %59 : i32
            %61 = arith.divui %58, %5 : i32
            %62 = arith.muli %61, %5 : i32
            %63 = arith.subi %58, %62 : i32
            %first_query = arith.muli %57, %c64_i32 : i32
            %64 = arith.subi %2, %first_query : i32
            %65 = arith.minsi %64, %c64_i32 : i32
            %c0_i32 = arith.constant 0 : i32
            %66 = arith.maxsi %65, %c0_i32 : i32
            %67 = arith.addi %7, %c63_i32 : i32
            %68 = arith.divui %67, %c64_i32 : i32
            %69 = arith.divui %68, %31 : i32
            %70 = arith.muli %69, %31 : i32
            %71 = arith.subi %68, %70 : i32
            %72 = arith.muli %69, %60 : i32
            %73 = arith.minsi %60, %71 : i32
            %74 = arith.addi %72, %73 : i32
            %75 = arith.addi %60, %c1_i32 : i32
            %76 = arith.muli %69, %75 : i32
            %77 = arith.minsi %75, %71 : i32
            %78 = arith.addi %76, %77 : i32
            attn.yield %78, %74, %66, %first_query, %63, %61, %60 : i32, i32, i32, i32, i32, i32, i32
          }
          attn.yield
        }
        attn_gpu.role {label = "consumer", warps = 4 : i64} {
          attn_gpu.grid_dependency
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_10: i32, %arg8: i32, %arg9: i32, %arg10: i32, %first_query: i32, %arg12: i32, %arg13: i32, %arg14: i32):
            %c0_i32 = arith.constant 0 : i32
            %51 = attn.broadcast %cst_3 : f32 -> tensor<64x32xf32, #mma>
            %52 = attn.broadcast %cst_4 : f32 -> tensor<64xf32, #mma1>
            %53 = attn.broadcast %cst_3 : f32 -> tensor<64xf32, #mma1>
            %cst_11 = arith.constant 2.500000e-01 : f32
            %54 = attn.broadcast %cst_11 : f32 -> tensor<64x4xf32, #mma1>
            %55 = attn.broadcast %53 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
            %56 = arith.mulf %55, %54 : tensor<64x4xf32, #mma1>
            %57 = arith.cmpi slt, %arg9, %arg8 : i32
            %q_12 = attn_gpu.wait %q_pipeline : !attn_gpu.handle -> tensor<64x32xbf16, #swizzled>
            %58:3 = scf.if %57 -> (tensor<64x32xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>) {
              %k_13 = attn_gpu.wait %k_pipeline : !attn_gpu.handle -> tensor<64x32xbf16, #swizzled>
              %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%q_12, %k_13 : tensor<64x32xbf16, #swizzled>, tensor<64x32xbf16, #swizzled>) -> !attn_gpu.handle
              %qk = attn_gpu.wgmma_wait %qk_started : !attn_gpu.handle -> tensor<64x64xf32, #mma>
              attn_gpu.release %k_13 : tensor<64x32xbf16, #swizzled>
              %first_key = arith.muli %arg9, %c64_i32 : i32
              %60 = arith.subi %7, %first_key : i32
              %live_keys = arith.minsi %60, %c64_i32 : i32
              %partial = arith.cmpi slt, %live_keys, %c64_i32 : i32
              %61 = attn.broadcast %cst : f32 -> tensor<64x64xf32, #mma>
              %scores = scf.if %partial -> (tensor<64x64xf32, #mma>) {
                %89 = attn_gpu.column_mask stop(%live_keys : i32) -> tensor<1x64xi1, #mma>
                %90 = attn.broadcast %89 : tensor<1x64xi1, #mma> -> tensor<64x64xi1, #mma>
                %91 = attn.broadcast %cst_4 : f32 -> tensor<64x64xf32, #mma>
                %92 = arith.select %90, %qk, %91 : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
                scf.yield %92 : tensor<64x64xf32, #mma>
              } else {
                scf.yield %qk : tensor<64x64xf32, #mma>
              }
              %62 = attn.reduce {kind = "max"} %scores : tensor<64x64xf32, #mma> -> tensor<64xf32, #mma1>
              %63 = attn.broadcast %cst : f32 -> tensor<64xf32, #mma1>
              %64 = arith.mulf %62, %63 : tensor<64xf32, #mma1>
              %new_max = arith.maxnumf %52, %64 : tensor<64xf32, #mma1>
              %65 = arith.cmpf oeq, %new_max, %52 : tensor<64xf32, #mma1>
              %66 = arith.select %65, %53, %new_max : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
              %67 = arith.subf %52, %66 : tensor<64xf32, #mma1>
              %cst_14 = arith.constant 1.44269502 : f32
              %68 = attn.broadcast %cst_14 : f32 -> tensor<64xf32, #mma1>
              %69 = arith.mulf %67, %68 : tensor<64xf32, #mma1>
              %rescale = math.exp2 %69 : tensor<64xf32, #mma1>
              %70 = math.absf %66 : tensor<64xf32, #mma1>
              %cst_15 = arith.constant 4.096000e+03 : f32
              %71 = attn.broadcast %cst_15 : f32 -> tensor<64xf32, #mma1>
              %72 = arith.cmpf ogt, %70, %71 : tensor<64xf32, #mma1>
              %73 = attn.any %72 : tensor<64xi1, #mma1> -> i1
              %74 = scf.if %73 -> (tensor<64x64xf32, #mma>) {
                %89 = arith.mulf %scores, %61 : tensor<64x64xf32, #mma>
                %90 = attn.broadcast %66 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                %91 = arith.subf %89, %90 : tensor<64x64xf32, #mma>
                %cst_18 = arith.constant 1.000000e+00 : f32
                %92 = arith.divf %cst_18, %cst fastmath<afn> : f32
                %93 = attn.broadcast %92 : f32 -> tensor<64x64xf32, #mma>
                %94 = arith.mulf %91, %93 : tensor<64x64xf32, #mma>
                %95 = attn.broadcast %72 : tensor<64xi1, #mma1> -> tensor<64x64xi1, #mma>
                %96 = arith.select %95, %94, %scores : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
                scf.yield %96 : tensor<64x64xf32, #mma>
              } else {
                scf.yield %scores : tensor<64x64xf32, #mma>
              }
              %cst_16 = arith.constant -1.44269502 : f32
              %75 = attn.broadcast %cst_16 : f32 -> tensor<64xf32, #mma1>
              %76 = arith.mulf %66, %75 : tensor<64xf32, #mma1>
              %77 = arith.select %72, %53, %76 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
              %78 = arith.mulf %cst, %cst_14 : f32
              %79 = attn.broadcast %78 : f32 -> tensor<64x64xf32, #mma>
              %80 = attn.broadcast %77 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
              %81 = math.fma %74, %79, %80 : tensor<64x64xf32, #mma>
              %weights = math.exp2 %81 : tensor<64x64xf32, #mma>
              %82 = attn_gpu.lane_sums %weights : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
              %83 = attn.broadcast %rescale : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
              %new_sum = math.fma %56, %83, %82 fastmath<reassoc> : tensor<64x4xf32, #mma1>
              %84 = attn_gpu.to_operand %weights : tensor<64x64xf32, #mma> -> tensor<64x64xbf16, #operand>
              %85 = arith.addi %arg9, %c1_i32 : i32
              %86:5 = scf.for %arg15 = %85 to %arg8 step %c1_i32 iter_args(%acc = %51, %max = %new_max, %sum = %new_sum, %rescale_18 = %rescale, %arg20 = %84) -> (tensor<64x32xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64x64xbf16, #operand>)  : i32 {
                %k_19 = attn_gpu.wait %k_pipeline : !attn_gpu.handle -> tensor<64x32xbf16, #swizzled>
                %qk_started_20 = attn_gpu.wgmma {transpose_rhs} ins(%q_12, %k_19 : tensor<64x32xbf16, #swizzled>, tensor<64x32xbf16, #swizzled>) -> !attn_gpu.handle
                %89 = attn.broadcast %rescale_18 : tensor<64xf32, #mma1> -> tensor<64x32xf32, #mma>
                %90 = arith.mulf %acc, %89 : tensor<64x32xf32, #mma>
                %v_21 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<64x32xbf16, #swizzled>
                %pv_started_22 = attn_gpu.wgmma ins(%arg20, %v_21 : tensor<64x64xbf16, #operand>, tensor<64x32xbf16, #swizzled>) plus(%90 : tensor<64x32xf32, #mma>) -> !attn_gpu.handle
                %qk_23 = attn_gpu.wgmma_wait %qk_started_20 : !attn_gpu.handle -> tensor<64x64xf32, #mma>
                attn_gpu.release %k_19 : tensor<64x32xbf16, #swizzled>
                %first_key_24 = arith.muli %arg15, %c64_i32 : i32
                %91 = arith.subi %7, %first_key_24 : i32
                %live_keys_25 = arith.minsi %91, %c64_i32 : i32
                %partial_26 = arith.cmpi slt, %live_keys_25, %c64_i32 : i32
                %92 = attn.broadcast %cst : f32 -> tensor<64x64xf32, #mma>
                %scores_27 = scf.if %partial_26 -> (tensor<64x64xf32, #mma>) {
                  %116 = attn_gpu.column_mask stop(%live_keys_25 : i32) -> tensor<1x64xi1, #mma>
                  %117 = attn.broadcast %116 : tensor<1x64xi1, #mma> -> tensor<64x64xi1, #mma>
                  %118 = attn.broadcast %cst_4 : f32 -> tensor<64x64xf32, #mma>
                  %119 = arith.select %117, %qk_23, %118 : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
                  scf.yield %119 : tensor<64x64xf32, #mma>
                } else {
                  scf.yield %qk_23 : tensor<64x64xf32, #mma>
                }
                %93 = attn.reduce {kind = "max"} %scores_27 : tensor<64x64xf32, #mma> -> tensor<64xf32, #mma1>
                %94 = attn.broadcast %cst : f32 -> tensor<64xf32, #mma1>
                %95 = arith.mulf %93, %94 : tensor<64xf32, #mma1>
                %new_max_28 = arith.maxnumf %max, %95 : tensor<64xf32, #mma1>
                %96 = arith.cmpf oeq, %new_max_28, %52 : tensor<64xf32, #mma1>
                %97 = arith.select %96, %53, %new_max_28 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
                %98 = arith.subf %max, %97 : tensor<64xf32, #mma1>
                %cst_29 = arith.constant 1.44269502 : f32
                %99 = attn.broadcast %cst_29 : f32 -> tensor<64xf32, #mma1>
                %100 = arith.mulf %98, %99 : tensor<64xf32, #mma1>
                %rescale_30 = math.exp2 %100 : tensor<64xf32, #mma1>
                %101 = math.absf %97 : tensor<64xf32, #mma1>
                %cst_31 = arith.constant 4.096000e+03 : f32
                %102 = attn.broadcast %cst_31 : f32 -> tensor<64xf32, #mma1>
                %103 = arith.cmpf ogt, %101, %102 : tensor<64xf32, #mma1>
                %104 = attn.any %103 : tensor<64xi1, #mma1> -> i1
                %105 = scf.if %104 -> (tensor<64x64xf32, #mma>) {
                  %116 = arith.mulf %scores_27, %92 : tensor<64x64xf32, #mma>
                  %117 = attn.broadcast %97 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                  %118 = arith.subf %116, %117 : tensor<64x64xf32, #mma>
                  %cst_36 = arith.constant 1.000000e+00 : f32
                  %119 = arith.divf %cst_36, %cst fastmath<afn> : f32
                  %120 = attn.broadcast %119 : f32 -> tensor<64x64xf32, #mma>
                  %121 = arith.mulf %118, %120 : tensor<64x64xf32, #mma>
                  %122 = attn.broadcast %103 : tensor<64xi1, #mma1> -> tensor<64x64xi1, #mma>
                  %123 = arith.select %122, %121, %scores_27 : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
                  scf.yield %123 : tensor<64x64xf32, #mma>
                } else {
                  scf.yield %scores_27 : tensor<64x64xf32, #mma>
                }
                %cst_32 = arith.constant -1.44269502 : f32
                %106 = attn.broadcast %cst_32 : f32 -> tensor<64xf32, #mma1>
                %107 = arith.mulf %97, %106 : tensor<64xf32, #mma1>
                %108 = arith.select %103, %53, %107 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
                %109 = arith.mulf %cst, %cst_29 : f32
                %110 = attn.broadcast %109 : f32 -> tensor<64x64xf32, #mma>
                %111 = attn.broadcast %108 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                %112 = math.fma %105, %110, %111 : tensor<64x64xf32, #mma>
                %weights_33 = math.exp2 %112 : tensor<64x64xf32, #mma>
                %113 = attn_gpu.lane_sums %weights_33 : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
                %114 = attn.broadcast %rescale_30 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
                %new_sum_34 = math.fma %sum, %114, %113 fastmath<reassoc> : tensor<64x4xf32, #mma1>
                %pv_35 = attn_gpu.wgmma_wait %pv_started_22 : !attn_gpu.handle -> tensor<64x32xf32, #mma>
                attn_gpu.release %v_21 : tensor<64x32xbf16, #swizzled>
                %115 = attn_gpu.to_operand %weights_33 : tensor<64x64xf32, #mma> -> tensor<64x64xbf16, #operand>
                scf.yield %pv_35, %new_max_28, %new_sum_34, %rescale_30, %115 : tensor<64x32xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64x64xbf16, #operand>
              }
              attn_gpu.release %q_12 : tensor<64x32xbf16, #swizzled>
              %87 = attn.broadcast %86#3 : tensor<64xf32, #mma1> -> tensor<64x32xf32, #mma>
              %88 = arith.mulf %86#0, %87 : tensor<64x32xf32, #mma>
              %v_17 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<64x32xbf16, #swizzled>
              %pv_started = attn_gpu.wgmma ins(%86#4, %v_17 : tensor<64x64xbf16, #operand>, tensor<64x32xbf16, #swizzled>) plus(%88 : tensor<64x32xf32, #mma>) -> !attn_gpu.handle
              %pv = attn_gpu.wgmma_wait %pv_started : !attn_gpu.handle -> tensor<64x32xf32, #mma>
              attn_gpu.release %v_17 : tensor<64x32xbf16, #swizzled>
              scf.yield %pv, %86#1, %86#2 : tensor<64x32xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>
            } else {
              attn_gpu.release %q_12 : tensor<64x32xbf16, #swizzled>
              scf.yield %51, %52, %56 : tensor<64x32xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>
            }
            %59 = attn.reduce {kind = "add"} %58#2 : tensor<64x4xf32, #mma1> -> tensor<64xf32, #mma1>
            attn.store {attn_gpu.vector = 2 : i64, columns = array<i64: 4>, rows = array<i64: 2>} %58#0 : tensor<64x32xf32, #mma> into(%arg4 : tensor<?x?x?x?x32xf32>) at(%arg13, %arg12, %first_query, %arg14, %c0_i32 : i32, i32, i32, i32, i32) live(%arg10 : i32)
            attn.store {rows = array<i64: 2>} %58#1 : tensor<64xf32, #mma1> into(%arg5 : tensor<?x?x?x?xf32>) at(%arg13, %arg12, %first_query, %arg14 : i32, i32, i32, i32) live(%arg10 : i32)
            attn.store {rows = array<i64: 2>} %59 : tensor<64xf32, #mma1> into(%arg6 : tensor<?x?x?x?xf32>) at(%arg13, %arg12, %first_query, %arg14 : i32, i32, i32, i32) live(%arg10 : i32)
            attn.yield
          }
          attn.yield
        }
        attn.yield
      }
      attn.yield
    } -> tensor<?x?x?x?x32xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>
    %47 = arith.muli %10, %2 : i32
    %48 = tensor.empty(%3, %6, %4) : tensor<?x?x?x32xf32>
    %c3_i32 = arith.constant 3 : i32
    %49 = arith.addi %47, %c3_i32 : i32
    %c4_i32 = arith.constant 4 : i32
    %50 = arith.divui %49, %c4_i32 : i32
    %out = attn_gpu.kernel {direct, stage = "allocated", target = "sm_90", warps = 4 : i64} count(%50 : i32) outs(%48 : tensor<?x?x?x32xf32>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x32xf32>):
      %c256_i32 = arith.constant 256 : i32
      %51 = arith.cmpi sge, %item, %c256_i32 : i32
      %52 = arith.extui %51 : i1 to i32
      %c2_i32 = arith.constant 2 : i32
      %c1_i32_10 = arith.constant 1 : i32
      scf.for %arg5 = %52 to %c2_i32 step %c1_i32_10  : i32 {
        %c1_i32_11 = arith.constant 1 : i32
        %is_real = arith.cmpi sge, %arg5, %c1_i32_11 : i32
        attn_gpu.grid_dependency condition(%is_real : i1)
        %53 = arith.muli %item, %c4_i32 : i32
        %54 = attn.iota -> tensor<4xi32, #blocked>
        %55 = attn.broadcast %53 : i32 -> tensor<4xi32, #blocked>
        %56 = arith.addi %54, %55 : tensor<4xi32, #blocked>
        %57 = attn.broadcast %2 : i32 -> tensor<4xi32, #blocked>
        %58 = arith.divui %56, %57 : tensor<4xi32, #blocked>
        %59 = arith.muli %58, %57 : tensor<4xi32, #blocked>
        %60 = arith.subi %56, %59 : tensor<4xi32, #blocked>
        %61 = attn.broadcast %5 : i32 -> tensor<4xi32, #blocked>
        %62 = arith.divui %58, %61 : tensor<4xi32, #blocked>
        %63 = arith.muli %62, %61 : tensor<4xi32, #blocked>
        %64 = arith.subi %58, %63 : tensor<4xi32, #blocked>
        %65 = arith.subi %47, %53 : i32
        %66 = arith.minsi %65, %c4_i32 : i32
        %67 = attn.broadcast %cst_3 : f32 -> tensor<4x32xf32, #blocked>
        %68 = attn.broadcast %cst_4 : f32 -> tensor<4xf32, #blocked>
        %69 = attn.broadcast %cst_3 : f32 -> tensor<4xf32, #blocked>
        %c0_i32 = arith.constant 0 : i32
        %c8_i32_12 = arith.constant 8 : i32
        %70 = arith.muli %c1_i32, %c8_i32_12 : i32
        %71 = arith.subi %31, %c0_i32 : i32
        %c1_i32_13 = arith.constant 1 : i32
        %72 = arith.subi %c1_i32, %c1_i32_13 : i32
        %73 = arith.addi %71, %72 : i32
        %c0_i32_14 = arith.constant 0 : i32
        %74 = arith.maxsi %73, %c0_i32_14 : i32
        %75 = arith.divui %74, %70 : i32
        %76 = arith.muli %75, %70 : i32
        %77 = arith.addi %c0_i32, %76 : i32
        %78:3 = scf.for %arg6 = %c0_i32 to %77 step %70 iter_args(%arg7 = %67, %arg8 = %68, %arg9 = %69) -> (tensor<4x32xf32, #blocked>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>)  : i32 {
          %c0_i32_26 = arith.constant 0 : i32
          %111 = arith.muli %c1_i32, %c0_i32_26 : i32
          %112 = arith.addi %arg6, %111 overflow<nsw> : i32
          %c0_i32_27 = arith.constant 0 : i32
          %113 = arith.select %is_real, %66, %c0_i32_27 : i32
          %114 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %112, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%113 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_28 = arith.constant 0 : i32
          %115 = arith.select %is_real, %66, %c0_i32_28 : i32
          %116 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %112 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%115 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_29 = arith.constant 0 : i32
          %117 = arith.select %is_real, %66, %c0_i32_29 : i32
          %118 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %112 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%117 : i32) -> tensor<4xf32, #blocked>
          %cst_30 = arith.constant 1.44269502 : f32
          %119 = attn.broadcast %cst_30 : f32 -> tensor<4xf32, #blocked>
          %120 = arith.addi %arg6, %c1_i32 overflow<nsw> : i32
          %c0_i32_31 = arith.constant 0 : i32
          %121 = arith.select %is_real, %66, %c0_i32_31 : i32
          %122 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %120, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%121 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_32 = arith.constant 0 : i32
          %123 = arith.select %is_real, %66, %c0_i32_32 : i32
          %124 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %120 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%123 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_33 = arith.constant 0 : i32
          %125 = arith.select %is_real, %66, %c0_i32_33 : i32
          %126 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %120 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%125 : i32) -> tensor<4xf32, #blocked>
          %cst_34 = arith.constant 1.44269502 : f32
          %127 = attn.broadcast %cst_34 : f32 -> tensor<4xf32, #blocked>
          %c2_i32_35 = arith.constant 2 : i32
          %128 = arith.muli %c1_i32, %c2_i32_35 : i32
          %129 = arith.addi %arg6, %128 overflow<nsw> : i32
          %c0_i32_36 = arith.constant 0 : i32
          %130 = arith.select %is_real, %66, %c0_i32_36 : i32
          %131 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %129, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%130 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_37 = arith.constant 0 : i32
          %132 = arith.select %is_real, %66, %c0_i32_37 : i32
          %133 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %129 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%132 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_38 = arith.constant 0 : i32
          %134 = arith.select %is_real, %66, %c0_i32_38 : i32
          %135 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %129 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%134 : i32) -> tensor<4xf32, #blocked>
          %cst_39 = arith.constant 1.44269502 : f32
          %136 = attn.broadcast %cst_39 : f32 -> tensor<4xf32, #blocked>
          %c3_i32_40 = arith.constant 3 : i32
          %137 = arith.muli %c1_i32, %c3_i32_40 : i32
          %138 = arith.addi %arg6, %137 overflow<nsw> : i32
          %c0_i32_41 = arith.constant 0 : i32
          %139 = arith.select %is_real, %66, %c0_i32_41 : i32
          %140 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %138, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%139 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_42 = arith.constant 0 : i32
          %141 = arith.select %is_real, %66, %c0_i32_42 : i32
          %142 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %138 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%141 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_43 = arith.constant 0 : i32
          %143 = arith.select %is_real, %66, %c0_i32_43 : i32
          %144 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %138 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%143 : i32) -> tensor<4xf32, #blocked>
          %cst_44 = arith.constant 1.44269502 : f32
          %145 = attn.broadcast %cst_44 : f32 -> tensor<4xf32, #blocked>
          %c4_i32_45 = arith.constant 4 : i32
          %146 = arith.muli %c1_i32, %c4_i32_45 : i32
          %147 = arith.addi %arg6, %146 overflow<nsw> : i32
          %c0_i32_46 = arith.constant 0 : i32
          %148 = arith.select %is_real, %66, %c0_i32_46 : i32
          %149 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %147, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%148 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_47 = arith.constant 0 : i32
          %150 = arith.select %is_real, %66, %c0_i32_47 : i32
          %151 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %147 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%150 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_48 = arith.constant 0 : i32
          %152 = arith.select %is_real, %66, %c0_i32_48 : i32
          %153 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %147 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%152 : i32) -> tensor<4xf32, #blocked>
          %cst_49 = arith.constant 1.44269502 : f32
          %154 = attn.broadcast %cst_49 : f32 -> tensor<4xf32, #blocked>
          %c5_i32 = arith.constant 5 : i32
          %155 = arith.muli %c1_i32, %c5_i32 : i32
          %156 = arith.addi %arg6, %155 overflow<nsw> : i32
          %c0_i32_50 = arith.constant 0 : i32
          %157 = arith.select %is_real, %66, %c0_i32_50 : i32
          %158 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %156, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%157 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_51 = arith.constant 0 : i32
          %159 = arith.select %is_real, %66, %c0_i32_51 : i32
          %160 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %156 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%159 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_52 = arith.constant 0 : i32
          %161 = arith.select %is_real, %66, %c0_i32_52 : i32
          %162 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %156 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%161 : i32) -> tensor<4xf32, #blocked>
          %cst_53 = arith.constant 1.44269502 : f32
          %163 = attn.broadcast %cst_53 : f32 -> tensor<4xf32, #blocked>
          %c6_i32 = arith.constant 6 : i32
          %164 = arith.muli %c1_i32, %c6_i32 : i32
          %165 = arith.addi %arg6, %164 overflow<nsw> : i32
          %c0_i32_54 = arith.constant 0 : i32
          %166 = arith.select %is_real, %66, %c0_i32_54 : i32
          %167 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %165, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%166 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_55 = arith.constant 0 : i32
          %168 = arith.select %is_real, %66, %c0_i32_55 : i32
          %169 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %165 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%168 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_56 = arith.constant 0 : i32
          %170 = arith.select %is_real, %66, %c0_i32_56 : i32
          %171 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %165 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%170 : i32) -> tensor<4xf32, #blocked>
          %cst_57 = arith.constant 1.44269502 : f32
          %172 = attn.broadcast %cst_57 : f32 -> tensor<4xf32, #blocked>
          %c7_i32 = arith.constant 7 : i32
          %173 = arith.muli %c1_i32, %c7_i32 : i32
          %174 = arith.addi %arg6, %173 overflow<nsw> : i32
          %c0_i32_58 = arith.constant 0 : i32
          %175 = arith.select %is_real, %66, %c0_i32_58 : i32
          %176 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %174, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%175 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_59 = arith.constant 0 : i32
          %177 = arith.select %is_real, %66, %c0_i32_59 : i32
          %178 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %174 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%177 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_60 = arith.constant 0 : i32
          %179 = arith.select %is_real, %66, %c0_i32_60 : i32
          %180 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %174 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%179 : i32) -> tensor<4xf32, #blocked>
          %cst_61 = arith.constant 1.44269502 : f32
          %181 = attn.broadcast %cst_61 : f32 -> tensor<4xf32, #blocked>
          attn_gpu.scheduling_barrier
          %182 = arith.maxnumf %arg8, %116 : tensor<4xf32, #blocked>
          %183 = arith.cmpf oeq, %182, %68 : tensor<4xf32, #blocked>
          %184 = arith.select %183, %69, %182 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %185 = arith.subf %arg8, %184 : tensor<4xf32, #blocked>
          %186 = arith.mulf %185, %119 : tensor<4xf32, #blocked>
          %187 = math.exp2 %186 : tensor<4xf32, #blocked>
          %188 = arith.subf %116, %184 : tensor<4xf32, #blocked>
          %189 = arith.mulf %188, %119 : tensor<4xf32, #blocked>
          %190 = math.exp2 %189 : tensor<4xf32, #blocked>
          %191 = attn.broadcast %187 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %192 = arith.mulf %arg7, %191 : tensor<4x32xf32, #blocked>
          %193 = attn.broadcast %190 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %194 = math.fma %114, %193, %192 : tensor<4x32xf32, #blocked>
          %195 = arith.mulf %arg9, %187 : tensor<4xf32, #blocked>
          %196 = math.fma %118, %190, %195 : tensor<4xf32, #blocked>
          %197 = arith.maxnumf %182, %124 : tensor<4xf32, #blocked>
          %198 = arith.cmpf oeq, %197, %68 : tensor<4xf32, #blocked>
          %199 = arith.select %198, %69, %197 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %200 = arith.subf %182, %199 : tensor<4xf32, #blocked>
          %201 = arith.mulf %200, %127 : tensor<4xf32, #blocked>
          %202 = math.exp2 %201 : tensor<4xf32, #blocked>
          %203 = arith.subf %124, %199 : tensor<4xf32, #blocked>
          %204 = arith.mulf %203, %127 : tensor<4xf32, #blocked>
          %205 = math.exp2 %204 : tensor<4xf32, #blocked>
          %206 = attn.broadcast %202 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %207 = arith.mulf %194, %206 : tensor<4x32xf32, #blocked>
          %208 = attn.broadcast %205 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %209 = math.fma %122, %208, %207 : tensor<4x32xf32, #blocked>
          %210 = arith.mulf %196, %202 : tensor<4xf32, #blocked>
          %211 = math.fma %126, %205, %210 : tensor<4xf32, #blocked>
          %212 = arith.maxnumf %197, %133 : tensor<4xf32, #blocked>
          %213 = arith.cmpf oeq, %212, %68 : tensor<4xf32, #blocked>
          %214 = arith.select %213, %69, %212 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %215 = arith.subf %197, %214 : tensor<4xf32, #blocked>
          %216 = arith.mulf %215, %136 : tensor<4xf32, #blocked>
          %217 = math.exp2 %216 : tensor<4xf32, #blocked>
          %218 = arith.subf %133, %214 : tensor<4xf32, #blocked>
          %219 = arith.mulf %218, %136 : tensor<4xf32, #blocked>
          %220 = math.exp2 %219 : tensor<4xf32, #blocked>
          %221 = attn.broadcast %217 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %222 = arith.mulf %209, %221 : tensor<4x32xf32, #blocked>
          %223 = attn.broadcast %220 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %224 = math.fma %131, %223, %222 : tensor<4x32xf32, #blocked>
          %225 = arith.mulf %211, %217 : tensor<4xf32, #blocked>
          %226 = math.fma %135, %220, %225 : tensor<4xf32, #blocked>
          %227 = arith.maxnumf %212, %142 : tensor<4xf32, #blocked>
          %228 = arith.cmpf oeq, %227, %68 : tensor<4xf32, #blocked>
          %229 = arith.select %228, %69, %227 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %230 = arith.subf %212, %229 : tensor<4xf32, #blocked>
          %231 = arith.mulf %230, %145 : tensor<4xf32, #blocked>
          %232 = math.exp2 %231 : tensor<4xf32, #blocked>
          %233 = arith.subf %142, %229 : tensor<4xf32, #blocked>
          %234 = arith.mulf %233, %145 : tensor<4xf32, #blocked>
          %235 = math.exp2 %234 : tensor<4xf32, #blocked>
          %236 = attn.broadcast %232 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %237 = arith.mulf %224, %236 : tensor<4x32xf32, #blocked>
          %238 = attn.broadcast %235 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %239 = math.fma %140, %238, %237 : tensor<4x32xf32, #blocked>
          %240 = arith.mulf %226, %232 : tensor<4xf32, #blocked>
          %241 = math.fma %144, %235, %240 : tensor<4xf32, #blocked>
          %242 = arith.maxnumf %227, %151 : tensor<4xf32, #blocked>
          %243 = arith.cmpf oeq, %242, %68 : tensor<4xf32, #blocked>
          %244 = arith.select %243, %69, %242 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %245 = arith.subf %227, %244 : tensor<4xf32, #blocked>
          %246 = arith.mulf %245, %154 : tensor<4xf32, #blocked>
          %247 = math.exp2 %246 : tensor<4xf32, #blocked>
          %248 = arith.subf %151, %244 : tensor<4xf32, #blocked>
          %249 = arith.mulf %248, %154 : tensor<4xf32, #blocked>
          %250 = math.exp2 %249 : tensor<4xf32, #blocked>
          %251 = attn.broadcast %247 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %252 = arith.mulf %239, %251 : tensor<4x32xf32, #blocked>
          %253 = attn.broadcast %250 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %254 = math.fma %149, %253, %252 : tensor<4x32xf32, #blocked>
          %255 = arith.mulf %241, %247 : tensor<4xf32, #blocked>
          %256 = math.fma %153, %250, %255 : tensor<4xf32, #blocked>
          %257 = arith.maxnumf %242, %160 : tensor<4xf32, #blocked>
          %258 = arith.cmpf oeq, %257, %68 : tensor<4xf32, #blocked>
          %259 = arith.select %258, %69, %257 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %260 = arith.subf %242, %259 : tensor<4xf32, #blocked>
          %261 = arith.mulf %260, %163 : tensor<4xf32, #blocked>
          %262 = math.exp2 %261 : tensor<4xf32, #blocked>
          %263 = arith.subf %160, %259 : tensor<4xf32, #blocked>
          %264 = arith.mulf %263, %163 : tensor<4xf32, #blocked>
          %265 = math.exp2 %264 : tensor<4xf32, #blocked>
          %266 = attn.broadcast %262 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %267 = arith.mulf %254, %266 : tensor<4x32xf32, #blocked>
          %268 = attn.broadcast %265 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %269 = math.fma %158, %268, %267 : tensor<4x32xf32, #blocked>
          %270 = arith.mulf %256, %262 : tensor<4xf32, #blocked>
          %271 = math.fma %162, %265, %270 : tensor<4xf32, #blocked>
          %272 = arith.maxnumf %257, %169 : tensor<4xf32, #blocked>
          %273 = arith.cmpf oeq, %272, %68 : tensor<4xf32, #blocked>
          %274 = arith.select %273, %69, %272 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %275 = arith.subf %257, %274 : tensor<4xf32, #blocked>
          %276 = arith.mulf %275, %172 : tensor<4xf32, #blocked>
          %277 = math.exp2 %276 : tensor<4xf32, #blocked>
          %278 = arith.subf %169, %274 : tensor<4xf32, #blocked>
          %279 = arith.mulf %278, %172 : tensor<4xf32, #blocked>
          %280 = math.exp2 %279 : tensor<4xf32, #blocked>
          %281 = attn.broadcast %277 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %282 = arith.mulf %269, %281 : tensor<4x32xf32, #blocked>
          %283 = attn.broadcast %280 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %284 = math.fma %167, %283, %282 : tensor<4x32xf32, #blocked>
          %285 = arith.mulf %271, %277 : tensor<4xf32, #blocked>
          %286 = math.fma %171, %280, %285 : tensor<4xf32, #blocked>
          %287 = arith.maxnumf %272, %178 : tensor<4xf32, #blocked>
          %288 = arith.cmpf oeq, %287, %68 : tensor<4xf32, #blocked>
          %289 = arith.select %288, %69, %287 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %290 = arith.subf %272, %289 : tensor<4xf32, #blocked>
          %291 = arith.mulf %290, %181 : tensor<4xf32, #blocked>
          %292 = math.exp2 %291 : tensor<4xf32, #blocked>
          %293 = arith.subf %178, %289 : tensor<4xf32, #blocked>
          %294 = arith.mulf %293, %181 : tensor<4xf32, #blocked>
          %295 = math.exp2 %294 : tensor<4xf32, #blocked>
          %296 = attn.broadcast %292 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %297 = arith.mulf %284, %296 : tensor<4x32xf32, #blocked>
          %298 = attn.broadcast %295 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %299 = math.fma %176, %298, %297 : tensor<4x32xf32, #blocked>
          %300 = arith.mulf %286, %292 : tensor<4xf32, #blocked>
          %301 = math.fma %180, %295, %300 : tensor<4xf32, #blocked>
          scf.yield %299, %287, %301 : tensor<4x32xf32, #blocked>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>
        }
        %c4_i32_15 = arith.constant 4 : i32
        %79 = arith.muli %c1_i32, %c4_i32_15 : i32
        %80 = arith.subi %31, %77 : i32
        %c1_i32_16 = arith.constant 1 : i32
        %81 = arith.subi %c1_i32, %c1_i32_16 : i32
        %82 = arith.addi %80, %81 : i32
        %c0_i32_17 = arith.constant 0 : i32
        %83 = arith.maxsi %82, %c0_i32_17 : i32
        %84 = arith.divui %83, %79 : i32
        %85 = arith.muli %84, %79 : i32
        %86 = arith.addi %77, %85 : i32
        %87:3 = scf.for %arg6 = %77 to %86 step %79 iter_args(%arg7 = %78#0, %arg8 = %78#1, %arg9 = %78#2) -> (tensor<4x32xf32, #blocked>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>)  : i32 {
          %c0_i32_26 = arith.constant 0 : i32
          %111 = arith.muli %c1_i32, %c0_i32_26 : i32
          %112 = arith.addi %arg6, %111 overflow<nsw> : i32
          %c0_i32_27 = arith.constant 0 : i32
          %113 = arith.select %is_real, %66, %c0_i32_27 : i32
          %114 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %112, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%113 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_28 = arith.constant 0 : i32
          %115 = arith.select %is_real, %66, %c0_i32_28 : i32
          %116 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %112 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%115 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_29 = arith.constant 0 : i32
          %117 = arith.select %is_real, %66, %c0_i32_29 : i32
          %118 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %112 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%117 : i32) -> tensor<4xf32, #blocked>
          %cst_30 = arith.constant 1.44269502 : f32
          %119 = attn.broadcast %cst_30 : f32 -> tensor<4xf32, #blocked>
          %120 = arith.addi %arg6, %c1_i32 overflow<nsw> : i32
          %c0_i32_31 = arith.constant 0 : i32
          %121 = arith.select %is_real, %66, %c0_i32_31 : i32
          %122 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %120, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%121 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_32 = arith.constant 0 : i32
          %123 = arith.select %is_real, %66, %c0_i32_32 : i32
          %124 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %120 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%123 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_33 = arith.constant 0 : i32
          %125 = arith.select %is_real, %66, %c0_i32_33 : i32
          %126 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %120 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%125 : i32) -> tensor<4xf32, #blocked>
          %cst_34 = arith.constant 1.44269502 : f32
          %127 = attn.broadcast %cst_34 : f32 -> tensor<4xf32, #blocked>
          %c2_i32_35 = arith.constant 2 : i32
          %128 = arith.muli %c1_i32, %c2_i32_35 : i32
          %129 = arith.addi %arg6, %128 overflow<nsw> : i32
          %c0_i32_36 = arith.constant 0 : i32
          %130 = arith.select %is_real, %66, %c0_i32_36 : i32
          %131 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %129, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%130 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_37 = arith.constant 0 : i32
          %132 = arith.select %is_real, %66, %c0_i32_37 : i32
          %133 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %129 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%132 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_38 = arith.constant 0 : i32
          %134 = arith.select %is_real, %66, %c0_i32_38 : i32
          %135 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %129 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%134 : i32) -> tensor<4xf32, #blocked>
          %cst_39 = arith.constant 1.44269502 : f32
          %136 = attn.broadcast %cst_39 : f32 -> tensor<4xf32, #blocked>
          %c3_i32_40 = arith.constant 3 : i32
          %137 = arith.muli %c1_i32, %c3_i32_40 : i32
          %138 = arith.addi %arg6, %137 overflow<nsw> : i32
          %c0_i32_41 = arith.constant 0 : i32
          %139 = arith.select %is_real, %66, %c0_i32_41 : i32
          %140 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %138, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%139 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_42 = arith.constant 0 : i32
          %141 = arith.select %is_real, %66, %c0_i32_42 : i32
          %142 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %138 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%141 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_43 = arith.constant 0 : i32
          %143 = arith.select %is_real, %66, %c0_i32_43 : i32
          %144 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %138 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%143 : i32) -> tensor<4xf32, #blocked>
          %cst_44 = arith.constant 1.44269502 : f32
          %145 = attn.broadcast %cst_44 : f32 -> tensor<4xf32, #blocked>
          attn_gpu.scheduling_barrier
          %146 = arith.maxnumf %arg8, %116 : tensor<4xf32, #blocked>
          %147 = arith.cmpf oeq, %146, %68 : tensor<4xf32, #blocked>
          %148 = arith.select %147, %69, %146 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %149 = arith.subf %arg8, %148 : tensor<4xf32, #blocked>
          %150 = arith.mulf %149, %119 : tensor<4xf32, #blocked>
          %151 = math.exp2 %150 : tensor<4xf32, #blocked>
          %152 = arith.subf %116, %148 : tensor<4xf32, #blocked>
          %153 = arith.mulf %152, %119 : tensor<4xf32, #blocked>
          %154 = math.exp2 %153 : tensor<4xf32, #blocked>
          %155 = attn.broadcast %151 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %156 = arith.mulf %arg7, %155 : tensor<4x32xf32, #blocked>
          %157 = attn.broadcast %154 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %158 = math.fma %114, %157, %156 : tensor<4x32xf32, #blocked>
          %159 = arith.mulf %arg9, %151 : tensor<4xf32, #blocked>
          %160 = math.fma %118, %154, %159 : tensor<4xf32, #blocked>
          %161 = arith.maxnumf %146, %124 : tensor<4xf32, #blocked>
          %162 = arith.cmpf oeq, %161, %68 : tensor<4xf32, #blocked>
          %163 = arith.select %162, %69, %161 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %164 = arith.subf %146, %163 : tensor<4xf32, #blocked>
          %165 = arith.mulf %164, %127 : tensor<4xf32, #blocked>
          %166 = math.exp2 %165 : tensor<4xf32, #blocked>
          %167 = arith.subf %124, %163 : tensor<4xf32, #blocked>
          %168 = arith.mulf %167, %127 : tensor<4xf32, #blocked>
          %169 = math.exp2 %168 : tensor<4xf32, #blocked>
          %170 = attn.broadcast %166 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %171 = arith.mulf %158, %170 : tensor<4x32xf32, #blocked>
          %172 = attn.broadcast %169 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %173 = math.fma %122, %172, %171 : tensor<4x32xf32, #blocked>
          %174 = arith.mulf %160, %166 : tensor<4xf32, #blocked>
          %175 = math.fma %126, %169, %174 : tensor<4xf32, #blocked>
          %176 = arith.maxnumf %161, %133 : tensor<4xf32, #blocked>
          %177 = arith.cmpf oeq, %176, %68 : tensor<4xf32, #blocked>
          %178 = arith.select %177, %69, %176 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %179 = arith.subf %161, %178 : tensor<4xf32, #blocked>
          %180 = arith.mulf %179, %136 : tensor<4xf32, #blocked>
          %181 = math.exp2 %180 : tensor<4xf32, #blocked>
          %182 = arith.subf %133, %178 : tensor<4xf32, #blocked>
          %183 = arith.mulf %182, %136 : tensor<4xf32, #blocked>
          %184 = math.exp2 %183 : tensor<4xf32, #blocked>
          %185 = attn.broadcast %181 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %186 = arith.mulf %173, %185 : tensor<4x32xf32, #blocked>
          %187 = attn.broadcast %184 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %188 = math.fma %131, %187, %186 : tensor<4x32xf32, #blocked>
          %189 = arith.mulf %175, %181 : tensor<4xf32, #blocked>
          %190 = math.fma %135, %184, %189 : tensor<4xf32, #blocked>
          %191 = arith.maxnumf %176, %142 : tensor<4xf32, #blocked>
          %192 = arith.cmpf oeq, %191, %68 : tensor<4xf32, #blocked>
          %193 = arith.select %192, %69, %191 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %194 = arith.subf %176, %193 : tensor<4xf32, #blocked>
          %195 = arith.mulf %194, %145 : tensor<4xf32, #blocked>
          %196 = math.exp2 %195 : tensor<4xf32, #blocked>
          %197 = arith.subf %142, %193 : tensor<4xf32, #blocked>
          %198 = arith.mulf %197, %145 : tensor<4xf32, #blocked>
          %199 = math.exp2 %198 : tensor<4xf32, #blocked>
          %200 = attn.broadcast %196 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %201 = arith.mulf %188, %200 : tensor<4x32xf32, #blocked>
          %202 = attn.broadcast %199 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %203 = math.fma %140, %202, %201 : tensor<4x32xf32, #blocked>
          %204 = arith.mulf %190, %196 : tensor<4xf32, #blocked>
          %205 = math.fma %144, %199, %204 : tensor<4xf32, #blocked>
          scf.yield %203, %191, %205 : tensor<4x32xf32, #blocked>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>
        }
        %c2_i32_18 = arith.constant 2 : i32
        %88 = arith.muli %c1_i32, %c2_i32_18 : i32
        %89 = arith.subi %31, %86 : i32
        %c1_i32_19 = arith.constant 1 : i32
        %90 = arith.subi %c1_i32, %c1_i32_19 : i32
        %91 = arith.addi %89, %90 : i32
        %c0_i32_20 = arith.constant 0 : i32
        %92 = arith.maxsi %91, %c0_i32_20 : i32
        %93 = arith.divui %92, %88 : i32
        %94 = arith.muli %93, %88 : i32
        %95 = arith.addi %86, %94 : i32
        %96:3 = scf.for %arg6 = %86 to %95 step %88 iter_args(%arg7 = %87#0, %arg8 = %87#1, %arg9 = %87#2) -> (tensor<4x32xf32, #blocked>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>)  : i32 {
          %c0_i32_26 = arith.constant 0 : i32
          %111 = arith.muli %c1_i32, %c0_i32_26 : i32
          %112 = arith.addi %arg6, %111 overflow<nsw> : i32
          %c0_i32_27 = arith.constant 0 : i32
          %113 = arith.select %is_real, %66, %c0_i32_27 : i32
          %114 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %112, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%113 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_28 = arith.constant 0 : i32
          %115 = arith.select %is_real, %66, %c0_i32_28 : i32
          %116 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %112 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%115 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_29 = arith.constant 0 : i32
          %117 = arith.select %is_real, %66, %c0_i32_29 : i32
          %118 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %112 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%117 : i32) -> tensor<4xf32, #blocked>
          %cst_30 = arith.constant 1.44269502 : f32
          %119 = attn.broadcast %cst_30 : f32 -> tensor<4xf32, #blocked>
          %120 = arith.addi %arg6, %c1_i32 overflow<nsw> : i32
          %c0_i32_31 = arith.constant 0 : i32
          %121 = arith.select %is_real, %66, %c0_i32_31 : i32
          %122 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %120, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%121 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_32 = arith.constant 0 : i32
          %123 = arith.select %is_real, %66, %c0_i32_32 : i32
          %124 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %120 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%123 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_33 = arith.constant 0 : i32
          %125 = arith.select %is_real, %66, %c0_i32_33 : i32
          %126 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %120 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%125 : i32) -> tensor<4xf32, #blocked>
          %cst_34 = arith.constant 1.44269502 : f32
          %127 = attn.broadcast %cst_34 : f32 -> tensor<4xf32, #blocked>
          attn_gpu.scheduling_barrier
          %128 = arith.maxnumf %arg8, %116 : tensor<4xf32, #blocked>
          %129 = arith.cmpf oeq, %128, %68 : tensor<4xf32, #blocked>
          %130 = arith.select %129, %69, %128 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %131 = arith.subf %arg8, %130 : tensor<4xf32, #blocked>
          %132 = arith.mulf %131, %119 : tensor<4xf32, #blocked>
          %133 = math.exp2 %132 : tensor<4xf32, #blocked>
          %134 = arith.subf %116, %130 : tensor<4xf32, #blocked>
          %135 = arith.mulf %134, %119 : tensor<4xf32, #blocked>
          %136 = math.exp2 %135 : tensor<4xf32, #blocked>
          %137 = attn.broadcast %133 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %138 = arith.mulf %arg7, %137 : tensor<4x32xf32, #blocked>
          %139 = attn.broadcast %136 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %140 = math.fma %114, %139, %138 : tensor<4x32xf32, #blocked>
          %141 = arith.mulf %arg9, %133 : tensor<4xf32, #blocked>
          %142 = math.fma %118, %136, %141 : tensor<4xf32, #blocked>
          %143 = arith.maxnumf %128, %124 : tensor<4xf32, #blocked>
          %144 = arith.cmpf oeq, %143, %68 : tensor<4xf32, #blocked>
          %145 = arith.select %144, %69, %143 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %146 = arith.subf %128, %145 : tensor<4xf32, #blocked>
          %147 = arith.mulf %146, %127 : tensor<4xf32, #blocked>
          %148 = math.exp2 %147 : tensor<4xf32, #blocked>
          %149 = arith.subf %124, %145 : tensor<4xf32, #blocked>
          %150 = arith.mulf %149, %127 : tensor<4xf32, #blocked>
          %151 = math.exp2 %150 : tensor<4xf32, #blocked>
          %152 = attn.broadcast %148 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %153 = arith.mulf %140, %152 : tensor<4x32xf32, #blocked>
          %154 = attn.broadcast %151 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %155 = math.fma %122, %154, %153 : tensor<4x32xf32, #blocked>
          %156 = arith.mulf %142, %148 : tensor<4xf32, #blocked>
          %157 = math.fma %126, %151, %156 : tensor<4xf32, #blocked>
          scf.yield %155, %143, %157 : tensor<4x32xf32, #blocked>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>
        }
        %97 = arith.subi %31, %95 : i32
        %c1_i32_21 = arith.constant 1 : i32
        %98 = arith.subi %c1_i32, %c1_i32_21 : i32
        %99 = arith.addi %97, %98 : i32
        %c0_i32_22 = arith.constant 0 : i32
        %100 = arith.maxsi %99, %c0_i32_22 : i32
        %101 = arith.divui %100, %c1_i32 : i32
        %102 = arith.muli %101, %c1_i32 : i32
        %103 = arith.addi %95, %102 : i32
        %104:3 = scf.for %arg6 = %95 to %103 step %c1_i32 iter_args(%arg7 = %96#0, %arg8 = %96#1, %arg9 = %96#2) -> (tensor<4x32xf32, #blocked>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>)  : i32 {
          %c0_i32_26 = arith.constant 0 : i32
          %111 = arith.muli %c1_i32, %c0_i32_26 : i32
          %112 = arith.addi %arg6, %111 overflow<nsw> : i32
          %c0_i32_27 = arith.constant 0 : i32
          %113 = arith.select %is_real, %66, %c0_i32_27 : i32
          %114 = attn.load {columns = array<i64: 4>} %46#0 : tensor<?x?x?x?x32xf32> at(%62, %64, %60, %112, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%113 : i32) -> tensor<4x32xf32, #blocked>
          %c0_i32_28 = arith.constant 0 : i32
          %115 = arith.select %is_real, %66, %c0_i32_28 : i32
          %116 = attn.load %46#1 : tensor<?x?x?x?xf32> at(%62, %64, %60, %112 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%115 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_29 = arith.constant 0 : i32
          %117 = arith.select %is_real, %66, %c0_i32_29 : i32
          %118 = attn.load %46#2 : tensor<?x?x?x?xf32> at(%62, %64, %60, %112 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%117 : i32) -> tensor<4xf32, #blocked>
          %cst_30 = arith.constant 1.44269502 : f32
          %119 = attn.broadcast %cst_30 : f32 -> tensor<4xf32, #blocked>
          attn_gpu.scheduling_barrier
          %120 = arith.maxnumf %arg8, %116 : tensor<4xf32, #blocked>
          %121 = arith.cmpf oeq, %120, %68 : tensor<4xf32, #blocked>
          %122 = arith.select %121, %69, %120 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %123 = arith.subf %arg8, %122 : tensor<4xf32, #blocked>
          %124 = arith.mulf %123, %119 : tensor<4xf32, #blocked>
          %125 = math.exp2 %124 : tensor<4xf32, #blocked>
          %126 = arith.subf %116, %122 : tensor<4xf32, #blocked>
          %127 = arith.mulf %126, %119 : tensor<4xf32, #blocked>
          %128 = math.exp2 %127 : tensor<4xf32, #blocked>
          %129 = attn.broadcast %125 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %130 = arith.mulf %arg7, %129 : tensor<4x32xf32, #blocked>
          %131 = attn.broadcast %128 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
          %132 = math.fma %114, %131, %130 : tensor<4x32xf32, #blocked>
          %133 = arith.mulf %arg9, %125 : tensor<4xf32, #blocked>
          %134 = math.fma %118, %128, %133 : tensor<4xf32, #blocked>
          scf.yield %132, %120, %134 : tensor<4x32xf32, #blocked>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>
        }
        %105 = arith.cmpf oeq, %104#2, %69 : tensor<4xf32, #blocked>
        %cst_23 = arith.constant 1.000000e+00 : f32
        %106 = attn.broadcast %cst_23 : f32 -> tensor<4xf32, #blocked>
        %107 = arith.divf %106, %104#2 fastmath<afn> : tensor<4xf32, #blocked>
        %108 = arith.select %105, %69, %107 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
        %109 = attn.broadcast %108 : tensor<4xf32, #blocked> -> tensor<4x32xf32, #blocked>
        %out_24 = arith.mulf %104#0, %109 : tensor<4x32xf32, #blocked>
        %c0_i32_25 = arith.constant 0 : i32
        %110 = arith.select %is_real, %66, %c0_i32_25 : i32
        attn.store {columns = array<i64: 3>} %out_24 : tensor<4x32xf32, #blocked> into(%arg4 : tensor<?x?x?x32xf32>) at(%62, %64, %60, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%110 : i32)
      }
      attn.yield
    } -> tensor<?x?x?x32xf32>
    return %out : tensor<?x?x?x32xf32>
  }
}
