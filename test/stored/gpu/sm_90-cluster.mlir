#swizzled = #attn_gpu.swizzled<rows = 64, ctas = 2>
#swizzled1 = #attn_gpu.swizzled<rows = 64>
#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, ctas = 2>
#mma1 = #attn_gpu.mma<warps = 4, lanes_per_row = 4, rows = 128, warp_rows = 16, ctas = 2>
#operand = #attn_gpu.operand<warps = 4, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, ctas = 2, columns = 64, k_run = 2>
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
    %out = attn_gpu.kernel {cluster = 2 : i64, coarse_math, decomposition_config = {cache_kib = 12800 : i64, cluster = 2 : i64, stages = 2 : i64, workers = 132 : i64}, direct, stage = "allocated", target = "sm_90", warps = 8 : i64} count(%20 : i32) outs(%30 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x64xf16>):
      %q_pipeline = attn_gpu.pipeline {barriers = 49152 : i64, offset = 0 : i64, readers = 4 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %k_pipeline = attn_gpu.pipeline {barriers = 49184 : i64, multicast, offset = 16384 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %v_pipeline = attn_gpu.pipeline {barriers = 49216 : i64, multicast, offset = 32768 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 49248 : i64, fields = 8 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {cluster, init}
      attn_gpu.specialize {warps = 8 : i64} {
        attn_gpu.role {label = "producer", warps = 4 : i64} {
          attn_gpu.specialize {warps = 4 : i64} {
            attn_gpu.role {label = "k", warps = 1 : i64} {
              %k_map = attn_gpu.tensor_map {columns = array<i64: 3>, multicast, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 0 : i64} %k : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 6, 7>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_10: i32, %arg6: i32, %arg7: i32, %arg8: i32, %arg9: i32):
                %c0_i32 = arith.constant 0 : i32
                %c64_i32 = arith.constant 64 : i32
                scf.for %arg10 = %c0_i32 to %arg6 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg10, %c64_i32 : i32
                  %31 = arith.subi %arg7, %first_key : i32
                  %live_keys = arith.minsi %31, %c64_i32 : i32
                  %32 = attn_gpu.acquire %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %k_map : !attn_gpu.handle at(%arg9, %arg8, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%32 : tensor<64x64xf16, #swizzled1>)
                }
                attn.yield
              } describe {
              ^bb0(%arg5: i32):
                %31 = arith.subi %29, %c1_i32 : i32
                %32 = arith.addi %19, %31 : i32
                %33 = arith.divui %32, %29 : i32
                %34 = arith.muli %33, %29 : i32
                %35 = arith.subi %34, %19 : i32
                %36 = arith.muli %35, %23 : i32
                %37 = arith.addi %arg5, %36 : i32
                %38 = arith.muli %23, %29 : i32
                %39 = arith.divui %37, %38 : i32
                %40 = arith.muli %39, %29 : i32
                %41 = arith.subi %29, %35 : i32
                %42 = arith.addi %40, %41 : i32
                %43 = arith.subi %42, %29 : i32
                %c0_i32 = arith.constant 0 : i32
                %44 = arith.maxsi %43, %c0_i32 : i32
                %45 = arith.muli %44, %23 : i32
                %46 = arith.subi %arg5, %45 : i32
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
                %59 = arith.subi %15, %2 : i32
                %60 = arith.addi %first_query, %59 : i32
                %61 = arith.addi %60, %58 : i32
                %62 = arith.subi %61, %c1_i32 : i32
                %63 = arith.addi %62, %c1_i32 : i32
                %64 = arith.minsi %63, %15 : i32
                %65 = arith.maxsi %64, %c0_i32 : i32
                %c63_i32 = arith.constant 63 : i32
                %66 = arith.addi %65, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %67 = arith.divui %66, %c64_i32 : i32
                attn.yield %67, %65, %60, %58, %first_query, %55, %53 : i32, i32, i32, i32, i32, i32, i32
              }
              attn.yield
            }
            attn_gpu.role {label = "v", warps = 1 : i64} {
              %v_map = attn_gpu.tensor_map {columns = array<i64: 3>, multicast, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 1 : i64} %v : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 6, 7>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_10: i32, %arg6: i32, %arg7: i32, %arg8: i32, %arg9: i32):
                %c0_i32 = arith.constant 0 : i32
                %c64_i32 = arith.constant 64 : i32
                scf.for %arg10 = %c0_i32 to %arg6 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg10, %c64_i32 : i32
                  %31 = arith.subi %arg7, %first_key : i32
                  %live_keys = arith.minsi %31, %c64_i32 : i32
                  %32 = attn_gpu.acquire %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %v_map : !attn_gpu.handle at(%arg9, %arg8, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%32 : tensor<64x64xf16, #swizzled1>)
                }
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "q", warps = 1 : i64} {
              %q_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 2 : i64} %q : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 4, 5, 6, 7>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_10: i32, %arg6: i32, %first_query: i32, %arg8: i32, %arg9: i32):
                %c0_i32 = arith.constant 0 : i32
                %31 = attn_gpu.acquire %q_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %q_map : !attn_gpu.handle at(%arg9, %arg8, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg6 : i32) into(%31 : tensor<128x64xf16, #swizzled>)
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "idle", warps = 1 : i64} {
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_10: i32):
                attn.yield
              }
              attn.yield
            }
            attn.yield
          }
          attn.yield
        }
        attn_gpu.role {label = "consumer", warps = 4 : i64} {
          attn_gpu.grid_dependency
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_10: i32, %arg6: i32, %arg7: i32, %arg8: i32, %arg9: i32, %first_query: i32, %arg11: i32, %arg12: i32):
            %c0_i32 = arith.constant 0 : i32
            %31 = attn.broadcast %cst_3 : f32 -> tensor<128x64xf32, #mma>
            %32 = attn.broadcast %cst_4 : f32 -> tensor<128xf32, #mma1>
            %33 = attn.broadcast %cst_3 : f32 -> tensor<128xf32, #mma1>
            %c64_i32 = arith.constant 64 : i32
            %cst_11 = arith.constant 2.500000e-01 : f32
            %34 = attn.broadcast %cst_11 : f32 -> tensor<128x4xf32, #mma1>
            %35 = attn.broadcast %33 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
            %36 = arith.mulf %35, %34 : tensor<128x4xf32, #mma1>
            %37 = arith.cmpi slt, %c0_i32, %arg6 : i32
            %q_12 = attn_gpu.wait %q_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
            %38:2 = scf.if %37 -> (tensor<128x64xf32, #mma>, tensor<128x4xf32, #mma1>) {
              %k_15 = attn_gpu.wait %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
              %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%q_12, %k_15 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
              %46 = math.absf %32 : tensor<128xf32, #mma1>
              %cst_16 = arith.constant 4.096000e+03 : f32
              %47 = attn.broadcast %cst_16 : f32 -> tensor<128xf32, #mma1>
              %48 = arith.cmpf ogt, %46, %47 : tensor<128xf32, #mma1>
              %49 = attn.any %48 : tensor<128xi1, #mma1> -> i1
              %qk = attn_gpu.wgmma_wait %qk_started : !attn_gpu.handle -> tensor<128x64xf32, #mma>
              attn_gpu.release %k_15 : tensor<64x64xf16, #swizzled1>
              %first_key = arith.muli %c0_i32, %c64_i32 : i32
              %50 = arith.subi %arg7, %first_key : i32
              %live_keys = arith.minsi %50, %c64_i32 : i32
              %51 = arith.cmpi slt, %live_keys, %c64_i32 : i32
              %c-63_i32 = arith.constant -63 : i32
              %52 = arith.addi %arg8, %c-63_i32 : i32
              %53 = arith.cmpi sgt, %first_key, %52 : i32
              %partial = arith.ori %51, %53 : i1
              %54 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
              %scores = scf.if %partial -> (tensor<128x64xf32, #mma>) {
                %69 = attn.iota -> tensor<128xi32, #mma1>
                %70 = arith.subi %arg8, %first_key : i32
                %71 = attn.broadcast %70 : i32 -> tensor<128xi32, #mma1>
                %72 = arith.addi %69, %71 : tensor<128xi32, #mma1>
                %73 = attn.broadcast %c1_i32 : i32 -> tensor<128xi32, #mma1>
                %74 = arith.addi %72, %73 : tensor<128xi32, #mma1>
                %75 = attn.broadcast %live_keys : i32 -> tensor<128xi32, #mma1>
                %76 = arith.minsi %75, %74 : tensor<128xi32, #mma1>
                %77 = attn_gpu.column_mask stop(%76 : tensor<128xi32, #mma1>) -> tensor<128x64xi1, #mma>
                %78 = attn.broadcast %cst_4 : f32 -> tensor<128x64xf32, #mma>
                %79 = arith.select %77, %qk, %78 : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
                scf.yield %79 : tensor<128x64xf32, #mma>
              } else {
                scf.yield %qk : tensor<128x64xf32, #mma>
              }
              %true = arith.constant true
              %55 = arith.xori %49, %true : i1
              %cst_17 = arith.constant 0x7F800000 : f32
              %56 = attn.broadcast %cst_17 : f32 -> tensor<128xf32, #mma1>
              %57:2 = scf.if %55 -> (tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>) {
                %cst_22 = arith.constant -1.44269502 : f32
                %69 = attn.broadcast %cst_22 : f32 -> tensor<128xf32, #mma1>
                %70 = arith.mulf %32, %69 : tensor<128xf32, #mma1>
                %cst_23 = arith.constant 1.44269502 : f32
                %71 = arith.mulf %cst, %cst_23 : f32
                %72 = attn.broadcast %71 : f32 -> tensor<128x64xf32, #mma>
                %73 = attn.broadcast %70 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                %74 = math.fma %scores, %72, %73 : tensor<128x64xf32, #mma>
                %75 = math.exp2 %74 : tensor<128x64xf32, #mma>
                %76 = attn_gpu.lane_sums %75 : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                %77 = attn_gpu.to_operand %75 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                scf.yield %77, %76 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
              } else {
                %cst_22 = arith.constant 2.500000e-01 : f32
                %69 = attn.broadcast %cst_22 : f32 -> tensor<128x4xf32, #mma1>
                %70 = attn.broadcast %56 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                %71 = arith.mulf %70, %69 : tensor<128x4xf32, #mma1>
                %72 = attn_gpu.to_operand %31 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                scf.yield %72, %71 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
              }
              %cst_18 = arith.constant 3.276800e+04 : f32
              %58 = attn.broadcast %cst_18 : f32 -> tensor<128xf32, #mma1>
              %cst_19 = arith.constant 2.500000e-01 : f32
              %59 = attn.broadcast %cst_19 : f32 -> tensor<128x4xf32, #mma1>
              %60 = attn.broadcast %58 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
              %61 = arith.mulf %60, %59 : tensor<128x4xf32, #mma1>
              %62 = arith.cmpf ogt, %57#1, %61 : tensor<128x4xf32, #mma1>
              %max_moves = attn_gpu.vote %62 : tensor<128x4xi1, #mma1> -> i1
              %cst_20 = arith.constant 1.000000e+00 : f32
              %63 = attn.broadcast %cst_20 : f32 -> tensor<128xf32, #mma1>
              %64:4 = scf.if %max_moves -> (tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>) {
                %69 = attn.reduce {kind = "max"} %scores : tensor<128x64xf32, #mma> -> tensor<128xf32, #mma1>
                %70 = attn.broadcast %cst : f32 -> tensor<128xf32, #mma1>
                %71 = arith.mulf %69, %70 : tensor<128xf32, #mma1>
                %new_max = arith.maxnumf %32, %71 : tensor<128xf32, #mma1>
                %72 = arith.cmpf oeq, %new_max, %32 : tensor<128xf32, #mma1>
                %73 = arith.select %72, %33, %new_max : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
                %74 = arith.subf %32, %73 : tensor<128xf32, #mma1>
                %cst_22 = arith.constant 1.44269502 : f32
                %75 = attn.broadcast %cst_22 : f32 -> tensor<128xf32, #mma1>
                %76 = arith.mulf %74, %75 : tensor<128xf32, #mma1>
                %rescale = math.exp2 %76 : tensor<128xf32, #mma1>
                %77 = math.absf %73 : tensor<128xf32, #mma1>
                %78 = arith.cmpf ogt, %77, %47 : tensor<128xf32, #mma1>
                %79 = attn.any %78 : tensor<128xi1, #mma1> -> i1
                %80 = scf.if %79 -> (tensor<128x64xf32, #mma>) {
                  %90 = arith.mulf %scores, %54 : tensor<128x64xf32, #mma>
                  %91 = attn.broadcast %73 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                  %92 = arith.subf %90, %91 : tensor<128x64xf32, #mma>
                  %93 = arith.divf %cst_20, %cst fastmath<afn> : f32
                  %94 = attn.broadcast %93 : f32 -> tensor<128x64xf32, #mma>
                  %95 = arith.mulf %92, %94 : tensor<128x64xf32, #mma>
                  %96 = attn.broadcast %78 : tensor<128xi1, #mma1> -> tensor<128x64xi1, #mma>
                  %97 = arith.select %96, %95, %scores : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
                  scf.yield %97 : tensor<128x64xf32, #mma>
                } else {
                  scf.yield %scores : tensor<128x64xf32, #mma>
                }
                %cst_23 = arith.constant -1.44269502 : f32
                %81 = attn.broadcast %cst_23 : f32 -> tensor<128xf32, #mma1>
                %82 = arith.mulf %73, %81 : tensor<128xf32, #mma1>
                %83 = arith.select %78, %33, %82 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
                %84 = arith.mulf %cst, %cst_22 : f32
                %85 = attn.broadcast %84 : f32 -> tensor<128x64xf32, #mma>
                %86 = attn.broadcast %83 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                %87 = math.fma %80, %85, %86 : tensor<128x64xf32, #mma>
                %weights = math.exp2 %87 : tensor<128x64xf32, #mma>
                %88 = attn_gpu.lane_sums %weights : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                %89 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                scf.yield %89, %88, %new_max, %rescale : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
              } else {
                scf.yield %57#0, %57#1, %32, %63 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
              }
              %65 = attn.broadcast %64#3 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
              %new_sum = math.fma %36, %65, %64#1 fastmath<reassoc> : tensor<128x4xf32, #mma1>
              %66 = arith.addi %c0_i32, %c1_i32 : i32
              %67:6 = scf.for %arg13 = %66 to %arg6 step %c1_i32 iter_args(%acc = %31, %max = %64#2, %sum = %new_sum, %max_moves_22 = %max_moves, %arg18 = %64#3, %arg19 = %64#0) -> (tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>, tensor<128x4xf32, #mma1>, i1, tensor<128xf32, #mma1>, tensor<128x64xf16, #operand>)  : i32 {
                %k_23 = attn_gpu.wait %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %qk_started_24 = attn_gpu.wgmma {transpose_rhs} ins(%q_12, %k_23 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                %69 = scf.if %max_moves_22 -> (tensor<128x64xf32, #mma>) {
                  %91 = attn.broadcast %arg18 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                  %92 = arith.mulf %acc, %91 : tensor<128x64xf32, #mma>
                  scf.yield %92 : tensor<128x64xf32, #mma>
                } else {
                  scf.yield %acc : tensor<128x64xf32, #mma>
                }
                %v_25 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %pv_started_26 = attn_gpu.wgmma ins(%arg19, %v_25 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%69 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %70 = math.absf %max : tensor<128xf32, #mma1>
                %cst_27 = arith.constant 4.096000e+03 : f32
                %71 = attn.broadcast %cst_27 : f32 -> tensor<128xf32, #mma1>
                %72 = arith.cmpf ogt, %70, %71 : tensor<128xf32, #mma1>
                %73 = attn.any %72 : tensor<128xi1, #mma1> -> i1
                %qk_28 = attn_gpu.wgmma_wait %qk_started_24 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                attn_gpu.release %k_23 : tensor<64x64xf16, #swizzled1>
                %first_key_29 = arith.muli %arg13, %c64_i32 : i32
                %74 = arith.subi %arg7, %first_key_29 : i32
                %live_keys_30 = arith.minsi %74, %c64_i32 : i32
                %75 = arith.cmpi slt, %live_keys_30, %c64_i32 : i32
                %c-63_i32_31 = arith.constant -63 : i32
                %76 = arith.addi %arg8, %c-63_i32_31 : i32
                %77 = arith.cmpi sgt, %first_key_29, %76 : i32
                %partial_32 = arith.ori %75, %77 : i1
                %78 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
                %scores_33 = scf.if %partial_32 -> (tensor<128x64xf32, #mma>) {
                  %91 = attn.iota -> tensor<128xi32, #mma1>
                  %92 = arith.subi %arg8, %first_key_29 : i32
                  %93 = attn.broadcast %92 : i32 -> tensor<128xi32, #mma1>
                  %94 = arith.addi %91, %93 : tensor<128xi32, #mma1>
                  %95 = attn.broadcast %c1_i32 : i32 -> tensor<128xi32, #mma1>
                  %96 = arith.addi %94, %95 : tensor<128xi32, #mma1>
                  %97 = attn.broadcast %live_keys_30 : i32 -> tensor<128xi32, #mma1>
                  %98 = arith.minsi %97, %96 : tensor<128xi32, #mma1>
                  %99 = attn_gpu.column_mask stop(%98 : tensor<128xi32, #mma1>) -> tensor<128x64xi1, #mma>
                  %100 = attn.broadcast %cst_4 : f32 -> tensor<128x64xf32, #mma>
                  %101 = arith.select %99, %qk_28, %100 : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
                  scf.yield %101 : tensor<128x64xf32, #mma>
                } else {
                  scf.yield %qk_28 : tensor<128x64xf32, #mma>
                }
                %true_34 = arith.constant true
                %79 = arith.xori %73, %true_34 : i1
                %cst_35 = arith.constant 0x7F800000 : f32
                %80 = attn.broadcast %cst_35 : f32 -> tensor<128xf32, #mma1>
                %81:2 = scf.if %79 -> (tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>) {
                  %cst_42 = arith.constant -1.44269502 : f32
                  %91 = attn.broadcast %cst_42 : f32 -> tensor<128xf32, #mma1>
                  %92 = arith.mulf %max, %91 : tensor<128xf32, #mma1>
                  %cst_43 = arith.constant 1.44269502 : f32
                  %93 = arith.mulf %cst, %cst_43 : f32
                  %94 = attn.broadcast %93 : f32 -> tensor<128x64xf32, #mma>
                  %95 = attn.broadcast %92 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                  %96 = math.fma %scores_33, %94, %95 : tensor<128x64xf32, #mma>
                  %97 = math.exp2 %96 : tensor<128x64xf32, #mma>
                  %98 = attn_gpu.lane_sums %97 : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                  %99 = attn_gpu.to_operand %97 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  scf.yield %99, %98 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                } else {
                  %cst_42 = arith.constant 2.500000e-01 : f32
                  %91 = attn.broadcast %cst_42 : f32 -> tensor<128x4xf32, #mma1>
                  %92 = attn.broadcast %80 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                  %93 = arith.mulf %92, %91 : tensor<128x4xf32, #mma1>
                  %94 = attn_gpu.to_operand %31 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  scf.yield %94, %93 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                }
                %cst_36 = arith.constant 3.276800e+04 : f32
                %82 = attn.broadcast %cst_36 : f32 -> tensor<128xf32, #mma1>
                %cst_37 = arith.constant 2.500000e-01 : f32
                %83 = attn.broadcast %cst_37 : f32 -> tensor<128x4xf32, #mma1>
                %84 = attn.broadcast %82 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                %85 = arith.mulf %84, %83 : tensor<128x4xf32, #mma1>
                %86 = arith.cmpf ogt, %81#1, %85 : tensor<128x4xf32, #mma1>
                %max_moves_38 = attn_gpu.vote %86 : tensor<128x4xi1, #mma1> -> i1
                %cst_39 = arith.constant 1.000000e+00 : f32
                %87 = attn.broadcast %cst_39 : f32 -> tensor<128xf32, #mma1>
                %88:4 = scf.if %max_moves_38 -> (tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>) {
                  %91 = attn.reduce {kind = "max"} %scores_33 : tensor<128x64xf32, #mma> -> tensor<128xf32, #mma1>
                  %92 = attn.broadcast %cst : f32 -> tensor<128xf32, #mma1>
                  %93 = arith.mulf %91, %92 : tensor<128xf32, #mma1>
                  %new_max = arith.maxnumf %max, %93 : tensor<128xf32, #mma1>
                  %94 = arith.cmpf oeq, %new_max, %32 : tensor<128xf32, #mma1>
                  %95 = arith.select %94, %33, %new_max : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
                  %96 = arith.subf %max, %95 : tensor<128xf32, #mma1>
                  %cst_42 = arith.constant 1.44269502 : f32
                  %97 = attn.broadcast %cst_42 : f32 -> tensor<128xf32, #mma1>
                  %98 = arith.mulf %96, %97 : tensor<128xf32, #mma1>
                  %rescale = math.exp2 %98 : tensor<128xf32, #mma1>
                  %99 = math.absf %95 : tensor<128xf32, #mma1>
                  %100 = arith.cmpf ogt, %99, %71 : tensor<128xf32, #mma1>
                  %101 = attn.any %100 : tensor<128xi1, #mma1> -> i1
                  %102 = scf.if %101 -> (tensor<128x64xf32, #mma>) {
                    %112 = arith.mulf %scores_33, %78 : tensor<128x64xf32, #mma>
                    %113 = attn.broadcast %95 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                    %114 = arith.subf %112, %113 : tensor<128x64xf32, #mma>
                    %115 = arith.divf %cst_39, %cst fastmath<afn> : f32
                    %116 = attn.broadcast %115 : f32 -> tensor<128x64xf32, #mma>
                    %117 = arith.mulf %114, %116 : tensor<128x64xf32, #mma>
                    %118 = attn.broadcast %100 : tensor<128xi1, #mma1> -> tensor<128x64xi1, #mma>
                    %119 = arith.select %118, %117, %scores_33 : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
                    scf.yield %119 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %scores_33 : tensor<128x64xf32, #mma>
                  }
                  %cst_43 = arith.constant -1.44269502 : f32
                  %103 = attn.broadcast %cst_43 : f32 -> tensor<128xf32, #mma1>
                  %104 = arith.mulf %95, %103 : tensor<128xf32, #mma1>
                  %105 = arith.select %100, %33, %104 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
                  %106 = arith.mulf %cst, %cst_42 : f32
                  %107 = attn.broadcast %106 : f32 -> tensor<128x64xf32, #mma>
                  %108 = attn.broadcast %105 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                  %109 = math.fma %102, %107, %108 : tensor<128x64xf32, #mma>
                  %weights = math.exp2 %109 : tensor<128x64xf32, #mma>
                  %110 = attn_gpu.lane_sums %weights : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                  %111 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  scf.yield %111, %110, %new_max, %rescale : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
                } else {
                  scf.yield %81#0, %81#1, %max, %87 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
                }
                %89 = attn.broadcast %88#3 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                %new_sum_40 = math.fma %sum, %89, %88#1 fastmath<reassoc> : tensor<128x4xf32, #mma1>
                %pv_41 = attn_gpu.wgmma_wait %pv_started_26 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                attn_gpu.release %v_25 : tensor<64x64xf16, #swizzled1>
                %90 = attn_gpu.move_operand %88#0 : tensor<128x64xf16, #operand> -> tensor<128x64xf16, #operand>
                scf.yield %pv_41, %88#2, %new_sum_40, %max_moves_38, %88#3, %90 : tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>, tensor<128x4xf32, #mma1>, i1, tensor<128xf32, #mma1>, tensor<128x64xf16, #operand>
              }
              attn_gpu.release %q_12 : tensor<128x64xf16, #swizzled>
              %68 = scf.if %67#3 -> (tensor<128x64xf32, #mma>) {
                %69 = attn.broadcast %67#4 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                %70 = arith.mulf %67#0, %69 : tensor<128x64xf32, #mma>
                scf.yield %70 : tensor<128x64xf32, #mma>
              } else {
                scf.yield %67#0 : tensor<128x64xf32, #mma>
              }
              %v_21 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
              %pv_started = attn_gpu.wgmma ins(%67#5, %v_21 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%68 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
              %pv = attn_gpu.wgmma_wait %pv_started : !attn_gpu.handle -> tensor<128x64xf32, #mma>
              attn_gpu.release %v_21 : tensor<64x64xf16, #swizzled1>
              scf.yield %pv, %67#2 : tensor<128x64xf32, #mma>, tensor<128x4xf32, #mma1>
            } else {
              attn_gpu.release %q_12 : tensor<128x64xf16, #swizzled>
              scf.yield %31, %36 : tensor<128x64xf32, #mma>, tensor<128x4xf32, #mma1>
            }
            %39 = attn.reduce {kind = "add"} %38#1 : tensor<128x4xf32, #mma1> -> tensor<128xf32, #mma1>
            %40 = arith.cmpf oeq, %39, %33 : tensor<128xf32, #mma1>
            %cst_13 = arith.constant 1.000000e+00 : f32
            %41 = attn.broadcast %cst_13 : f32 -> tensor<128xf32, #mma1>
            %42 = arith.divf %41, %39 fastmath<afn> : tensor<128xf32, #mma1>
            %43 = arith.select %40, %33, %42 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
            %44 = attn.broadcast %43 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
            %out_14 = arith.mulf %38#0, %44 : tensor<128x64xf32, #mma>
            %45 = arith.truncf %out_14 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
            attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %45 : tensor<128x64xf16, #mma> into(%arg4 : tensor<?x?x?x64xf16>) at(%arg12, %arg11, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg9 : i32)
            attn.yield
          }
          attn.yield
        }
        attn.yield
      }
      attn_gpu.barrier {cluster}
      attn.yield
    } -> tensor<?x?x?x64xf16>
    return %out : tensor<?x?x?x64xf16>
  }
}
