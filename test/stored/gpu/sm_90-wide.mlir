#swizzled = #attn_gpu.swizzled<rows = 64>
#swizzled1 = #attn_gpu.swizzled<rows = 32>
#per_thread = #attn_gpu.per_thread<words = 2>
#per_thread1 = #attn_gpu.per_thread<words = 11>
#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>
#mma1 = #attn_gpu.mma<warps = 4, lanes_per_row = 4, rows = 64, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16, columns = 32, k_run = 2>
module {
  func.func @main(%q: tensor<?x?x?x64xf16>, %k: tensor<?x?x?x64xf16>, %v: tensor<?x?x?x320xf16>) -> tensor<?x?x?x320xf16> {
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
    %dim_6 = tensor.dim %v, %c0 : tensor<?x?x?x320xf16>
    %9 = arith.index_cast %dim_6 : index to i32
    %10 = arith.cmpi eq, %9, %1 : i32
    cf.assert %10, "axis 0 of value must be as long as axis 0 of query"
    %11 = arith.cmpi eq, %0, %5 : i32
    cf.assert %11, "axis 1 of key must be as long as axis 1 of query"
    %dim_7 = tensor.dim %v, %c1 : tensor<?x?x?x320xf16>
    %12 = arith.index_cast %dim_7 : index to i32
    %13 = arith.cmpi eq, %12, %5 : i32
    cf.assert %13, "axis 1 of value must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c2 : tensor<?x?x?x320xf16>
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
    %21 = tensor.empty(%3, %6, %4) : tensor<?x?x?x320xf16>
    %out = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 12800 : i64, stages = 2 : i64, workers = 132 : i64}, direct, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%20 : i32) outs(%21 : tensor<?x?x?x320xf16>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x320xf16>):
      %q_pipeline = attn_gpu.pipeline {barriers = 72192 : i64, offset = 0 : i64, readers = 4 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %k_pipeline = attn_gpu.pipeline {barriers = 72224 : i64, offset = 16384 : i64, readers = 4 : i64, stages = 2 : i64, tiles = [tensor<32x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %v_pipeline = attn_gpu.pipeline {barriers = 72256 : i64, offset = 24576 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<32x320xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %handoff = attn_gpu.pipeline {barriers = 72288 : i64, offset = 65536 : i64, readers = 4 : i64, stages = 1 : i64, tiles = [tensor<2x128xi32, #per_thread>], writers = 128 : i64} -> !attn_gpu.handle
      %handoff_10 = attn_gpu.pipeline {barriers = 72304 : i64, offset = 66560 : i64, readers = 4 : i64, stages = 1 : i64, tiles = [tensor<11x128xi32, #per_thread1>], writers = 128 : i64} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 72320 : i64, fields = 5 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {init}
      attn_gpu.specialize {warps = 12 : i64} {
        attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64} {
          attn_gpu.specialize {warps = 4 : i64} {
            attn_gpu.role {label = "k", warps = 1 : i64} {
              %k_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<32x64xf16, #swizzled1>, warp = 0 : i64} %k : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_11: i32, %arg6: i32, %arg7: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c31_i32 = arith.constant 31 : i32
                %22 = arith.addi %15, %c31_i32 : i32
                %c32_i32 = arith.constant 32 : i32
                %23 = arith.divui %22, %c32_i32 : i32
                scf.for %arg8 = %c0_i32 to %23 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg8, %c32_i32 : i32
                  %24 = arith.subi %15, %first_key : i32
                  %live_keys = arith.minsi %24, %c32_i32 : i32
                  %25 = attn_gpu.acquire %k_pipeline : !attn_gpu.handle -> tensor<32x64xf16, #swizzled1>
                  attn_gpu.tma_load %k_map : !attn_gpu.handle at(%arg7, %arg6, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%25 : tensor<32x64xf16, #swizzled1>)
                }
                attn.yield
              } describe {
              ^bb0(%arg5: i32):
                %c1_i32 = arith.constant 1 : i32
                %22 = arith.maxsi %18, %c1_i32 : i32
                %23 = arith.divui %arg5, %22 : i32
                %24 = arith.muli %23, %22 : i32
                %25 = arith.subi %arg5, %24 : i32
                %26 = arith.subi %22, %c1_i32 : i32
                %27 = arith.subi %26, %25 : i32
                %28 = arith.divui %23, %5 : i32
                %29 = arith.muli %28, %5 : i32
                %30 = arith.subi %23, %29 : i32
                %first_query = arith.muli %27, %c64_i32 : i32
                %31 = arith.subi %2, %first_query : i32
                %32 = arith.minsi %31, %c64_i32 : i32
                %c0_i32 = arith.constant 0 : i32
                %33 = arith.maxsi %32, %c0_i32 : i32
                attn.yield %33, %first_query, %30, %28 : i32, i32, i32, i32
              }
              attn.yield
            }
            attn_gpu.role {label = "v", warps = 1 : i64} {
              %v_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<32x320xf16, #swizzled1>, warp = 1 : i64} %v : tensor<?x?x?x320xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_11: i32, %arg6: i32, %arg7: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c31_i32 = arith.constant 31 : i32
                %22 = arith.addi %15, %c31_i32 : i32
                %c32_i32 = arith.constant 32 : i32
                %23 = arith.divui %22, %c32_i32 : i32
                scf.for %arg8 = %c0_i32 to %23 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg8, %c32_i32 : i32
                  %24 = arith.subi %15, %first_key : i32
                  %live_keys = arith.minsi %24, %c32_i32 : i32
                  %25 = attn_gpu.acquire %v_pipeline : !attn_gpu.handle -> tensor<32x320xf16, #swizzled1>
                  attn_gpu.tma_load %v_map : !attn_gpu.handle at(%arg7, %arg6, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%25 : tensor<32x320xf16, #swizzled1>)
                }
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "q", warps = 1 : i64} {
              %q_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled>, warp = 2 : i64} %q : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_11: i32, %arg6: i32, %first_query: i32, %arg8: i32, %arg9: i32):
                %c0_i32 = arith.constant 0 : i32
                %22 = attn_gpu.acquire %q_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
                attn_gpu.tma_load %q_map : !attn_gpu.handle at(%arg9, %arg8, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg6 : i32) into(%22 : tensor<64x64xf16, #swizzled>)
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "idle", warps = 1 : i64} {
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_11: i32):
                attn.yield
              }
              attn.yield
            }
            attn.yield
          }
          attn.yield
        }
        attn_gpu.role {label = "consumer", registers = 240 : i64, warps = 4 : i64} {
          attn_gpu.grid_dependency
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_11: i32, %arg6: i32, %first_query: i32, %arg8: i32, %arg9: i32):
            %c1_i32 = arith.constant 1 : i32
            %c0_i32 = arith.constant 0 : i32
            %22 = attn.broadcast %cst_3 : f32 -> tensor<64x256xf32, #mma>
            %23 = attn.broadcast %cst_4 : f32 -> tensor<64xf32, #mma1>
            %24 = attn.broadcast %cst_3 : f32 -> tensor<64xf32, #mma1>
            %c31_i32 = arith.constant 31 : i32
            %25 = arith.addi %15, %c31_i32 : i32
            %c32_i32 = arith.constant 32 : i32
            %26 = arith.divui %25, %c32_i32 : i32
            %cst_12 = arith.constant 2.500000e-01 : f32
            %27 = attn.broadcast %cst_12 : f32 -> tensor<64x4xf32, #mma1>
            %28 = attn.broadcast %24 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
            %29 = arith.mulf %28, %27 : tensor<64x4xf32, #mma1>
            %q_13 = attn_gpu.wait %q_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
            %30:3 = scf.for %arg10 = %c0_i32 to %26 step %c1_i32 iter_args(%acc = %22, %max = %23, %sum = %29) -> (tensor<64x256xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>)  : i32 {
              %k_16 = attn_gpu.wait %k_pipeline : !attn_gpu.handle -> tensor<32x64xf16, #swizzled1>
              %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%q_13, %k_16 : tensor<64x64xf16, #swizzled>, tensor<32x64xf16, #swizzled1>) -> !attn_gpu.handle
              %39 = math.absf %max : tensor<64xf32, #mma1>
              %cst_17 = arith.constant 4.096000e+03 : f32
              %40 = attn.broadcast %cst_17 : f32 -> tensor<64xf32, #mma1>
              %41 = arith.cmpf ogt, %39, %40 : tensor<64xf32, #mma1>
              %42 = attn.any %41 : tensor<64xi1, #mma1> -> i1
              %first_key = arith.muli %arg10, %c32_i32 : i32
              %43 = arith.subi %15, %first_key : i32
              %live_keys = arith.minsi %43, %c32_i32 : i32
              %partial = arith.cmpi slt, %live_keys, %c32_i32 : i32
              %44 = attn.broadcast %cst : f32 -> tensor<64x32xf32, #mma>
              %qk = attn_gpu.wgmma_wait %qk_started : !attn_gpu.handle -> tensor<64x32xf32, #mma>
              attn_gpu.release %k_16 : tensor<32x64xf16, #swizzled1>
              %scores = scf.if %partial -> (tensor<64x32xf32, #mma>) {
                %59 = attn_gpu.column_mask stop(%live_keys : i32) -> tensor<1x32xi1, #mma>
                %60 = attn.broadcast %59 : tensor<1x32xi1, #mma> -> tensor<64x32xi1, #mma>
                %61 = attn.broadcast %cst_4 : f32 -> tensor<64x32xf32, #mma>
                %62 = arith.select %60, %qk, %61 : tensor<64x32xi1, #mma>, tensor<64x32xf32, #mma>
                scf.yield %62 : tensor<64x32xf32, #mma>
              } else {
                scf.yield %qk : tensor<64x32xf32, #mma>
              }
              %true = arith.constant true
              %45 = arith.xori %42, %true : i1
              %46 = attn.broadcast %cst_3 : f32 -> tensor<64x32xf32, #mma>
              %cst_18 = arith.constant 0x7F800000 : f32
              %47 = attn.broadcast %cst_18 : f32 -> tensor<64xf32, #mma1>
              %48:2 = scf.if %45 -> (tensor<64x32xf16, #operand>, tensor<64x4xf32, #mma1>) {
                %cst_23 = arith.constant -1.44269502 : f32
                %59 = attn.broadcast %cst_23 : f32 -> tensor<64xf32, #mma1>
                %60 = arith.mulf %max, %59 : tensor<64xf32, #mma1>
                %cst_24 = arith.constant 1.44269502 : f32
                %61 = arith.mulf %cst, %cst_24 : f32
                %62 = attn.broadcast %61 : f32 -> tensor<64x32xf32, #mma>
                %63 = attn.broadcast %60 : tensor<64xf32, #mma1> -> tensor<64x32xf32, #mma>
                %64 = math.fma %scores, %62, %63 : tensor<64x32xf32, #mma>
                %65 = math.exp2 %64 : tensor<64x32xf32, #mma>
                %66 = attn_gpu.lane_sums %65 : tensor<64x32xf32, #mma> -> tensor<64x4xf32, #mma1>
                %67 = attn_gpu.to_operand %65 : tensor<64x32xf32, #mma> -> tensor<64x32xf16, #operand>
                scf.yield %67, %66 : tensor<64x32xf16, #operand>, tensor<64x4xf32, #mma1>
              } else {
                %cst_23 = arith.constant 2.500000e-01 : f32
                %59 = attn.broadcast %cst_23 : f32 -> tensor<64x4xf32, #mma1>
                %60 = attn.broadcast %47 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
                %61 = arith.mulf %60, %59 : tensor<64x4xf32, #mma1>
                %62 = attn_gpu.to_operand %46 : tensor<64x32xf32, #mma> -> tensor<64x32xf16, #operand>
                scf.yield %62, %61 : tensor<64x32xf16, #operand>, tensor<64x4xf32, #mma1>
              }
              %cst_19 = arith.constant 3.276800e+04 : f32
              %49 = attn.broadcast %cst_19 : f32 -> tensor<64xf32, #mma1>
              %cst_20 = arith.constant 2.500000e-01 : f32
              %50 = attn.broadcast %cst_20 : f32 -> tensor<64x4xf32, #mma1>
              %51 = attn.broadcast %49 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
              %52 = arith.mulf %51, %50 : tensor<64x4xf32, #mma1>
              %53 = arith.cmpf ogt, %48#1, %52 : tensor<64x4xf32, #mma1>
              %max_moves = attn_gpu.vote %53 : tensor<64x4xi1, #mma1> -> i1
              %cst_21 = arith.constant 1.000000e+00 : f32
              %54 = attn.broadcast %cst_21 : f32 -> tensor<64xf32, #mma1>
              %55:4 = scf.if %max_moves -> (tensor<64x32xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>) {
                %59 = attn.reduce {kind = "max"} %scores : tensor<64x32xf32, #mma> -> tensor<64xf32, #mma1>
                %60 = attn.broadcast %cst : f32 -> tensor<64xf32, #mma1>
                %61 = arith.mulf %59, %60 : tensor<64xf32, #mma1>
                %new_max = arith.maxnumf %max, %61 : tensor<64xf32, #mma1>
                %62 = arith.cmpf oeq, %new_max, %23 : tensor<64xf32, #mma1>
                %63 = arith.select %62, %24, %new_max : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
                %64 = arith.subf %max, %63 : tensor<64xf32, #mma1>
                %cst_23 = arith.constant 1.44269502 : f32
                %65 = attn.broadcast %cst_23 : f32 -> tensor<64xf32, #mma1>
                %66 = arith.mulf %64, %65 : tensor<64xf32, #mma1>
                %rescale = math.exp2 %66 : tensor<64xf32, #mma1>
                %67 = math.absf %63 : tensor<64xf32, #mma1>
                %68 = arith.cmpf ogt, %67, %40 : tensor<64xf32, #mma1>
                %69 = attn.any %68 : tensor<64xi1, #mma1> -> i1
                %70 = scf.if %69 -> (tensor<64x32xf32, #mma>) {
                  %80 = arith.mulf %scores, %44 : tensor<64x32xf32, #mma>
                  %81 = attn.broadcast %63 : tensor<64xf32, #mma1> -> tensor<64x32xf32, #mma>
                  %82 = arith.subf %80, %81 : tensor<64x32xf32, #mma>
                  %83 = arith.divf %cst_21, %cst fastmath<afn> : f32
                  %84 = attn.broadcast %83 : f32 -> tensor<64x32xf32, #mma>
                  %85 = arith.mulf %82, %84 : tensor<64x32xf32, #mma>
                  %86 = attn.broadcast %68 : tensor<64xi1, #mma1> -> tensor<64x32xi1, #mma>
                  %87 = arith.select %86, %85, %scores : tensor<64x32xi1, #mma>, tensor<64x32xf32, #mma>
                  scf.yield %87 : tensor<64x32xf32, #mma>
                } else {
                  scf.yield %scores : tensor<64x32xf32, #mma>
                }
                %cst_24 = arith.constant -1.44269502 : f32
                %71 = attn.broadcast %cst_24 : f32 -> tensor<64xf32, #mma1>
                %72 = arith.mulf %63, %71 : tensor<64xf32, #mma1>
                %73 = arith.select %68, %24, %72 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
                %74 = arith.mulf %cst, %cst_23 : f32
                %75 = attn.broadcast %74 : f32 -> tensor<64x32xf32, #mma>
                %76 = attn.broadcast %73 : tensor<64xf32, #mma1> -> tensor<64x32xf32, #mma>
                %77 = math.fma %70, %75, %76 : tensor<64x32xf32, #mma>
                %weights = math.exp2 %77 : tensor<64x32xf32, #mma>
                %78 = attn_gpu.lane_sums %weights : tensor<64x32xf32, #mma> -> tensor<64x4xf32, #mma1>
                %79 = attn_gpu.to_operand %weights : tensor<64x32xf32, #mma> -> tensor<64x32xf16, #operand>
                scf.yield %79, %78, %new_max, %rescale : tensor<64x32xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
              } else {
                scf.yield %48#0, %48#1, %max, %54 : tensor<64x32xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
              }
              %56 = attn_gpu.acquire %handoff_10 : !attn_gpu.handle -> tensor<11x128xi32, #per_thread1>
              attn_gpu.send %55#3, %max_moves, %55#0 : tensor<64xf32, #mma1>, i1, tensor<64x32xf16, #operand> into(%56 : tensor<11x128xi32, #per_thread1>)
              attn_gpu.commit %56 : tensor<11x128xi32, #per_thread1>
              %57 = scf.if %max_moves -> (tensor<64x256xf32, #mma>) {
                %59 = attn.broadcast %55#3 : tensor<64xf32, #mma1> -> tensor<64x256xf32, #mma>
                %60 = arith.mulf %acc, %59 : tensor<64x256xf32, #mma>
                scf.yield %60 : tensor<64x256xf32, #mma>
              } else {
                scf.yield %acc : tensor<64x256xf32, #mma>
              }
              %58 = attn.broadcast %55#3 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
              %new_sum = math.fma %sum, %58, %55#1 fastmath<reassoc> : tensor<64x4xf32, #mma1>
              %v_22 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<32x320xf16, #swizzled1>
              %pv_started = attn_gpu.wgmma {first_column = 0 : i64} ins(%55#0, %v_22 : tensor<64x32xf16, #operand>, tensor<32x320xf16, #swizzled1>) plus(%57 : tensor<64x256xf32, #mma>) -> !attn_gpu.handle
              %pv = attn_gpu.wgmma_wait %pv_started : !attn_gpu.handle -> tensor<64x256xf32, #mma>
              attn_gpu.release %v_22 : tensor<32x320xf16, #swizzled1>
              scf.yield %pv, %55#2, %new_sum : tensor<64x256xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>
            }
            attn_gpu.release %q_13 : tensor<64x64xf16, #swizzled>
            %31 = attn.reduce {kind = "add"} %30#2 : tensor<64x4xf32, #mma1> -> tensor<64xf32, #mma1>
            %32 = arith.cmpf oeq, %31, %24 : tensor<64xf32, #mma1>
            %cst_14 = arith.constant 1.000000e+00 : f32
            %33 = attn.broadcast %cst_14 : f32 -> tensor<64xf32, #mma1>
            %34 = arith.divf %33, %31 fastmath<afn> : tensor<64xf32, #mma1>
            %35 = arith.select %32, %24, %34 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
            %36 = attn_gpu.acquire %handoff : !attn_gpu.handle -> tensor<2x128xi32, #per_thread>
            attn_gpu.send %35 : tensor<64xf32, #mma1> into(%36 : tensor<2x128xi32, #per_thread>)
            attn_gpu.commit %36 : tensor<2x128xi32, #per_thread>
            %37 = attn.broadcast %35 : tensor<64xf32, #mma1> -> tensor<64x256xf32, #mma>
            %out_15 = arith.mulf %30#0, %37 : tensor<64x256xf32, #mma>
            %38 = arith.truncf %out_15 : tensor<64x256xf32, #mma> to tensor<64x256xf16, #mma>
            attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %38 : tensor<64x256xf16, #mma> into(%arg4 : tensor<?x?x?x320xf16>) at(%arg9, %arg8, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg6 : i32)
            attn.yield
          }
          attn.yield
        }
        attn_gpu.role {label = "other columns", registers = 240 : i64, warps = 4 : i64} {
          attn_gpu.grid_dependency
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_11: i32, %arg6: i32, %first_query: i32, %arg8: i32, %arg9: i32):
            %c1_i32 = arith.constant 1 : i32
            %c0_i32 = arith.constant 0 : i32
            %22 = attn.broadcast %cst_3 : f32 -> tensor<64x64xf32, #mma>
            %c31_i32 = arith.constant 31 : i32
            %23 = arith.addi %15, %c31_i32 : i32
            %c32_i32 = arith.constant 32 : i32
            %24 = arith.divui %23, %c32_i32 : i32
            %25 = scf.for %arg10 = %c0_i32 to %24 step %c1_i32 iter_args(%acc = %22) -> (tensor<64x64xf32, #mma>)  : i32 {
              %31 = attn_gpu.wait %handoff_10 : !attn_gpu.handle -> tensor<11x128xi32, #per_thread1>
              %32:3 = attn_gpu.receive %31 : tensor<11x128xi32, #per_thread1> -> tensor<64xf32, #mma1>, i1, tensor<64x32xf16, #operand>
              attn_gpu.release %31 : tensor<11x128xi32, #per_thread1>
              %33 = scf.if %32#1 -> (tensor<64x64xf32, #mma>) {
                %34 = attn.broadcast %32#0 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                %35 = arith.mulf %acc, %34 : tensor<64x64xf32, #mma>
                scf.yield %35 : tensor<64x64xf32, #mma>
              } else {
                scf.yield %acc : tensor<64x64xf32, #mma>
              }
              %v_13 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<32x320xf16, #swizzled1>
              %pv_started = attn_gpu.wgmma {first_column = 256 : i64} ins(%32#2, %v_13 : tensor<64x32xf16, #operand>, tensor<32x320xf16, #swizzled1>) plus(%33 : tensor<64x64xf32, #mma>) -> !attn_gpu.handle
              %pv = attn_gpu.wgmma_wait %pv_started : !attn_gpu.handle -> tensor<64x64xf32, #mma>
              attn_gpu.release %v_13 : tensor<32x320xf16, #swizzled1>
              scf.yield %pv : tensor<64x64xf32, #mma>
            }
            %26 = attn_gpu.wait %handoff : !attn_gpu.handle -> tensor<2x128xi32, #per_thread>
            %27 = attn_gpu.receive %26 : tensor<2x128xi32, #per_thread> -> tensor<64xf32, #mma1>
            attn_gpu.release %26 : tensor<2x128xi32, #per_thread>
            %28 = attn.broadcast %27 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
            %out_12 = arith.mulf %25, %28 : tensor<64x64xf32, #mma>
            %29 = arith.truncf %out_12 : tensor<64x64xf32, #mma> to tensor<64x64xf16, #mma>
            %c256_i32 = arith.constant 256 : i32
            %30 = arith.addi %c0_i32, %c256_i32 : i32
            attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %29 : tensor<64x64xf16, #mma> into(%arg4 : tensor<?x?x?x320xf16>) at(%arg9, %arg8, %first_query, %30 : i32, i32, i32, i32) live(%arg6 : i32)
            attn.yield
          }
          attn.yield
        }
        attn.yield
      }
      attn.yield
    } -> tensor<?x?x?x320xf16>
    return %out : tensor<?x?x?x320xf16>
  }
}
