#swizzled = #attn_gpu.swizzled<rows = 64>
#swizzled1 = #attn_gpu.swizzled<rows = 16>
#striped = #attn_gpu.striped<warps = 4>
#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>
#mma1 = #attn_gpu.mma<warps = 4, lanes_per_row = 4, rows = 64, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16, columns = 64, k_run = 2>
#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 32>
#blocked1 = #attn_gpu.blocked<warps = 4, lanes_per_row = 32, run = 4>
module {
  func.func @main(%q: tensor<?x?x?x64xf16>, %k_pages: tensor<?x?x?x64xf16>, %v_pages: tensor<?x?x?x64xf16>, %page_table: tensor<?x?xi32>, %kv_lens: tensor<?xi32>) -> tensor<?x?x?x64xf16> {
    %c2 = arith.constant 2 : index
    %dim = tensor.dim %k_pages, %c2 : tensor<?x?x?x64xf16>
    %0 = arith.index_cast %dim : index to i32
    %cst = arith.constant 1.250000e-01 : f32
    %c0 = arith.constant 0 : index
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x64xf16>
    %1 = arith.index_cast %dim_0 : index to i32
    %dim_1 = tensor.dim %q, %c2 : tensor<?x?x?x64xf16>
    %2 = arith.index_cast %dim_1 : index to i32
    %3 = arith.index_cast %1 : i32 to index
    %4 = arith.index_cast %2 : i32 to index
    %c1 = arith.constant 1 : index
    %dim_2 = tensor.dim %q, %c1 : tensor<?x?x?x64xf16>
    %5 = arith.index_cast %dim_2 : index to i32
    %6 = arith.index_cast %5 : i32 to index
    %cst_3 = arith.constant 0.000000e+00 : f32
    %cst_4 = arith.constant 0xFF800000 : f32
    %dim_5 = tensor.dim %page_table, %c1 : tensor<?x?xi32>
    %7 = arith.index_cast %dim_5 : index to i32
    %dim_6 = tensor.dim %k_pages, %c1 : tensor<?x?x?x64xf16>
    %8 = arith.index_cast %dim_6 : index to i32
    %9 = arith.muli %7, %8 : i32
    %c63_i32 = arith.constant 63 : i32
    %10 = arith.addi %2, %c63_i32 : i32
    %c64_i32 = arith.constant 64 : i32
    %11 = arith.divui %10, %c64_i32 : i32
    %12 = arith.muli %1, %5 : i32
    %13 = arith.muli %12, %11 : i32
    %c1_i32 = arith.constant 1 : i32
    %14 = arith.maxsi %13, %c1_i32 : i32
    %c132_i32 = arith.constant 132 : i32
    %15 = arith.divui %c132_i32, %14 : i32
    %c2048_i32 = arith.constant 2048 : i32
    %16 = arith.divui %9, %c2048_i32 : i32
    %17 = arith.maxsi %15, %c1_i32 : i32
    %18 = arith.divui %16, %17 : i32
    %c4_i32 = arith.constant 4 : i32
    %19 = arith.minsi %18, %c4_i32 : i32
    %20 = arith.muli %19, %15 : i32
    %21 = arith.subi %14, %c1_i32 : i32
    %c528_i32 = arith.constant 528 : i32
    %22 = arith.addi %21, %c528_i32 : i32
    %23 = arith.divui %22, %14 : i32
    %c1024_i32 = arith.constant 1024 : i32
    %24 = arith.divui %9, %c1024_i32 : i32
    %25 = arith.minsi %23, %24 : i32
    %c8_i32 = arith.constant 8 : i32
    %26 = arith.minsi %25, %c8_i32 : i32
    %c16_i32 = arith.constant 16 : i32
    %27 = arith.cmpi sle, %2, %c16_i32 : i32
    %28 = arith.muli %26, %14 : i32
    %c198_i32 = arith.constant 198 : i32
    %29 = arith.cmpi sge, %28, %c198_i32 : i32
    %30 = arith.andi %27, %29 : i1
    %c0_i32 = arith.constant 0 : i32
    %31 = arith.select %30, %26, %c0_i32 : i32
    %32 = arith.maxsi %15, %20 : i32
    %33 = arith.maxsi %32, %31 : i32
    %c127_i32 = arith.constant 127 : i32
    %34 = arith.addi %9, %c127_i32 : i32
    %c128_i32 = arith.constant 128 : i32
    %35 = arith.divui %34, %c128_i32 : i32
    %c5120_i32 = arith.constant 5120 : i32
    %36 = arith.divui %9, %c5120_i32 : i32
    %37 = arith.addi %36, %c1_i32 : i32
    %38 = arith.muli %37, %c8_i32 : i32
    %39 = arith.minsi %33, %35 : i32
    %40 = arith.minsi %39, %38 : i32
    %41 = arith.minsi %40, %c64_i32 : i32
    %42 = arith.maxsi %41, %c1_i32 : i32
    %43 = arith.index_cast %42 : i32 to index
    %dim_7 = tensor.dim %kv_lens, %c0 : tensor<?xi32>
    %44 = arith.index_cast %dim_7 : index to i32
    %45 = arith.cmpi eq, %44, %1 : i32
    cf.assert %45, "axis 0 of key_lengths must be as long as axis 0 of query"
    %dim_8 = tensor.dim %page_table, %c0 : tensor<?x?xi32>
    %46 = arith.index_cast %dim_8 : index to i32
    %47 = arith.cmpi eq, %46, %1 : i32
    cf.assert %47, "axis 0 of page_table must be as long as axis 0 of query"
    %48 = arith.cmpi eq, %0, %5 : i32
    cf.assert %48, "axis 2 of key must be as long as axis 1 of query"
    %dim_9 = tensor.dim %v_pages, %c2 : tensor<?x?x?x64xf16>
    %49 = arith.index_cast %dim_9 : index to i32
    %50 = arith.cmpi eq, %49, %5 : i32
    cf.assert %50, "axis 2 of value must be as long as axis 1 of query"
    %51 = arith.muli %12, %42 : i32
    %52 = arith.muli %51, %11 : i32
    %53 = tensor.empty(%3, %6, %4, %43) : tensor<?x?x?x?x64xf32>
    %54 = tensor.empty(%3, %6, %4, %43) : tensor<?x?x?x?xf32>
    %dim_10 = tensor.dim %k_pages, %c0 : tensor<?x?x?x64xf16>
    %dim_11 = tensor.dim %v_pages, %c0 : tensor<?x?x?x64xf16>
    %55:3 = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 0 : i64, stages = 2 : i64, workers = 132 : i64}, direct, stage = "allocated", target = "sm_90", warps = 8 : i64} count(%52 : i32) outs(%53, %54, %54 : tensor<?x?x?x?x64xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>) {
    ^bb0(%item: i32, %arg6: tensor<?x?x?x?x64xf32>, %arg7: tensor<?x?x?x?xf32>, %arg8: tensor<?x?x?x?xf32>):
      %q_pipeline = attn_gpu.pipeline {barriers = 65536 : i64, offset = 0 : i64, readers = 4 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %k_pipeline = attn_gpu.pipeline {barriers = 65568 : i64, offset = 16384 : i64, readers = 4 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled>], writers = 128 : i64} -> !attn_gpu.handle
      %v_pipeline = attn_gpu.pipeline {barriers = 65600 : i64, offset = 32768 : i64, readers = 4 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled>], writers = 128 : i64} -> !attn_gpu.handle
      %store_buffer = attn_gpu.buffer {offset = 49152 : i64, stages = 2 : i64, tiles = [tensor<64x32xi32, #swizzled>]} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 65632 : i64, fields = 9 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {init}
      attn_gpu.specialize {warps = 8 : i64} {
        attn_gpu.role {label = "producer", warps = 4 : i64} {
          %60 = attn_gpu.warp_id -> i32
          %q_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled>, warp = 2 : i64} %q : tensor<?x?x?x64xf16> -> !attn_gpu.handle
          %k_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 1>, tile = tensor<16x64xf16, #swizzled1>, warp = 0 : i64} %k_pages : tensor<?x?x?x64xf16> -> !attn_gpu.handle
          %v_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 1>, tile = tensor<16x64xf16, #swizzled1>, warp = 0 : i64} %v_pages : tensor<?x?x?x64xf16> -> !attn_gpu.handle
          attn_gpu.grid_dependency
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_12: i32, %arg10: i32, %arg11: i32, %arg12: i32, %first_query: i32, %arg14: i32, %arg15: i32, %arg16: i32):
            %c2_i32 = arith.constant 2 : i32
            %61 = arith.cmpi eq, %60, %c2_i32 : i32
            scf.if %61 {
              %62 = attn_gpu.acquire %q_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
              attn_gpu.tma_load %q_map : !attn_gpu.handle at(%arg16, %arg15, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg12 : i32) into(%62 : tensor<64x64xf16, #swizzled>)
            }
            scf.for %arg17 = %arg11 to %arg10 step %c1_i32  : i32 {
              %first_key = arith.muli %arg17, %c64_i32 : i32
              %62 = arith.subi %arg14, %first_key : i32
              %live_keys = arith.minsi %62, %c64_i32 : i32
              %63 = attn.iota -> tensor<64xi32, #striped>
              %64 = attn.broadcast %first_key : i32 -> tensor<64xi32, #striped>
              %65 = arith.addi %63, %64 : tensor<64xi32, #striped>
              %66 = arith.maxsi %8, %c1_i32 : i32
              %67 = attn.broadcast %66 : i32 -> tensor<64xi32, #striped>
              %68 = arith.divui %65, %67 : tensor<64xi32, #striped>
              %69 = arith.subi %46, %c1_i32 : i32
              %70 = arith.minsi %arg16, %69 : i32
              %71 = arith.maxsi %70, %c0_i32 : i32
              %72 = arith.subi %7, %c1_i32 : i32
              %73 = attn.broadcast %72 : i32 -> tensor<64xi32, #striped>
              %74 = arith.minsi %68, %73 : tensor<64xi32, #striped>
              %75 = attn.broadcast %c0_i32 : i32 -> tensor<64xi32, #striped>
              %76 = arith.maxsi %74, %75 : tensor<64xi32, #striped>
              %77 = attn.gather %page_table : tensor<?x?xi32> at(%71, %76 : i32, tensor<64xi32, #striped>) -> tensor<64xi32, #striped>
              %78 = arith.index_cast %dim_10 : index to i32
              %79 = arith.subi %78, %c1_i32 : i32
              %80 = attn.broadcast %79 : i32 -> tensor<64xi32, #striped>
              %81 = arith.minsi %77, %80 : tensor<64xi32, #striped>
              %82 = arith.maxsi %81, %75 : tensor<64xi32, #striped>
              %83 = arith.remui %65, %67 : tensor<64xi32, #striped>
              %84 = attn_gpu.acquire %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
              %85 = arith.ori %first_key, %66 : i32
              %c16_i32_13 = arith.constant 16 : i32
              %86 = arith.remui %85, %c16_i32_13 : i32
              %c0_i32_14 = arith.constant 0 : i32
              %87 = arith.cmpi eq, %86, %c0_i32_14 : i32
              scf.if %87 {
                attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, threads = #striped} %k_pages : tensor<?x?x?x64xf16> at(%82, %83, %arg15, %c0_i32 : tensor<64xi32, #striped>, tensor<64xi32, #striped>, i32, i32) live(%live_keys : i32) into(%84 : tensor<64x64xf16, #swizzled>) map(%k_map : !attn_gpu.handle)
              } else {
                attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, threads = #striped} %k_pages : tensor<?x?x?x64xf16> at(%82, %83, %arg15, %c0_i32 : tensor<64xi32, #striped>, tensor<64xi32, #striped>, i32, i32) live(%live_keys : i32) into(%84 : tensor<64x64xf16, #swizzled>)
              }
              attn_gpu.commit {asynchronous} %84 : tensor<64x64xf16, #swizzled>
              %88 = arith.index_cast %dim_11 : index to i32
              %89 = arith.subi %88, %c1_i32 : i32
              %90 = attn.broadcast %89 : i32 -> tensor<64xi32, #striped>
              %91 = arith.minsi %77, %90 : tensor<64xi32, #striped>
              %92 = arith.maxsi %91, %75 : tensor<64xi32, #striped>
              %93 = attn_gpu.acquire %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
              %94 = arith.ori %first_key, %66 : i32
              %c16_i32_15 = arith.constant 16 : i32
              %95 = arith.remui %94, %c16_i32_15 : i32
              %c0_i32_16 = arith.constant 0 : i32
              %96 = arith.cmpi eq, %95, %c0_i32_16 : i32
              scf.if %96 {
                attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, threads = #striped} %v_pages : tensor<?x?x?x64xf16> at(%92, %83, %arg15, %c0_i32 : tensor<64xi32, #striped>, tensor<64xi32, #striped>, i32, i32) live(%live_keys : i32) into(%93 : tensor<64x64xf16, #swizzled>) map(%v_map : !attn_gpu.handle)
              } else {
                attn_gpu.copy {aligned, asynchronous, columns = array<i64: 3>, threads = #striped} %v_pages : tensor<?x?x?x64xf16> at(%92, %83, %arg15, %c0_i32 : tensor<64xi32, #striped>, tensor<64xi32, #striped>, i32, i32) live(%live_keys : i32) into(%93 : tensor<64x64xf16, #swizzled>)
              }
              attn_gpu.commit {asynchronous} %93 : tensor<64x64xf16, #swizzled>
            }
            attn.yield
          } describe {
          ^bb0(%arg9: i32):
            %61 = arith.maxsi %11, %c1_i32 : i32
            %62 = arith.divui %arg9, %61 : i32
            %63 = arith.muli %62, %61 : i32
            %64 = arith.subi %arg9, %63 : i32
            %65 = arith.subi %61, %c1_i32 : i32
            %66 = arith.subi %65, %64 : i32
            %67 = arith.divui %62, %42 : i32
            %68 = arith.muli %67, %42 : i32
            %69 = arith.subi %62, %68 : i32
            %70 = arith.divui %67, %5 : i32
            %71 = arith.muli %70, %5 : i32
            %72 = arith.subi %67, %71 : i32
            %73 = arith.subi %44, %c1_i32 : i32
            %74 = arith.minsi %70, %73 : i32
            %75 = arith.maxsi %74, %c0_i32 : i32
            %76 = attn.load %kv_lens : tensor<?xi32> at(%75 : i32) -> i32
            %77 = arith.minsi %76, %9 : i32
            %78 = arith.maxsi %77, %c0_i32 : i32
            %first_query = arith.muli %66, %c64_i32 : i32
            %79 = arith.subi %2, %first_query : i32
            %80 = arith.minsi %79, %c64_i32 : i32
            %81 = arith.maxsi %80, %c0_i32 : i32
            %82 = arith.addi %78, %c63_i32 : i32
            %83 = arith.divui %82, %c64_i32 : i32
            %84 = arith.divui %83, %42 : i32
            %85 = arith.muli %84, %42 : i32
            %86 = arith.subi %83, %85 : i32
            %87 = arith.muli %84, %69 : i32
            %88 = arith.minsi %69, %86 : i32
            %89 = arith.addi %87, %88 : i32
            %90 = arith.addi %69, %c1_i32 : i32
            %91 = arith.muli %84, %90 : i32
            %92 = arith.minsi %90, %86 : i32
            %93 = arith.addi %91, %92 : i32
            attn.yield %93, %89, %81, %first_query, %78, %72, %70, %69 : i32, i32, i32, i32, i32, i32, i32, i32
          }
          attn.yield
        }
        attn_gpu.role {label = "consumer", warps = 4 : i64} {
          %store_map = attn_gpu.tensor_map {columns = array<i64: 4>, rows = array<i64: 2>, tile = tensor<16x64xf32, #swizzled1>} %arg6 : tensor<?x?x?x?x64xf32> -> !attn_gpu.handle
          attn_gpu.grid_dependency
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4, 5, 6, 7, 8>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_12: i32, %arg10: i32, %arg11: i32, %arg12: i32, %first_query: i32, %arg14: i32, %arg15: i32, %arg16: i32, %arg17: i32):
            %60 = attn.broadcast %cst_3 : f32 -> tensor<64x64xf32, #mma>
            %61 = attn.broadcast %cst_4 : f32 -> tensor<64xf32, #mma1>
            %62 = attn.broadcast %cst_3 : f32 -> tensor<64xf32, #mma1>
            %cst_13 = arith.constant 2.500000e-01 : f32
            %63 = attn.broadcast %cst_13 : f32 -> tensor<64x4xf32, #mma1>
            %64 = attn.broadcast %62 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
            %65 = arith.mulf %64, %63 : tensor<64x4xf32, #mma1>
            %66 = arith.cmpi slt, %arg11, %arg10 : i32
            %q_14 = attn_gpu.wait %q_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
            %67:3 = scf.if %66 -> (tensor<64x64xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>) {
              %k = attn_gpu.wait {proxy_fence} %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
              %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%q_14, %k : tensor<64x64xf16, #swizzled>, tensor<64x64xf16, #swizzled>) -> !attn_gpu.handle
              %69 = math.absf %61 : tensor<64xf32, #mma1>
              %cst_15 = arith.constant 4.096000e+03 : f32
              %70 = attn.broadcast %cst_15 : f32 -> tensor<64xf32, #mma1>
              %71 = arith.cmpf ogt, %69, %70 : tensor<64xf32, #mma1>
              %72 = attn.any %71 : tensor<64xi1, #mma1> -> i1
              %qk = attn_gpu.wgmma_wait %qk_started : !attn_gpu.handle -> tensor<64x64xf32, #mma>
              attn_gpu.release %k : tensor<64x64xf16, #swizzled>
              %first_key = arith.muli %arg11, %c64_i32 : i32
              %73 = arith.subi %arg14, %first_key : i32
              %live_keys = arith.minsi %73, %c64_i32 : i32
              %partial = arith.cmpi slt, %live_keys, %c64_i32 : i32
              %74 = attn.broadcast %cst : f32 -> tensor<64x64xf32, #mma>
              %scores = scf.if %partial -> (tensor<64x64xf32, #mma>) {
                %89 = attn_gpu.column_mask stop(%live_keys : i32) -> tensor<1x64xi1, #mma>
                %90 = attn.broadcast %89 : tensor<1x64xi1, #mma> -> tensor<64x64xi1, #mma>
                %91 = attn.broadcast %cst_4 : f32 -> tensor<64x64xf32, #mma>
                %92 = arith.select %90, %qk, %91 : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
                scf.yield %92 : tensor<64x64xf32, #mma>
              } else {
                scf.yield %qk : tensor<64x64xf32, #mma>
              }
              %true = arith.constant true
              %75 = arith.xori %72, %true : i1
              %cst_16 = arith.constant 0x7F800000 : f32
              %76 = attn.broadcast %cst_16 : f32 -> tensor<64xf32, #mma1>
              %77:2 = scf.if %75 -> (tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>) {
                %cst_20 = arith.constant -1.44269502 : f32
                %89 = attn.broadcast %cst_20 : f32 -> tensor<64xf32, #mma1>
                %90 = arith.mulf %61, %89 : tensor<64xf32, #mma1>
                %cst_21 = arith.constant 1.44269502 : f32
                %91 = arith.mulf %cst, %cst_21 : f32
                %92 = attn.broadcast %91 : f32 -> tensor<64x64xf32, #mma>
                %93 = attn.broadcast %90 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                %94 = math.fma %scores, %92, %93 : tensor<64x64xf32, #mma>
                %95 = math.exp2 %94 : tensor<64x64xf32, #mma>
                %96 = attn_gpu.lane_sums %95 : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
                %97 = attn_gpu.to_operand %95 : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
                scf.yield %97, %96 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>
              } else {
                %cst_20 = arith.constant 2.500000e-01 : f32
                %89 = attn.broadcast %cst_20 : f32 -> tensor<64x4xf32, #mma1>
                %90 = attn.broadcast %76 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
                %91 = arith.mulf %90, %89 : tensor<64x4xf32, #mma1>
                %92 = attn_gpu.to_operand %60 : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
                scf.yield %92, %91 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>
              }
              %cst_17 = arith.constant 3.276800e+04 : f32
              %78 = attn.broadcast %cst_17 : f32 -> tensor<64xf32, #mma1>
              %cst_18 = arith.constant 2.500000e-01 : f32
              %79 = attn.broadcast %cst_18 : f32 -> tensor<64x4xf32, #mma1>
              %80 = attn.broadcast %78 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
              %81 = arith.mulf %80, %79 : tensor<64x4xf32, #mma1>
              %82 = arith.cmpf ogt, %77#1, %81 : tensor<64x4xf32, #mma1>
              %max_moves = attn_gpu.vote %82 : tensor<64x4xi1, #mma1> -> i1
              %cst_19 = arith.constant 1.000000e+00 : f32
              %83 = attn.broadcast %cst_19 : f32 -> tensor<64xf32, #mma1>
              %84:4 = scf.if %max_moves -> (tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>) {
                %89 = attn.reduce {kind = "max"} %scores : tensor<64x64xf32, #mma> -> tensor<64xf32, #mma1>
                %90 = attn.broadcast %cst : f32 -> tensor<64xf32, #mma1>
                %91 = arith.mulf %89, %90 : tensor<64xf32, #mma1>
                %new_max = arith.maxnumf %61, %91 : tensor<64xf32, #mma1>
                %92 = arith.cmpf oeq, %new_max, %61 : tensor<64xf32, #mma1>
                %93 = arith.select %92, %62, %new_max : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
                %94 = arith.subf %61, %93 : tensor<64xf32, #mma1>
                %cst_20 = arith.constant 1.44269502 : f32
                %95 = attn.broadcast %cst_20 : f32 -> tensor<64xf32, #mma1>
                %96 = arith.mulf %94, %95 : tensor<64xf32, #mma1>
                %rescale = math.exp2 %96 : tensor<64xf32, #mma1>
                %97 = math.absf %93 : tensor<64xf32, #mma1>
                %98 = arith.cmpf ogt, %97, %70 : tensor<64xf32, #mma1>
                %99 = attn.any %98 : tensor<64xi1, #mma1> -> i1
                %100 = scf.if %99 -> (tensor<64x64xf32, #mma>) {
                  %110 = arith.mulf %scores, %74 : tensor<64x64xf32, #mma>
                  %111 = attn.broadcast %93 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                  %112 = arith.subf %110, %111 : tensor<64x64xf32, #mma>
                  %113 = arith.divf %cst_19, %cst fastmath<afn> : f32
                  %114 = attn.broadcast %113 : f32 -> tensor<64x64xf32, #mma>
                  %115 = arith.mulf %112, %114 : tensor<64x64xf32, #mma>
                  %116 = attn.broadcast %98 : tensor<64xi1, #mma1> -> tensor<64x64xi1, #mma>
                  %117 = arith.select %116, %115, %scores : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
                  scf.yield %117 : tensor<64x64xf32, #mma>
                } else {
                  scf.yield %scores : tensor<64x64xf32, #mma>
                }
                %cst_21 = arith.constant -1.44269502 : f32
                %101 = attn.broadcast %cst_21 : f32 -> tensor<64xf32, #mma1>
                %102 = arith.mulf %93, %101 : tensor<64xf32, #mma1>
                %103 = arith.select %98, %62, %102 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
                %104 = arith.mulf %cst, %cst_20 : f32
                %105 = attn.broadcast %104 : f32 -> tensor<64x64xf32, #mma>
                %106 = attn.broadcast %103 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                %107 = math.fma %100, %105, %106 : tensor<64x64xf32, #mma>
                %weights = math.exp2 %107 : tensor<64x64xf32, #mma>
                %108 = attn_gpu.lane_sums %weights : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
                %109 = attn_gpu.to_operand %weights : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
                scf.yield %109, %108, %new_max, %rescale : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
              } else {
                scf.yield %77#0, %77#1, %61, %83 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
              }
              %85 = attn.broadcast %84#3 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
              %new_sum = math.fma %65, %85, %84#1 fastmath<reassoc> : tensor<64x4xf32, #mma1>
              %86 = arith.addi %arg11, %c1_i32 : i32
              %87:6 = scf.for %arg18 = %86 to %arg10 step %c1_i32 iter_args(%acc = %60, %max = %84#2, %sum = %new_sum, %max_moves_20 = %max_moves, %arg23 = %84#3, %arg24 = %84#0) -> (tensor<64x64xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>, i1, tensor<64xf32, #mma1>, tensor<64x64xf16, #operand>)  : i32 {
                %k_21 = attn_gpu.wait {proxy_fence} %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
                %qk_started_22 = attn_gpu.wgmma {transpose_rhs} ins(%q_14, %k_21 : tensor<64x64xf16, #swizzled>, tensor<64x64xf16, #swizzled>) -> !attn_gpu.handle
                %89 = scf.if %max_moves_20 -> (tensor<64x64xf32, #mma>) {
                  %108 = attn.broadcast %arg23 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                  %109 = arith.mulf %acc, %108 : tensor<64x64xf32, #mma>
                  scf.yield %109 : tensor<64x64xf32, #mma>
                } else {
                  scf.yield %acc : tensor<64x64xf32, #mma>
                }
                %v_23 = attn_gpu.wait {proxy_fence} %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
                %pv_started_24 = attn_gpu.wgmma ins(%arg24, %v_23 : tensor<64x64xf16, #operand>, tensor<64x64xf16, #swizzled>) plus(%89 : tensor<64x64xf32, #mma>) -> !attn_gpu.handle
                %90 = math.absf %max : tensor<64xf32, #mma1>
                %cst_25 = arith.constant 4.096000e+03 : f32
                %91 = attn.broadcast %cst_25 : f32 -> tensor<64xf32, #mma1>
                %92 = arith.cmpf ogt, %90, %91 : tensor<64xf32, #mma1>
                %93 = attn.any %92 : tensor<64xi1, #mma1> -> i1
                %qk_26 = attn_gpu.wgmma_wait %qk_started_22 : !attn_gpu.handle -> tensor<64x64xf32, #mma>
                attn_gpu.release %k_21 : tensor<64x64xf16, #swizzled>
                %first_key_27 = arith.muli %arg18, %c64_i32 : i32
                %94 = arith.subi %arg14, %first_key_27 : i32
                %live_keys_28 = arith.minsi %94, %c64_i32 : i32
                %partial_29 = arith.cmpi slt, %live_keys_28, %c64_i32 : i32
                %95 = attn.broadcast %cst : f32 -> tensor<64x64xf32, #mma>
                %scores_30 = scf.if %partial_29 -> (tensor<64x64xf32, #mma>) {
                  %108 = attn_gpu.column_mask stop(%live_keys_28 : i32) -> tensor<1x64xi1, #mma>
                  %109 = attn.broadcast %108 : tensor<1x64xi1, #mma> -> tensor<64x64xi1, #mma>
                  %110 = attn.broadcast %cst_4 : f32 -> tensor<64x64xf32, #mma>
                  %111 = arith.select %109, %qk_26, %110 : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
                  scf.yield %111 : tensor<64x64xf32, #mma>
                } else {
                  scf.yield %qk_26 : tensor<64x64xf32, #mma>
                }
                %true_31 = arith.constant true
                %96 = arith.xori %93, %true_31 : i1
                %cst_32 = arith.constant 0x7F800000 : f32
                %97 = attn.broadcast %cst_32 : f32 -> tensor<64xf32, #mma1>
                %98:2 = scf.if %96 -> (tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>) {
                  %cst_39 = arith.constant -1.44269502 : f32
                  %108 = attn.broadcast %cst_39 : f32 -> tensor<64xf32, #mma1>
                  %109 = arith.mulf %max, %108 : tensor<64xf32, #mma1>
                  %cst_40 = arith.constant 1.44269502 : f32
                  %110 = arith.mulf %cst, %cst_40 : f32
                  %111 = attn.broadcast %110 : f32 -> tensor<64x64xf32, #mma>
                  %112 = attn.broadcast %109 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                  %113 = math.fma %scores_30, %111, %112 : tensor<64x64xf32, #mma>
                  %114 = math.exp2 %113 : tensor<64x64xf32, #mma>
                  %115 = attn_gpu.lane_sums %114 : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
                  %116 = attn_gpu.to_operand %114 : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
                  scf.yield %116, %115 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>
                } else {
                  %cst_39 = arith.constant 2.500000e-01 : f32
                  %108 = attn.broadcast %cst_39 : f32 -> tensor<64x4xf32, #mma1>
                  %109 = attn.broadcast %97 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
                  %110 = arith.mulf %109, %108 : tensor<64x4xf32, #mma1>
                  %111 = attn_gpu.to_operand %60 : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
                  scf.yield %111, %110 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>
                }
                %cst_33 = arith.constant 3.276800e+04 : f32
                %99 = attn.broadcast %cst_33 : f32 -> tensor<64xf32, #mma1>
                %cst_34 = arith.constant 2.500000e-01 : f32
                %100 = attn.broadcast %cst_34 : f32 -> tensor<64x4xf32, #mma1>
                %101 = attn.broadcast %99 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
                %102 = arith.mulf %101, %100 : tensor<64x4xf32, #mma1>
                %103 = arith.cmpf ogt, %98#1, %102 : tensor<64x4xf32, #mma1>
                %max_moves_35 = attn_gpu.vote %103 : tensor<64x4xi1, #mma1> -> i1
                %cst_36 = arith.constant 1.000000e+00 : f32
                %104 = attn.broadcast %cst_36 : f32 -> tensor<64xf32, #mma1>
                %105:4 = scf.if %max_moves_35 -> (tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>) {
                  %108 = attn.reduce {kind = "max"} %scores_30 : tensor<64x64xf32, #mma> -> tensor<64xf32, #mma1>
                  %109 = attn.broadcast %cst : f32 -> tensor<64xf32, #mma1>
                  %110 = arith.mulf %108, %109 : tensor<64xf32, #mma1>
                  %new_max = arith.maxnumf %max, %110 : tensor<64xf32, #mma1>
                  %111 = arith.cmpf oeq, %new_max, %61 : tensor<64xf32, #mma1>
                  %112 = arith.select %111, %62, %new_max : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
                  %113 = arith.subf %max, %112 : tensor<64xf32, #mma1>
                  %cst_39 = arith.constant 1.44269502 : f32
                  %114 = attn.broadcast %cst_39 : f32 -> tensor<64xf32, #mma1>
                  %115 = arith.mulf %113, %114 : tensor<64xf32, #mma1>
                  %rescale = math.exp2 %115 : tensor<64xf32, #mma1>
                  %116 = math.absf %112 : tensor<64xf32, #mma1>
                  %117 = arith.cmpf ogt, %116, %91 : tensor<64xf32, #mma1>
                  %118 = attn.any %117 : tensor<64xi1, #mma1> -> i1
                  %119 = scf.if %118 -> (tensor<64x64xf32, #mma>) {
                    %129 = arith.mulf %scores_30, %95 : tensor<64x64xf32, #mma>
                    %130 = attn.broadcast %112 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                    %131 = arith.subf %129, %130 : tensor<64x64xf32, #mma>
                    %132 = arith.divf %cst_36, %cst fastmath<afn> : f32
                    %133 = attn.broadcast %132 : f32 -> tensor<64x64xf32, #mma>
                    %134 = arith.mulf %131, %133 : tensor<64x64xf32, #mma>
                    %135 = attn.broadcast %117 : tensor<64xi1, #mma1> -> tensor<64x64xi1, #mma>
                    %136 = arith.select %135, %134, %scores_30 : tensor<64x64xi1, #mma>, tensor<64x64xf32, #mma>
                    scf.yield %136 : tensor<64x64xf32, #mma>
                  } else {
                    scf.yield %scores_30 : tensor<64x64xf32, #mma>
                  }
                  %cst_40 = arith.constant -1.44269502 : f32
                  %120 = attn.broadcast %cst_40 : f32 -> tensor<64xf32, #mma1>
                  %121 = arith.mulf %112, %120 : tensor<64xf32, #mma1>
                  %122 = arith.select %117, %62, %121 : tensor<64xi1, #mma1>, tensor<64xf32, #mma1>
                  %123 = arith.mulf %cst, %cst_39 : f32
                  %124 = attn.broadcast %123 : f32 -> tensor<64x64xf32, #mma>
                  %125 = attn.broadcast %122 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                  %126 = math.fma %119, %124, %125 : tensor<64x64xf32, #mma>
                  %weights = math.exp2 %126 : tensor<64x64xf32, #mma>
                  %127 = attn_gpu.lane_sums %weights : tensor<64x64xf32, #mma> -> tensor<64x4xf32, #mma1>
                  %128 = attn_gpu.to_operand %weights : tensor<64x64xf32, #mma> -> tensor<64x64xf16, #operand>
                  scf.yield %128, %127, %new_max, %rescale : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
                } else {
                  scf.yield %98#0, %98#1, %max, %104 : tensor<64x64xf16, #operand>, tensor<64x4xf32, #mma1>, tensor<64xf32, #mma1>, tensor<64xf32, #mma1>
                }
                %106 = attn.broadcast %105#3 : tensor<64xf32, #mma1> -> tensor<64x4xf32, #mma1>
                %new_sum_37 = math.fma %sum, %106, %105#1 fastmath<reassoc> : tensor<64x4xf32, #mma1>
                %pv_38 = attn_gpu.wgmma_wait %pv_started_24 : !attn_gpu.handle -> tensor<64x64xf32, #mma>
                attn_gpu.release %v_23 : tensor<64x64xf16, #swizzled>
                %107 = attn_gpu.move_operand %105#0 : tensor<64x64xf16, #operand> -> tensor<64x64xf16, #operand>
                scf.yield %pv_38, %105#2, %new_sum_37, %max_moves_35, %105#3, %107 : tensor<64x64xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>, i1, tensor<64xf32, #mma1>, tensor<64x64xf16, #operand>
              }
              attn_gpu.release %q_14 : tensor<64x64xf16, #swizzled>
              %88 = scf.if %87#3 -> (tensor<64x64xf32, #mma>) {
                %89 = attn.broadcast %87#4 : tensor<64xf32, #mma1> -> tensor<64x64xf32, #mma>
                %90 = arith.mulf %87#0, %89 : tensor<64x64xf32, #mma>
                scf.yield %90 : tensor<64x64xf32, #mma>
              } else {
                scf.yield %87#0 : tensor<64x64xf32, #mma>
              }
              %v = attn_gpu.wait {proxy_fence} %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled>
              %pv_started = attn_gpu.wgmma ins(%87#5, %v : tensor<64x64xf16, #operand>, tensor<64x64xf16, #swizzled>) plus(%88 : tensor<64x64xf32, #mma>) -> !attn_gpu.handle
              %pv = attn_gpu.wgmma_wait %pv_started : !attn_gpu.handle -> tensor<64x64xf32, #mma>
              attn_gpu.release %v : tensor<64x64xf16, #swizzled>
              scf.yield %pv, %87#1, %87#2 : tensor<64x64xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>
            } else {
              attn_gpu.release %q_14 : tensor<64x64xf16, #swizzled>
              scf.yield %60, %61, %65 : tensor<64x64xf32, #mma>, tensor<64xf32, #mma1>, tensor<64x4xf32, #mma1>
            }
            %68 = attn.reduce {kind = "add"} %67#2 : tensor<64x4xf32, #mma1> -> tensor<64xf32, #mma1>
            attn_gpu.tma_store %67#0 : tensor<64x64xf32, #mma> map(%store_map : !attn_gpu.handle) at(%arg16, %arg15, %first_query, %arg17, %c0_i32 : i32, i32, i32, i32, i32) live(%arg12 : i32) through(%store_buffer : !attn_gpu.handle)
            attn.store {rows = array<i64: 2>} %67#1 : tensor<64xf32, #mma1> into(%arg7 : tensor<?x?x?x?xf32>) at(%arg16, %arg15, %first_query, %arg17 : i32, i32, i32, i32) live(%arg12 : i32)
            attn.store {rows = array<i64: 2>} %68 : tensor<64xf32, #mma1> into(%arg8 : tensor<?x?x?x?xf32>) at(%arg16, %arg15, %first_query, %arg17 : i32, i32, i32, i32) live(%arg12 : i32)
            attn.yield
          }
          attn.yield
        }
        attn.yield
      }
      attn.yield
    } -> tensor<?x?x?x?x64xf32>, tensor<?x?x?x?xf32>, tensor<?x?x?x?xf32>
    %56 = arith.muli %12, %2 : i32
    %57 = tensor.empty(%3, %6, %4) : tensor<?x?x?x64xf16>
    %c3_i32 = arith.constant 3 : i32
    %58 = arith.addi %56, %c3_i32 : i32
    %59 = arith.divui %58, %c4_i32 : i32
    %out = attn_gpu.kernel {direct, stage = "allocated", target = "sm_90", warps = 4 : i64} count(%59 : i32) outs(%57 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg6: tensor<?x?x?x64xf16>):
      %c256_i32 = arith.constant 256 : i32
      %60 = arith.cmpi sge, %item, %c256_i32 : i32
      %61 = arith.extui %60 : i1 to i32
      %c2_i32 = arith.constant 2 : i32
      %c1_i32_12 = arith.constant 1 : i32
      scf.for %arg7 = %61 to %c2_i32 step %c1_i32_12  : i32 {
        %c1_i32_13 = arith.constant 1 : i32
        %is_real = arith.cmpi sge, %arg7, %c1_i32_13 : i32
        attn_gpu.grid_dependency condition(%is_real : i1)
        %62 = arith.muli %item, %c4_i32 : i32
        %63 = attn.iota -> tensor<4xi32, #blocked>
        %64 = attn.broadcast %62 : i32 -> tensor<4xi32, #blocked>
        %65 = arith.addi %63, %64 : tensor<4xi32, #blocked>
        %66 = attn.broadcast %2 : i32 -> tensor<4xi32, #blocked>
        %67 = arith.divui %65, %66 : tensor<4xi32, #blocked>
        %68 = arith.muli %67, %66 : tensor<4xi32, #blocked>
        %69 = arith.subi %65, %68 : tensor<4xi32, #blocked>
        %70 = attn.broadcast %5 : i32 -> tensor<4xi32, #blocked>
        %71 = arith.divui %67, %70 : tensor<4xi32, #blocked>
        %72 = arith.muli %71, %70 : tensor<4xi32, #blocked>
        %73 = arith.subi %67, %72 : tensor<4xi32, #blocked>
        %74 = arith.subi %56, %62 : i32
        %75 = arith.minsi %74, %c4_i32 : i32
        %76 = attn.broadcast %cst_3 : f32 -> tensor<4x64xf32, #blocked1>
        %77 = attn.broadcast %cst_4 : f32 -> tensor<4xf32, #blocked>
        %78 = attn.broadcast %cst_3 : f32 -> tensor<4xf32, #blocked>
        %c8_i32_14 = arith.constant 8 : i32
        %79 = arith.muli %c1_i32, %c8_i32_14 : i32
        %80 = arith.subi %42, %c0_i32 : i32
        %c1_i32_15 = arith.constant 1 : i32
        %81 = arith.subi %c1_i32, %c1_i32_15 : i32
        %82 = arith.addi %80, %81 : i32
        %c0_i32_16 = arith.constant 0 : i32
        %83 = arith.maxsi %82, %c0_i32_16 : i32
        %84 = arith.divui %83, %79 : i32
        %85 = arith.muli %84, %79 : i32
        %86 = arith.addi %c0_i32, %85 : i32
        %87:3 = scf.for %arg8 = %c0_i32 to %86 step %79 iter_args(%arg9 = %76, %arg10 = %77, %arg11 = %78) -> (tensor<4x64xf32, #blocked1>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>)  : i32 {
          %c0_i32_28 = arith.constant 0 : i32
          %121 = arith.muli %c1_i32, %c0_i32_28 : i32
          %122 = arith.addi %arg8, %121 overflow<nsw> : i32
          %c0_i32_29 = arith.constant 0 : i32
          %123 = arith.select %is_real, %75, %c0_i32_29 : i32
          %124 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %122, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%123 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_30 = arith.constant 0 : i32
          %125 = arith.select %is_real, %75, %c0_i32_30 : i32
          %126 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %122 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%125 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_31 = arith.constant 0 : i32
          %127 = arith.select %is_real, %75, %c0_i32_31 : i32
          %128 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %122 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%127 : i32) -> tensor<4xf32, #blocked>
          %cst_32 = arith.constant 1.44269502 : f32
          %129 = attn.broadcast %cst_32 : f32 -> tensor<4xf32, #blocked>
          %130 = arith.addi %arg8, %c1_i32 overflow<nsw> : i32
          %c0_i32_33 = arith.constant 0 : i32
          %131 = arith.select %is_real, %75, %c0_i32_33 : i32
          %132 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %130, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%131 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_34 = arith.constant 0 : i32
          %133 = arith.select %is_real, %75, %c0_i32_34 : i32
          %134 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %130 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%133 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_35 = arith.constant 0 : i32
          %135 = arith.select %is_real, %75, %c0_i32_35 : i32
          %136 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %130 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%135 : i32) -> tensor<4xf32, #blocked>
          %cst_36 = arith.constant 1.44269502 : f32
          %137 = attn.broadcast %cst_36 : f32 -> tensor<4xf32, #blocked>
          %c2_i32_37 = arith.constant 2 : i32
          %138 = arith.muli %c1_i32, %c2_i32_37 : i32
          %139 = arith.addi %arg8, %138 overflow<nsw> : i32
          %c0_i32_38 = arith.constant 0 : i32
          %140 = arith.select %is_real, %75, %c0_i32_38 : i32
          %141 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %139, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%140 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_39 = arith.constant 0 : i32
          %142 = arith.select %is_real, %75, %c0_i32_39 : i32
          %143 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %139 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%142 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_40 = arith.constant 0 : i32
          %144 = arith.select %is_real, %75, %c0_i32_40 : i32
          %145 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %139 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%144 : i32) -> tensor<4xf32, #blocked>
          %cst_41 = arith.constant 1.44269502 : f32
          %146 = attn.broadcast %cst_41 : f32 -> tensor<4xf32, #blocked>
          %c3_i32_42 = arith.constant 3 : i32
          %147 = arith.muli %c1_i32, %c3_i32_42 : i32
          %148 = arith.addi %arg8, %147 overflow<nsw> : i32
          %c0_i32_43 = arith.constant 0 : i32
          %149 = arith.select %is_real, %75, %c0_i32_43 : i32
          %150 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %148, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%149 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_44 = arith.constant 0 : i32
          %151 = arith.select %is_real, %75, %c0_i32_44 : i32
          %152 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %148 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%151 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_45 = arith.constant 0 : i32
          %153 = arith.select %is_real, %75, %c0_i32_45 : i32
          %154 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %148 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%153 : i32) -> tensor<4xf32, #blocked>
          %cst_46 = arith.constant 1.44269502 : f32
          %155 = attn.broadcast %cst_46 : f32 -> tensor<4xf32, #blocked>
          %c4_i32_47 = arith.constant 4 : i32
          %156 = arith.muli %c1_i32, %c4_i32_47 : i32
          %157 = arith.addi %arg8, %156 overflow<nsw> : i32
          %c0_i32_48 = arith.constant 0 : i32
          %158 = arith.select %is_real, %75, %c0_i32_48 : i32
          %159 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %157, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%158 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_49 = arith.constant 0 : i32
          %160 = arith.select %is_real, %75, %c0_i32_49 : i32
          %161 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %157 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%160 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_50 = arith.constant 0 : i32
          %162 = arith.select %is_real, %75, %c0_i32_50 : i32
          %163 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %157 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%162 : i32) -> tensor<4xf32, #blocked>
          %cst_51 = arith.constant 1.44269502 : f32
          %164 = attn.broadcast %cst_51 : f32 -> tensor<4xf32, #blocked>
          %c5_i32 = arith.constant 5 : i32
          %165 = arith.muli %c1_i32, %c5_i32 : i32
          %166 = arith.addi %arg8, %165 overflow<nsw> : i32
          %c0_i32_52 = arith.constant 0 : i32
          %167 = arith.select %is_real, %75, %c0_i32_52 : i32
          %168 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %166, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%167 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_53 = arith.constant 0 : i32
          %169 = arith.select %is_real, %75, %c0_i32_53 : i32
          %170 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %166 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%169 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_54 = arith.constant 0 : i32
          %171 = arith.select %is_real, %75, %c0_i32_54 : i32
          %172 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %166 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%171 : i32) -> tensor<4xf32, #blocked>
          %cst_55 = arith.constant 1.44269502 : f32
          %173 = attn.broadcast %cst_55 : f32 -> tensor<4xf32, #blocked>
          %c6_i32 = arith.constant 6 : i32
          %174 = arith.muli %c1_i32, %c6_i32 : i32
          %175 = arith.addi %arg8, %174 overflow<nsw> : i32
          %c0_i32_56 = arith.constant 0 : i32
          %176 = arith.select %is_real, %75, %c0_i32_56 : i32
          %177 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %175, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%176 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_57 = arith.constant 0 : i32
          %178 = arith.select %is_real, %75, %c0_i32_57 : i32
          %179 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %175 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%178 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_58 = arith.constant 0 : i32
          %180 = arith.select %is_real, %75, %c0_i32_58 : i32
          %181 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %175 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%180 : i32) -> tensor<4xf32, #blocked>
          %cst_59 = arith.constant 1.44269502 : f32
          %182 = attn.broadcast %cst_59 : f32 -> tensor<4xf32, #blocked>
          %c7_i32 = arith.constant 7 : i32
          %183 = arith.muli %c1_i32, %c7_i32 : i32
          %184 = arith.addi %arg8, %183 overflow<nsw> : i32
          %c0_i32_60 = arith.constant 0 : i32
          %185 = arith.select %is_real, %75, %c0_i32_60 : i32
          %186 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %184, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%185 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_61 = arith.constant 0 : i32
          %187 = arith.select %is_real, %75, %c0_i32_61 : i32
          %188 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %184 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%187 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_62 = arith.constant 0 : i32
          %189 = arith.select %is_real, %75, %c0_i32_62 : i32
          %190 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %184 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%189 : i32) -> tensor<4xf32, #blocked>
          %cst_63 = arith.constant 1.44269502 : f32
          %191 = attn.broadcast %cst_63 : f32 -> tensor<4xf32, #blocked>
          attn_gpu.scheduling_barrier
          %192 = arith.maxnumf %arg10, %126 : tensor<4xf32, #blocked>
          %193 = arith.cmpf oeq, %192, %77 : tensor<4xf32, #blocked>
          %194 = arith.select %193, %78, %192 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %195 = arith.subf %arg10, %194 : tensor<4xf32, #blocked>
          %196 = arith.mulf %195, %129 : tensor<4xf32, #blocked>
          %197 = math.exp2 %196 : tensor<4xf32, #blocked>
          %198 = arith.subf %126, %194 : tensor<4xf32, #blocked>
          %199 = arith.mulf %198, %129 : tensor<4xf32, #blocked>
          %200 = math.exp2 %199 : tensor<4xf32, #blocked>
          %201 = attn.broadcast %197 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %202 = arith.mulf %arg9, %201 : tensor<4x64xf32, #blocked1>
          %203 = attn.broadcast %200 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %204 = math.fma %124, %203, %202 : tensor<4x64xf32, #blocked1>
          %205 = arith.mulf %arg11, %197 : tensor<4xf32, #blocked>
          %206 = math.fma %128, %200, %205 : tensor<4xf32, #blocked>
          %207 = arith.maxnumf %192, %134 : tensor<4xf32, #blocked>
          %208 = arith.cmpf oeq, %207, %77 : tensor<4xf32, #blocked>
          %209 = arith.select %208, %78, %207 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %210 = arith.subf %192, %209 : tensor<4xf32, #blocked>
          %211 = arith.mulf %210, %137 : tensor<4xf32, #blocked>
          %212 = math.exp2 %211 : tensor<4xf32, #blocked>
          %213 = arith.subf %134, %209 : tensor<4xf32, #blocked>
          %214 = arith.mulf %213, %137 : tensor<4xf32, #blocked>
          %215 = math.exp2 %214 : tensor<4xf32, #blocked>
          %216 = attn.broadcast %212 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %217 = arith.mulf %204, %216 : tensor<4x64xf32, #blocked1>
          %218 = attn.broadcast %215 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %219 = math.fma %132, %218, %217 : tensor<4x64xf32, #blocked1>
          %220 = arith.mulf %206, %212 : tensor<4xf32, #blocked>
          %221 = math.fma %136, %215, %220 : tensor<4xf32, #blocked>
          %222 = arith.maxnumf %207, %143 : tensor<4xf32, #blocked>
          %223 = arith.cmpf oeq, %222, %77 : tensor<4xf32, #blocked>
          %224 = arith.select %223, %78, %222 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %225 = arith.subf %207, %224 : tensor<4xf32, #blocked>
          %226 = arith.mulf %225, %146 : tensor<4xf32, #blocked>
          %227 = math.exp2 %226 : tensor<4xf32, #blocked>
          %228 = arith.subf %143, %224 : tensor<4xf32, #blocked>
          %229 = arith.mulf %228, %146 : tensor<4xf32, #blocked>
          %230 = math.exp2 %229 : tensor<4xf32, #blocked>
          %231 = attn.broadcast %227 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %232 = arith.mulf %219, %231 : tensor<4x64xf32, #blocked1>
          %233 = attn.broadcast %230 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %234 = math.fma %141, %233, %232 : tensor<4x64xf32, #blocked1>
          %235 = arith.mulf %221, %227 : tensor<4xf32, #blocked>
          %236 = math.fma %145, %230, %235 : tensor<4xf32, #blocked>
          %237 = arith.maxnumf %222, %152 : tensor<4xf32, #blocked>
          %238 = arith.cmpf oeq, %237, %77 : tensor<4xf32, #blocked>
          %239 = arith.select %238, %78, %237 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %240 = arith.subf %222, %239 : tensor<4xf32, #blocked>
          %241 = arith.mulf %240, %155 : tensor<4xf32, #blocked>
          %242 = math.exp2 %241 : tensor<4xf32, #blocked>
          %243 = arith.subf %152, %239 : tensor<4xf32, #blocked>
          %244 = arith.mulf %243, %155 : tensor<4xf32, #blocked>
          %245 = math.exp2 %244 : tensor<4xf32, #blocked>
          %246 = attn.broadcast %242 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %247 = arith.mulf %234, %246 : tensor<4x64xf32, #blocked1>
          %248 = attn.broadcast %245 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %249 = math.fma %150, %248, %247 : tensor<4x64xf32, #blocked1>
          %250 = arith.mulf %236, %242 : tensor<4xf32, #blocked>
          %251 = math.fma %154, %245, %250 : tensor<4xf32, #blocked>
          %252 = arith.maxnumf %237, %161 : tensor<4xf32, #blocked>
          %253 = arith.cmpf oeq, %252, %77 : tensor<4xf32, #blocked>
          %254 = arith.select %253, %78, %252 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %255 = arith.subf %237, %254 : tensor<4xf32, #blocked>
          %256 = arith.mulf %255, %164 : tensor<4xf32, #blocked>
          %257 = math.exp2 %256 : tensor<4xf32, #blocked>
          %258 = arith.subf %161, %254 : tensor<4xf32, #blocked>
          %259 = arith.mulf %258, %164 : tensor<4xf32, #blocked>
          %260 = math.exp2 %259 : tensor<4xf32, #blocked>
          %261 = attn.broadcast %257 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %262 = arith.mulf %249, %261 : tensor<4x64xf32, #blocked1>
          %263 = attn.broadcast %260 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %264 = math.fma %159, %263, %262 : tensor<4x64xf32, #blocked1>
          %265 = arith.mulf %251, %257 : tensor<4xf32, #blocked>
          %266 = math.fma %163, %260, %265 : tensor<4xf32, #blocked>
          %267 = arith.maxnumf %252, %170 : tensor<4xf32, #blocked>
          %268 = arith.cmpf oeq, %267, %77 : tensor<4xf32, #blocked>
          %269 = arith.select %268, %78, %267 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %270 = arith.subf %252, %269 : tensor<4xf32, #blocked>
          %271 = arith.mulf %270, %173 : tensor<4xf32, #blocked>
          %272 = math.exp2 %271 : tensor<4xf32, #blocked>
          %273 = arith.subf %170, %269 : tensor<4xf32, #blocked>
          %274 = arith.mulf %273, %173 : tensor<4xf32, #blocked>
          %275 = math.exp2 %274 : tensor<4xf32, #blocked>
          %276 = attn.broadcast %272 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %277 = arith.mulf %264, %276 : tensor<4x64xf32, #blocked1>
          %278 = attn.broadcast %275 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %279 = math.fma %168, %278, %277 : tensor<4x64xf32, #blocked1>
          %280 = arith.mulf %266, %272 : tensor<4xf32, #blocked>
          %281 = math.fma %172, %275, %280 : tensor<4xf32, #blocked>
          %282 = arith.maxnumf %267, %179 : tensor<4xf32, #blocked>
          %283 = arith.cmpf oeq, %282, %77 : tensor<4xf32, #blocked>
          %284 = arith.select %283, %78, %282 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %285 = arith.subf %267, %284 : tensor<4xf32, #blocked>
          %286 = arith.mulf %285, %182 : tensor<4xf32, #blocked>
          %287 = math.exp2 %286 : tensor<4xf32, #blocked>
          %288 = arith.subf %179, %284 : tensor<4xf32, #blocked>
          %289 = arith.mulf %288, %182 : tensor<4xf32, #blocked>
          %290 = math.exp2 %289 : tensor<4xf32, #blocked>
          %291 = attn.broadcast %287 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %292 = arith.mulf %279, %291 : tensor<4x64xf32, #blocked1>
          %293 = attn.broadcast %290 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %294 = math.fma %177, %293, %292 : tensor<4x64xf32, #blocked1>
          %295 = arith.mulf %281, %287 : tensor<4xf32, #blocked>
          %296 = math.fma %181, %290, %295 : tensor<4xf32, #blocked>
          %297 = arith.maxnumf %282, %188 : tensor<4xf32, #blocked>
          %298 = arith.cmpf oeq, %297, %77 : tensor<4xf32, #blocked>
          %299 = arith.select %298, %78, %297 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %300 = arith.subf %282, %299 : tensor<4xf32, #blocked>
          %301 = arith.mulf %300, %191 : tensor<4xf32, #blocked>
          %302 = math.exp2 %301 : tensor<4xf32, #blocked>
          %303 = arith.subf %188, %299 : tensor<4xf32, #blocked>
          %304 = arith.mulf %303, %191 : tensor<4xf32, #blocked>
          %305 = math.exp2 %304 : tensor<4xf32, #blocked>
          %306 = attn.broadcast %302 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %307 = arith.mulf %294, %306 : tensor<4x64xf32, #blocked1>
          %308 = attn.broadcast %305 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %309 = math.fma %186, %308, %307 : tensor<4x64xf32, #blocked1>
          %310 = arith.mulf %296, %302 : tensor<4xf32, #blocked>
          %311 = math.fma %190, %305, %310 : tensor<4xf32, #blocked>
          scf.yield %309, %297, %311 : tensor<4x64xf32, #blocked1>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>
        }
        %c4_i32_17 = arith.constant 4 : i32
        %88 = arith.muli %c1_i32, %c4_i32_17 : i32
        %89 = arith.subi %42, %86 : i32
        %c1_i32_18 = arith.constant 1 : i32
        %90 = arith.subi %c1_i32, %c1_i32_18 : i32
        %91 = arith.addi %89, %90 : i32
        %c0_i32_19 = arith.constant 0 : i32
        %92 = arith.maxsi %91, %c0_i32_19 : i32
        %93 = arith.divui %92, %88 : i32
        %94 = arith.muli %93, %88 : i32
        %95 = arith.addi %86, %94 : i32
        %96:3 = scf.for %arg8 = %86 to %95 step %88 iter_args(%arg9 = %87#0, %arg10 = %87#1, %arg11 = %87#2) -> (tensor<4x64xf32, #blocked1>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>)  : i32 {
          %c0_i32_28 = arith.constant 0 : i32
          %121 = arith.muli %c1_i32, %c0_i32_28 : i32
          %122 = arith.addi %arg8, %121 overflow<nsw> : i32
          %c0_i32_29 = arith.constant 0 : i32
          %123 = arith.select %is_real, %75, %c0_i32_29 : i32
          %124 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %122, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%123 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_30 = arith.constant 0 : i32
          %125 = arith.select %is_real, %75, %c0_i32_30 : i32
          %126 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %122 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%125 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_31 = arith.constant 0 : i32
          %127 = arith.select %is_real, %75, %c0_i32_31 : i32
          %128 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %122 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%127 : i32) -> tensor<4xf32, #blocked>
          %cst_32 = arith.constant 1.44269502 : f32
          %129 = attn.broadcast %cst_32 : f32 -> tensor<4xf32, #blocked>
          %130 = arith.addi %arg8, %c1_i32 overflow<nsw> : i32
          %c0_i32_33 = arith.constant 0 : i32
          %131 = arith.select %is_real, %75, %c0_i32_33 : i32
          %132 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %130, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%131 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_34 = arith.constant 0 : i32
          %133 = arith.select %is_real, %75, %c0_i32_34 : i32
          %134 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %130 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%133 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_35 = arith.constant 0 : i32
          %135 = arith.select %is_real, %75, %c0_i32_35 : i32
          %136 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %130 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%135 : i32) -> tensor<4xf32, #blocked>
          %cst_36 = arith.constant 1.44269502 : f32
          %137 = attn.broadcast %cst_36 : f32 -> tensor<4xf32, #blocked>
          %c2_i32_37 = arith.constant 2 : i32
          %138 = arith.muli %c1_i32, %c2_i32_37 : i32
          %139 = arith.addi %arg8, %138 overflow<nsw> : i32
          %c0_i32_38 = arith.constant 0 : i32
          %140 = arith.select %is_real, %75, %c0_i32_38 : i32
          %141 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %139, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%140 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_39 = arith.constant 0 : i32
          %142 = arith.select %is_real, %75, %c0_i32_39 : i32
          %143 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %139 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%142 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_40 = arith.constant 0 : i32
          %144 = arith.select %is_real, %75, %c0_i32_40 : i32
          %145 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %139 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%144 : i32) -> tensor<4xf32, #blocked>
          %cst_41 = arith.constant 1.44269502 : f32
          %146 = attn.broadcast %cst_41 : f32 -> tensor<4xf32, #blocked>
          %c3_i32_42 = arith.constant 3 : i32
          %147 = arith.muli %c1_i32, %c3_i32_42 : i32
          %148 = arith.addi %arg8, %147 overflow<nsw> : i32
          %c0_i32_43 = arith.constant 0 : i32
          %149 = arith.select %is_real, %75, %c0_i32_43 : i32
          %150 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %148, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%149 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_44 = arith.constant 0 : i32
          %151 = arith.select %is_real, %75, %c0_i32_44 : i32
          %152 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %148 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%151 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_45 = arith.constant 0 : i32
          %153 = arith.select %is_real, %75, %c0_i32_45 : i32
          %154 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %148 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%153 : i32) -> tensor<4xf32, #blocked>
          %cst_46 = arith.constant 1.44269502 : f32
          %155 = attn.broadcast %cst_46 : f32 -> tensor<4xf32, #blocked>
          attn_gpu.scheduling_barrier
          %156 = arith.maxnumf %arg10, %126 : tensor<4xf32, #blocked>
          %157 = arith.cmpf oeq, %156, %77 : tensor<4xf32, #blocked>
          %158 = arith.select %157, %78, %156 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %159 = arith.subf %arg10, %158 : tensor<4xf32, #blocked>
          %160 = arith.mulf %159, %129 : tensor<4xf32, #blocked>
          %161 = math.exp2 %160 : tensor<4xf32, #blocked>
          %162 = arith.subf %126, %158 : tensor<4xf32, #blocked>
          %163 = arith.mulf %162, %129 : tensor<4xf32, #blocked>
          %164 = math.exp2 %163 : tensor<4xf32, #blocked>
          %165 = attn.broadcast %161 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %166 = arith.mulf %arg9, %165 : tensor<4x64xf32, #blocked1>
          %167 = attn.broadcast %164 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %168 = math.fma %124, %167, %166 : tensor<4x64xf32, #blocked1>
          %169 = arith.mulf %arg11, %161 : tensor<4xf32, #blocked>
          %170 = math.fma %128, %164, %169 : tensor<4xf32, #blocked>
          %171 = arith.maxnumf %156, %134 : tensor<4xf32, #blocked>
          %172 = arith.cmpf oeq, %171, %77 : tensor<4xf32, #blocked>
          %173 = arith.select %172, %78, %171 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %174 = arith.subf %156, %173 : tensor<4xf32, #blocked>
          %175 = arith.mulf %174, %137 : tensor<4xf32, #blocked>
          %176 = math.exp2 %175 : tensor<4xf32, #blocked>
          %177 = arith.subf %134, %173 : tensor<4xf32, #blocked>
          %178 = arith.mulf %177, %137 : tensor<4xf32, #blocked>
          %179 = math.exp2 %178 : tensor<4xf32, #blocked>
          %180 = attn.broadcast %176 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %181 = arith.mulf %168, %180 : tensor<4x64xf32, #blocked1>
          %182 = attn.broadcast %179 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %183 = math.fma %132, %182, %181 : tensor<4x64xf32, #blocked1>
          %184 = arith.mulf %170, %176 : tensor<4xf32, #blocked>
          %185 = math.fma %136, %179, %184 : tensor<4xf32, #blocked>
          %186 = arith.maxnumf %171, %143 : tensor<4xf32, #blocked>
          %187 = arith.cmpf oeq, %186, %77 : tensor<4xf32, #blocked>
          %188 = arith.select %187, %78, %186 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %189 = arith.subf %171, %188 : tensor<4xf32, #blocked>
          %190 = arith.mulf %189, %146 : tensor<4xf32, #blocked>
          %191 = math.exp2 %190 : tensor<4xf32, #blocked>
          %192 = arith.subf %143, %188 : tensor<4xf32, #blocked>
          %193 = arith.mulf %192, %146 : tensor<4xf32, #blocked>
          %194 = math.exp2 %193 : tensor<4xf32, #blocked>
          %195 = attn.broadcast %191 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %196 = arith.mulf %183, %195 : tensor<4x64xf32, #blocked1>
          %197 = attn.broadcast %194 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %198 = math.fma %141, %197, %196 : tensor<4x64xf32, #blocked1>
          %199 = arith.mulf %185, %191 : tensor<4xf32, #blocked>
          %200 = math.fma %145, %194, %199 : tensor<4xf32, #blocked>
          %201 = arith.maxnumf %186, %152 : tensor<4xf32, #blocked>
          %202 = arith.cmpf oeq, %201, %77 : tensor<4xf32, #blocked>
          %203 = arith.select %202, %78, %201 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %204 = arith.subf %186, %203 : tensor<4xf32, #blocked>
          %205 = arith.mulf %204, %155 : tensor<4xf32, #blocked>
          %206 = math.exp2 %205 : tensor<4xf32, #blocked>
          %207 = arith.subf %152, %203 : tensor<4xf32, #blocked>
          %208 = arith.mulf %207, %155 : tensor<4xf32, #blocked>
          %209 = math.exp2 %208 : tensor<4xf32, #blocked>
          %210 = attn.broadcast %206 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %211 = arith.mulf %198, %210 : tensor<4x64xf32, #blocked1>
          %212 = attn.broadcast %209 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %213 = math.fma %150, %212, %211 : tensor<4x64xf32, #blocked1>
          %214 = arith.mulf %200, %206 : tensor<4xf32, #blocked>
          %215 = math.fma %154, %209, %214 : tensor<4xf32, #blocked>
          scf.yield %213, %201, %215 : tensor<4x64xf32, #blocked1>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>
        }
        %c2_i32_20 = arith.constant 2 : i32
        %97 = arith.muli %c1_i32, %c2_i32_20 : i32
        %98 = arith.subi %42, %95 : i32
        %c1_i32_21 = arith.constant 1 : i32
        %99 = arith.subi %c1_i32, %c1_i32_21 : i32
        %100 = arith.addi %98, %99 : i32
        %c0_i32_22 = arith.constant 0 : i32
        %101 = arith.maxsi %100, %c0_i32_22 : i32
        %102 = arith.divui %101, %97 : i32
        %103 = arith.muli %102, %97 : i32
        %104 = arith.addi %95, %103 : i32
        %105:3 = scf.for %arg8 = %95 to %104 step %97 iter_args(%arg9 = %96#0, %arg10 = %96#1, %arg11 = %96#2) -> (tensor<4x64xf32, #blocked1>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>)  : i32 {
          %c0_i32_28 = arith.constant 0 : i32
          %121 = arith.muli %c1_i32, %c0_i32_28 : i32
          %122 = arith.addi %arg8, %121 overflow<nsw> : i32
          %c0_i32_29 = arith.constant 0 : i32
          %123 = arith.select %is_real, %75, %c0_i32_29 : i32
          %124 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %122, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%123 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_30 = arith.constant 0 : i32
          %125 = arith.select %is_real, %75, %c0_i32_30 : i32
          %126 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %122 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%125 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_31 = arith.constant 0 : i32
          %127 = arith.select %is_real, %75, %c0_i32_31 : i32
          %128 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %122 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%127 : i32) -> tensor<4xf32, #blocked>
          %cst_32 = arith.constant 1.44269502 : f32
          %129 = attn.broadcast %cst_32 : f32 -> tensor<4xf32, #blocked>
          %130 = arith.addi %arg8, %c1_i32 overflow<nsw> : i32
          %c0_i32_33 = arith.constant 0 : i32
          %131 = arith.select %is_real, %75, %c0_i32_33 : i32
          %132 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %130, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%131 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_34 = arith.constant 0 : i32
          %133 = arith.select %is_real, %75, %c0_i32_34 : i32
          %134 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %130 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%133 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_35 = arith.constant 0 : i32
          %135 = arith.select %is_real, %75, %c0_i32_35 : i32
          %136 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %130 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%135 : i32) -> tensor<4xf32, #blocked>
          %cst_36 = arith.constant 1.44269502 : f32
          %137 = attn.broadcast %cst_36 : f32 -> tensor<4xf32, #blocked>
          attn_gpu.scheduling_barrier
          %138 = arith.maxnumf %arg10, %126 : tensor<4xf32, #blocked>
          %139 = arith.cmpf oeq, %138, %77 : tensor<4xf32, #blocked>
          %140 = arith.select %139, %78, %138 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %141 = arith.subf %arg10, %140 : tensor<4xf32, #blocked>
          %142 = arith.mulf %141, %129 : tensor<4xf32, #blocked>
          %143 = math.exp2 %142 : tensor<4xf32, #blocked>
          %144 = arith.subf %126, %140 : tensor<4xf32, #blocked>
          %145 = arith.mulf %144, %129 : tensor<4xf32, #blocked>
          %146 = math.exp2 %145 : tensor<4xf32, #blocked>
          %147 = attn.broadcast %143 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %148 = arith.mulf %arg9, %147 : tensor<4x64xf32, #blocked1>
          %149 = attn.broadcast %146 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %150 = math.fma %124, %149, %148 : tensor<4x64xf32, #blocked1>
          %151 = arith.mulf %arg11, %143 : tensor<4xf32, #blocked>
          %152 = math.fma %128, %146, %151 : tensor<4xf32, #blocked>
          %153 = arith.maxnumf %138, %134 : tensor<4xf32, #blocked>
          %154 = arith.cmpf oeq, %153, %77 : tensor<4xf32, #blocked>
          %155 = arith.select %154, %78, %153 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %156 = arith.subf %138, %155 : tensor<4xf32, #blocked>
          %157 = arith.mulf %156, %137 : tensor<4xf32, #blocked>
          %158 = math.exp2 %157 : tensor<4xf32, #blocked>
          %159 = arith.subf %134, %155 : tensor<4xf32, #blocked>
          %160 = arith.mulf %159, %137 : tensor<4xf32, #blocked>
          %161 = math.exp2 %160 : tensor<4xf32, #blocked>
          %162 = attn.broadcast %158 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %163 = arith.mulf %150, %162 : tensor<4x64xf32, #blocked1>
          %164 = attn.broadcast %161 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %165 = math.fma %132, %164, %163 : tensor<4x64xf32, #blocked1>
          %166 = arith.mulf %152, %158 : tensor<4xf32, #blocked>
          %167 = math.fma %136, %161, %166 : tensor<4xf32, #blocked>
          scf.yield %165, %153, %167 : tensor<4x64xf32, #blocked1>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>
        }
        %106 = arith.subi %42, %104 : i32
        %c1_i32_23 = arith.constant 1 : i32
        %107 = arith.subi %c1_i32, %c1_i32_23 : i32
        %108 = arith.addi %106, %107 : i32
        %c0_i32_24 = arith.constant 0 : i32
        %109 = arith.maxsi %108, %c0_i32_24 : i32
        %110 = arith.divui %109, %c1_i32 : i32
        %111 = arith.muli %110, %c1_i32 : i32
        %112 = arith.addi %104, %111 : i32
        %113:3 = scf.for %arg8 = %104 to %112 step %c1_i32 iter_args(%arg9 = %105#0, %arg10 = %105#1, %arg11 = %105#2) -> (tensor<4x64xf32, #blocked1>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>)  : i32 {
          %c0_i32_28 = arith.constant 0 : i32
          %121 = arith.muli %c1_i32, %c0_i32_28 : i32
          %122 = arith.addi %arg8, %121 overflow<nsw> : i32
          %c0_i32_29 = arith.constant 0 : i32
          %123 = arith.select %is_real, %75, %c0_i32_29 : i32
          %124 = attn.load {attn_gpu.vector = 4 : i64, columns = array<i64: 4>} %55#0 : tensor<?x?x?x?x64xf32> at(%71, %73, %69, %122, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32, i32) live(%123 : i32) -> tensor<4x64xf32, #blocked1>
          %c0_i32_30 = arith.constant 0 : i32
          %125 = arith.select %is_real, %75, %c0_i32_30 : i32
          %126 = attn.load %55#1 : tensor<?x?x?x?xf32> at(%71, %73, %69, %122 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%125 : i32) -> tensor<4xf32, #blocked>
          %c0_i32_31 = arith.constant 0 : i32
          %127 = arith.select %is_real, %75, %c0_i32_31 : i32
          %128 = attn.load %55#2 : tensor<?x?x?x?xf32> at(%71, %73, %69, %122 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%127 : i32) -> tensor<4xf32, #blocked>
          %cst_32 = arith.constant 1.44269502 : f32
          %129 = attn.broadcast %cst_32 : f32 -> tensor<4xf32, #blocked>
          attn_gpu.scheduling_barrier
          %130 = arith.maxnumf %arg10, %126 : tensor<4xf32, #blocked>
          %131 = arith.cmpf oeq, %130, %77 : tensor<4xf32, #blocked>
          %132 = arith.select %131, %78, %130 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
          %133 = arith.subf %arg10, %132 : tensor<4xf32, #blocked>
          %134 = arith.mulf %133, %129 : tensor<4xf32, #blocked>
          %135 = math.exp2 %134 : tensor<4xf32, #blocked>
          %136 = arith.subf %126, %132 : tensor<4xf32, #blocked>
          %137 = arith.mulf %136, %129 : tensor<4xf32, #blocked>
          %138 = math.exp2 %137 : tensor<4xf32, #blocked>
          %139 = attn.broadcast %135 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %140 = arith.mulf %arg9, %139 : tensor<4x64xf32, #blocked1>
          %141 = attn.broadcast %138 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
          %142 = math.fma %124, %141, %140 : tensor<4x64xf32, #blocked1>
          %143 = arith.mulf %arg11, %135 : tensor<4xf32, #blocked>
          %144 = math.fma %128, %138, %143 : tensor<4xf32, #blocked>
          scf.yield %142, %130, %144 : tensor<4x64xf32, #blocked1>, tensor<4xf32, #blocked>, tensor<4xf32, #blocked>
        }
        %114 = arith.cmpf oeq, %113#2, %78 : tensor<4xf32, #blocked>
        %cst_25 = arith.constant 1.000000e+00 : f32
        %115 = attn.broadcast %cst_25 : f32 -> tensor<4xf32, #blocked>
        %116 = arith.divf %115, %113#2 fastmath<afn> : tensor<4xf32, #blocked>
        %117 = arith.select %114, %78, %116 : tensor<4xi1, #blocked>, tensor<4xf32, #blocked>
        %118 = attn.broadcast %117 : tensor<4xf32, #blocked> -> tensor<4x64xf32, #blocked1>
        %out_26 = arith.mulf %113#0, %118 : tensor<4x64xf32, #blocked1>
        %119 = arith.truncf %out_26 : tensor<4x64xf32, #blocked1> to tensor<4x64xf16, #blocked1>
        %c0_i32_27 = arith.constant 0 : i32
        %120 = arith.select %is_real, %75, %c0_i32_27 : i32
        attn.store {attn_gpu.vector = 4 : i64, columns = array<i64: 3>} %119 : tensor<4x64xf16, #blocked1> into(%arg6 : tensor<?x?x?x64xf16>) at(%71, %73, %69, %c0_i32 : tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, tensor<4xi32, #blocked>, i32) live(%120 : i32)
      }
      attn.yield
    } -> tensor<?x?x?x64xf16>
    return %out : tensor<?x?x?x64xf16>
  }
}
