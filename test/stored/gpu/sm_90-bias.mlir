#swizzled = #attn_gpu.swizzled<rows = 128>
#swizzled1 = #attn_gpu.swizzled<rows = 64>
#swizzled2 = #attn_gpu.swizzled<rows = 16>
#mma = #attn_gpu.mma<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16>
#mma1 = #attn_gpu.mma<warps = 8, lanes_per_row = 4, rows = 128, warp_rows = 16>
#operand = #attn_gpu.operand<warps = 8, lanes_per_row = 4, run = 2, rows = 128, warp_rows = 16, columns = 64, k_run = 2>
module {
  func.func @main(%q: tensor<?x?x?x64xf16>, %k: tensor<?x?x?x64xf16>, %v: tensor<?x?x?x64xf16>, %mask: tensor<?x?x?x?xf16>) -> tensor<?x?x?x64xf16> {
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
    %dim_7 = tensor.dim %mask, %c0 : tensor<?x?x?x?xf16>
    %11 = arith.index_cast %dim_7 : index to i32
    %12 = arith.cmpi eq, %11, %1 : i32
    cf.assert %12, "axis 0 of mask must be as long as axis 0 of query"
    %13 = arith.cmpi eq, %0, %5 : i32
    cf.assert %13, "axis 1 of key must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c1 : tensor<?x?x?x64xf16>
    %14 = arith.index_cast %dim_8 : index to i32
    %15 = arith.cmpi eq, %14, %5 : i32
    cf.assert %15, "axis 1 of value must be as long as axis 1 of query"
    %dim_9 = tensor.dim %mask, %c1 : tensor<?x?x?x?xf16>
    %16 = arith.index_cast %dim_9 : index to i32
    %17 = arith.cmpi eq, %16, %5 : i32
    cf.assert %17, "axis 1 of mask must be as long as axis 1 of query"
    %dim_10 = tensor.dim %mask, %c2 : tensor<?x?x?x?xf16>
    %18 = arith.index_cast %dim_10 : index to i32
    %19 = arith.cmpi eq, %18, %2 : i32
    cf.assert %19, "axis 2 of mask must be as long as axis 2 of query"
    %dim_11 = tensor.dim %v, %c2 : tensor<?x?x?x64xf16>
    %20 = arith.index_cast %dim_11 : index to i32
    %dim_12 = tensor.dim %k, %c2 : tensor<?x?x?x64xf16>
    %21 = arith.index_cast %dim_12 : index to i32
    %22 = arith.cmpi eq, %20, %21 : i32
    cf.assert %22, "axis 2 of value must be as long as axis 2 of key"
    %c3 = arith.constant 3 : index
    %dim_13 = tensor.dim %mask, %c3 : tensor<?x?x?x?xf16>
    %23 = arith.index_cast %dim_13 : index to i32
    %24 = arith.cmpi eq, %23, %21 : i32
    cf.assert %24, "axis 3 of mask must be as long as axis 2 of key"
    %c127_i32 = arith.constant 127 : i32
    %25 = arith.addi %2, %c127_i32 : i32
    %c128_i32 = arith.constant 128 : i32
    %26 = arith.divui %25, %c128_i32 : i32
    %27 = arith.muli %1, %5 : i32
    %28 = arith.muli %27, %26 : i32
    %29 = tensor.empty(%3, %6, %4) : tensor<?x?x?x64xf16>
    %out = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 12800 : i64, stages = 2 : i64, workers = 132 : i64}, direct, stage = "allocated", target = "sm_90", warps = 12 : i64} count(%28 : i32) outs(%29 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg5: tensor<?x?x?x64xf16>):
      %q_pipeline = attn_gpu.pipeline {barriers = 114688 : i64, offset = 0 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %k_pipeline = attn_gpu.pipeline {barriers = 114720 : i64, offset = 32768 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %v_pipeline = attn_gpu.pipeline {barriers = 114752 : i64, offset = 49152 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<64x64xf16, #swizzled1>], writers = 1 : i64} -> !attn_gpu.handle
      %box_pipeline = attn_gpu.pipeline {barriers = 114784 : i64, offset = 65536 : i64, readers = 8 : i64, stages = 2 : i64, tiles = [tensor<128x64xf16, #swizzled>], writers = 1 : i64} -> !attn_gpu.handle
      %store_buffer = attn_gpu.buffer {offset = 98304 : i64, stages = 1 : i64, tiles = [tensor<128x32xi32, #swizzled>]} -> !attn_gpu.handle
      %scheduler = attn_gpu.tile_scheduler {barriers = 114816 : i64, fields = 5 : i64} -> !attn_gpu.handle
      attn_gpu.barrier {init}
      attn_gpu.specialize {warps = 12 : i64} {
        attn_gpu.role {label = "producer", registers = 24 : i64, warps = 4 : i64} {
          attn_gpu.specialize {warps = 4 : i64} {
            attn_gpu.role {label = "k", warps = 1 : i64} {
              %k_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 0 : i64} %k : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_14: i32, %arg7: i32, %arg8: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c63_i32 = arith.constant 63 : i32
                %30 = arith.addi %21, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %31 = arith.divui %30, %c64_i32 : i32
                scf.for %arg9 = %c0_i32 to %31 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg9, %c64_i32 : i32
                  %32 = arith.subi %21, %first_key : i32
                  %live_keys = arith.minsi %32, %c64_i32 : i32
                  %33 = attn_gpu.acquire %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %k_map : !attn_gpu.handle at(%arg8, %arg7, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%33 : tensor<64x64xf16, #swizzled1>)
                }
                attn.yield
              } describe {
              ^bb0(%arg6: i32):
                %c1_i32 = arith.constant 1 : i32
                %30 = arith.maxsi %26, %c1_i32 : i32
                %31 = arith.divui %arg6, %30 : i32
                %32 = arith.muli %31, %30 : i32
                %33 = arith.subi %arg6, %32 : i32
                %34 = arith.subi %30, %c1_i32 : i32
                %35 = arith.subi %34, %33 : i32
                %36 = arith.divui %31, %5 : i32
                %37 = arith.muli %36, %5 : i32
                %38 = arith.subi %31, %37 : i32
                %first_query = arith.muli %35, %c128_i32 : i32
                %39 = arith.subi %2, %first_query : i32
                %40 = arith.minsi %39, %c128_i32 : i32
                %c0_i32 = arith.constant 0 : i32
                %41 = arith.maxsi %40, %c0_i32 : i32
                attn.yield %41, %first_query, %38, %36 : i32, i32, i32, i32
              }
              attn.yield
            }
            attn_gpu.role {label = "v", warps = 1 : i64} {
              %v_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<64x64xf16, #swizzled1>, warp = 1 : i64} %v : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_14: i32, %arg7: i32, %arg8: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c63_i32 = arith.constant 63 : i32
                %30 = arith.addi %21, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %31 = arith.divui %30, %c64_i32 : i32
                scf.for %arg9 = %c0_i32 to %31 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg9, %c64_i32 : i32
                  %32 = arith.subi %21, %first_key : i32
                  %live_keys = arith.minsi %32, %c64_i32 : i32
                  %33 = attn_gpu.acquire %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.tma_load %v_map : !attn_gpu.handle at(%arg8, %arg7, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) into(%33 : tensor<64x64xf16, #swizzled1>)
                }
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "box", warps = 1 : i64} {
              %box_map = attn_gpu.tensor_map {columns = array<i64: 3>, guarded, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 2 : i64} %mask : tensor<?x?x?x?xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 2, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_14: i32, %first_query: i32, %arg8: i32, %arg9: i32):
                %c1_i32 = arith.constant 1 : i32
                %c0_i32 = arith.constant 0 : i32
                %c63_i32 = arith.constant 63 : i32
                %30 = arith.addi %21, %c63_i32 : i32
                %c64_i32 = arith.constant 64 : i32
                %31 = arith.divui %30, %c64_i32 : i32
                scf.for %arg10 = %c0_i32 to %31 step %c1_i32  : i32 {
                  %first_key = arith.muli %arg10, %c64_i32 : i32
                  %32 = arith.subi %11, %c1_i32 : i32
                  %33 = arith.minsi %arg9, %32 : i32
                  %34 = arith.maxsi %33, %c0_i32 : i32
                  %35 = arith.subi %16, %c1_i32 : i32
                  %36 = arith.minsi %arg8, %35 : i32
                  %37 = arith.maxsi %36, %c0_i32 : i32
                  %38 = arith.subi %18, %c1_i32 : i32
                  %39 = arith.subi %23, %c1_i32 : i32
                  %c0_i32_15 = arith.constant 0 : i32
                  %40 = arith.addi %c0_i32_15, %first_query : i32
                  %c0_i32_16 = arith.constant 0 : i32
                  %41 = arith.addi %c0_i32_16, %first_key : i32
                  %c0_i32_17 = arith.constant 0 : i32
                  %42 = arith.addi %c0_i32_17, %first_query : i32
                  %43 = arith.subi %38, %42 : i32
                  %c1_i32_18 = arith.constant 1 : i32
                  %44 = arith.addi %43, %c1_i32_18 : i32
                  %c128_i32_19 = arith.constant 128 : i32
                  %45 = arith.minsi %44, %c128_i32_19 : i32
                  %46 = attn_gpu.has_aligned_rows %mask : tensor<?x?x?x?xf16> -> i1
                  %c0_i32_20 = arith.constant 0 : i32
                  %47 = arith.cmpi sgt, %45, %c0_i32_20 : i32
                  %c0_i32_21 = arith.constant 0 : i32
                  %48 = arith.addi %c0_i32_21, %first_key : i32
                  %49 = arith.subi %39, %48 : i32
                  %c1_i32_22 = arith.constant 1 : i32
                  %50 = arith.addi %49, %c1_i32_22 : i32
                  %c64_i32_23 = arith.constant 64 : i32
                  %51 = arith.minsi %50, %c64_i32_23 : i32
                  %c0_i32_24 = arith.constant 0 : i32
                  %52 = arith.cmpi sgt, %51, %c0_i32_24 : i32
                  %c0_i32_25 = arith.constant 0 : i32
                  %53 = arith.cmpi sge, %40, %c0_i32_25 : i32
                  %c0_i32_26 = arith.constant 0 : i32
                  %54 = arith.cmpi sge, %41, %c0_i32_26 : i32
                  %55 = arith.andi %46, %47 : i1
                  %56 = arith.andi %55, %52 : i1
                  %57 = arith.andi %56, %53 : i1
                  %is_box = arith.andi %57, %54 : i1
                  %c0_i32_27 = arith.constant 0 : i32
                  %58 = arith.select %is_box, %45, %c0_i32_27 : i32
                  %59 = attn_gpu.acquire %box_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.tma_load %box_map : !attn_gpu.handle at(%34, %37, %40, %41 : i32, i32, i32, i32) live(%58 : i32) into(%59 : tensor<128x64xf16, #swizzled>)
                }
                attn.yield
              }
              attn.yield
            }
            attn_gpu.role {label = "q", warps = 1 : i64} {
              %q_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<128x64xf16, #swizzled>, warp = 3 : i64} %q : tensor<?x?x?x64xf16> -> !attn_gpu.handle
              attn_gpu.grid_dependency
              attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4>} %scheduler : !attn_gpu.handle {
              ^bb0(%item_14: i32, %arg7: i32, %first_query: i32, %arg9: i32, %arg10: i32):
                %c0_i32 = arith.constant 0 : i32
                %30 = attn_gpu.acquire %q_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.tma_load %q_map : !attn_gpu.handle at(%arg10, %arg9, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg7 : i32) into(%30 : tensor<128x64xf16, #swizzled>)
                attn.yield
              }
              attn.yield
            }
            attn.yield
          }
          attn.yield
        }
        attn_gpu.role {label = "consumer", registers = 240 : i64, warps = 8 : i64} {
          %store_map = attn_gpu.tensor_map {columns = array<i64: 3>, rows = array<i64: 2>, tile = tensor<16x64xf16, #swizzled2>} %arg5 : tensor<?x?x?x64xf16> -> !attn_gpu.handle
          attn_gpu.ping_pong {action = "start"}
          attn_gpu.grid_dependency
          %30 = attn_gpu.warp_id -> i32
          %c4_i32 = arith.constant 4 : i32
          %31 = arith.subi %30, %c4_i32 : i32
          %c4_i32_14 = arith.constant 4 : i32
          %32 = arith.divui %31, %c4_i32_14 : i32
          %c64_i32 = arith.constant 64 : i32
          %first_row = arith.muli %32, %c64_i32 : i32
          attn_gpu.for_each_tile {fields = array<i64: 0, 1, 2, 3, 4>} %scheduler : !attn_gpu.handle {
          ^bb0(%item_15: i32, %arg7: i32, %first_query: i32, %arg9: i32, %arg10: i32):
            %has_rows = arith.cmpi slt, %first_row, %arg7 : i32
            scf.if %has_rows {
              %c1_i32 = arith.constant 1 : i32
              %c0_i32 = arith.constant 0 : i32
              %33 = attn.broadcast %cst_3 : f32 -> tensor<128x64xf32, #mma>
              %34 = attn.broadcast %cst_4 : f32 -> tensor<128xf32, #mma1>
              %35 = attn.broadcast %cst_3 : f32 -> tensor<128xf32, #mma1>
              %c63_i32 = arith.constant 63 : i32
              %36 = arith.addi %21, %c63_i32 : i32
              %c64_i32_16 = arith.constant 64 : i32
              %37 = arith.divui %36, %c64_i32_16 : i32
              %cst_17 = arith.constant 2.500000e-01 : f32
              %38 = attn.broadcast %cst_17 : f32 -> tensor<128x4xf32, #mma1>
              %39 = attn.broadcast %35 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
              %40 = arith.mulf %39, %38 : tensor<128x4xf32, #mma1>
              %41 = arith.cmpi slt, %c0_i32, %37 : i32
              %q_18 = attn_gpu.wait %q_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              %42:2 = scf.if %41 -> (tensor<128x64xf32, #mma>, tensor<128x4xf32, #mma1>) {
                %k_21 = attn_gpu.wait %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %qk_started = attn_gpu.wgmma {transpose_rhs} ins(%q_18, %k_21 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                %50 = math.absf %34 : tensor<128xf32, #mma1>
                %cst_22 = arith.constant 4.096000e+03 : f32
                %51 = attn.broadcast %cst_22 : f32 -> tensor<128xf32, #mma1>
                %52 = arith.cmpf ogt, %50, %51 : tensor<128xf32, #mma1>
                %53 = attn.any %52 : tensor<128xi1, #mma1> -> i1
                %qk = attn_gpu.wgmma_wait %qk_started : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                attn_gpu.release %k_21 : tensor<64x64xf16, #swizzled1>
                %first_key = arith.muli %c0_i32, %c64_i32_16 : i32
                %54 = arith.subi %21, %first_key : i32
                %live_keys = arith.minsi %54, %c64_i32_16 : i32
                %partial = arith.cmpi slt, %live_keys, %c64_i32_16 : i32
                %cst_23 = arith.constant 0.0333333351 : f32
                %55 = arith.mulf %cst, %cst_23 : f32
                %56 = attn.broadcast %55 : f32 -> tensor<128x64xf32, #mma>
                %cst_24 = arith.constant 3.000000e+01 : f32
                %57 = attn.broadcast %cst_24 : f32 -> tensor<128x64xf32, #mma>
                %58 = arith.subi %11, %c1_i32 : i32
                %59 = arith.minsi %arg10, %58 : i32
                %60 = arith.maxsi %59, %c0_i32 : i32
                %61 = arith.subi %16, %c1_i32 : i32
                %62 = arith.minsi %arg9, %61 : i32
                %63 = arith.maxsi %62, %c0_i32 : i32
                %64 = arith.subi %18, %c1_i32 : i32
                %65 = arith.subi %23, %c1_i32 : i32
                %c0_i32_25 = arith.constant 0 : i32
                %66 = arith.addi %c0_i32_25, %first_query : i32
                %c0_i32_26 = arith.constant 0 : i32
                %67 = arith.addi %c0_i32_26, %first_key : i32
                %c0_i32_27 = arith.constant 0 : i32
                %68 = arith.addi %c0_i32_27, %first_query : i32
                %69 = arith.subi %64, %68 : i32
                %c1_i32_28 = arith.constant 1 : i32
                %70 = arith.addi %69, %c1_i32_28 : i32
                %c128_i32_29 = arith.constant 128 : i32
                %71 = arith.minsi %70, %c128_i32_29 : i32
                %72 = attn_gpu.has_aligned_rows %mask : tensor<?x?x?x?xf16> -> i1
                %c0_i32_30 = arith.constant 0 : i32
                %73 = arith.cmpi sgt, %71, %c0_i32_30 : i32
                %c0_i32_31 = arith.constant 0 : i32
                %74 = arith.addi %c0_i32_31, %first_key : i32
                %75 = arith.subi %65, %74 : i32
                %c1_i32_32 = arith.constant 1 : i32
                %76 = arith.addi %75, %c1_i32_32 : i32
                %c64_i32_33 = arith.constant 64 : i32
                %77 = arith.minsi %76, %c64_i32_33 : i32
                %c0_i32_34 = arith.constant 0 : i32
                %78 = arith.cmpi sgt, %77, %c0_i32_34 : i32
                %c0_i32_35 = arith.constant 0 : i32
                %79 = arith.cmpi sge, %66, %c0_i32_35 : i32
                %c0_i32_36 = arith.constant 0 : i32
                %80 = arith.cmpi sge, %67, %c0_i32_36 : i32
                %81 = arith.andi %72, %73 : i1
                %82 = arith.andi %81, %78 : i1
                %83 = arith.andi %82, %79 : i1
                %is_box = arith.andi %83, %80 : i1
                %c0_i32_37 = arith.constant 0 : i32
                %84 = arith.select %is_box, %71, %c0_i32_37 : i32
                %c0_i32_38 = arith.constant 0 : i32
                %85 = arith.addi %c0_i32_38, %first_key : i32
                %86 = arith.subi %65, %85 : i32
                %c1_i32_39 = arith.constant 1 : i32
                %87 = arith.addi %86, %c1_i32_39 : i32
                %c64_i32_40 = arith.constant 64 : i32
                %88 = arith.minsi %87, %c64_i32_40 : i32
                %c64_i32_41 = arith.constant 64 : i32
                %89 = arith.cmpi sge, %88, %c64_i32_41 : i32
                %true = arith.constant true
                %90 = arith.xori %53, %true : i1
                %cst_42 = arith.constant 0x7F800000 : f32
                %91 = attn.broadcast %cst_42 : f32 -> tensor<128xf32, #mma1>
                %true_43 = arith.constant true
                %92 = arith.xori %partial, %true_43 : i1
                %93 = attn_gpu.tanh_reaches {eighths = 6 : i64} %qk : tensor<128x64xf32, #mma> times(%55 : f32) -> i1
                %94 = arith.andi %90, %92 : i1
                %95 = arith.andi %94, %is_box : i1
                %96 = arith.andi %95, %89 : i1
                %is_usual = arith.andi %96, %93 : i1
                %box = attn_gpu.wait %box_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                %scores:3 = scf.if %is_usual -> (tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>) {
                  %108 = attn_gpu.tanh {eighths = 6 : i64} %qk : tensor<128x64xf32, #mma> times(%55 : f32) -> tensor<128x64xf32, #mma>
                  %109 = attn_gpu.read_tile %box : tensor<128x64xf16, #swizzled> live(%84 : i32) -> tensor<128x64xf16, #mma>
                  %110 = arith.extf %109 : tensor<128x64xf16, #mma> to tensor<128x64xf32, #mma>
                  %111 = arith.mulf %108, %57 fastmath<contract> : tensor<128x64xf32, #mma>
                  %112 = arith.addf %111, %110 fastmath<contract> : tensor<128x64xf32, #mma>
                  %113 = attn_gpu.pin %112 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                  %cst_48 = arith.constant -1.44269502 : f32
                  %114 = attn.broadcast %cst_48 : f32 -> tensor<128xf32, #mma1>
                  %115 = arith.mulf %34, %114 : tensor<128xf32, #mma1>
                  %cst_49 = arith.constant 1.44269502 : f32
                  %116 = attn.broadcast %cst_49 : f32 -> tensor<128x64xf32, #mma>
                  %117 = attn.broadcast %115 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                  %118 = math.fma %113, %116, %117 : tensor<128x64xf32, #mma>
                  %119 = math.exp2 %118 : tensor<128x64xf32, #mma>
                  %120 = attn_gpu.lane_sums %119 : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                  %121 = attn_gpu.to_operand %119 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  scf.yield %113, %121, %120 : tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                } else {
                  %108 = arith.mulf %qk, %56 fastmath<contract> : tensor<128x64xf32, #mma>
                  %109 = math.tanh %108 fastmath<reassoc,afn> : tensor<128x64xf32, #mma>
                  %110 = scf.if %is_box -> (tensor<128x64xf32, #mma>) {
                    %112 = scf.if %89 -> (tensor<128x64xf32, #mma>) {
                      %113 = attn_gpu.read_tile %box : tensor<128x64xf16, #swizzled> live(%84 : i32) -> tensor<128x64xf16, #mma>
                      %114 = arith.extf %113 : tensor<128x64xf16, #mma> to tensor<128x64xf32, #mma>
                      %115 = arith.mulf %109, %57 fastmath<contract> : tensor<128x64xf32, #mma>
                      %116 = arith.addf %115, %114 fastmath<contract> : tensor<128x64xf32, #mma>
                      %117 = attn_gpu.pin %116 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                      scf.yield %117 : tensor<128x64xf32, #mma>
                    } else {
                      %113 = attn_gpu.read_tile %box : tensor<128x64xf16, #swizzled> live(%84 : i32) -> tensor<128x64xf16, #mma>
                      %114 = attn.iota -> tensor<128xi32, #mma1>
                      %115 = attn.broadcast %first_query : i32 -> tensor<128xi32, #mma1>
                      %116 = arith.addi %114, %115 : tensor<128xi32, #mma1>
                      %117 = attn.iota -> tensor<1x64xi32, #mma>
                      %118 = attn.broadcast %first_key : i32 -> tensor<1x64xi32, #mma>
                      %119 = arith.addi %117, %118 : tensor<1x64xi32, #mma>
                      %120 = attn.broadcast %64 : i32 -> tensor<128xi32, #mma1>
                      %121 = arith.minsi %116, %120 : tensor<128xi32, #mma1>
                      %122 = attn.broadcast %c0_i32 : i32 -> tensor<128xi32, #mma1>
                      %123 = arith.maxsi %121, %122 : tensor<128xi32, #mma1>
                      %124 = attn.broadcast %65 : i32 -> tensor<1x64xi32, #mma>
                      %125 = arith.minsi %119, %124 : tensor<1x64xi32, #mma>
                      %126 = attn.broadcast %c0_i32 : i32 -> tensor<1x64xi32, #mma>
                      %127 = arith.maxsi %125, %126 : tensor<1x64xi32, #mma>
                      %128 = attn.gather %mask : tensor<?x?x?x?xf16> at(%60, %63, %123, %65 : i32, i32, tensor<128xi32, #mma1>, i32) -> tensor<128xf16, #mma1>
                      %129 = attn.broadcast %65 : i32 -> tensor<1x64xi32, #mma>
                      %130 = arith.cmpi slt, %127, %129 : tensor<1x64xi32, #mma>
                      %131 = attn.broadcast %130 : tensor<1x64xi1, #mma> -> tensor<128x64xi1, #mma>
                      %132 = attn.broadcast %128 : tensor<128xf16, #mma1> -> tensor<128x64xf16, #mma>
                      %133 = arith.select %131, %113, %132 : tensor<128x64xi1, #mma>, tensor<128x64xf16, #mma>
                      %134 = arith.extf %133 : tensor<128x64xf16, #mma> to tensor<128x64xf32, #mma>
                      %135 = arith.mulf %109, %57 fastmath<contract> : tensor<128x64xf32, #mma>
                      %136 = arith.addf %135, %134 fastmath<contract> : tensor<128x64xf32, #mma>
                      %137 = attn_gpu.pin %136 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                      scf.yield %137 : tensor<128x64xf32, #mma>
                    }
                    scf.yield %112 : tensor<128x64xf32, #mma>
                  } else {
                    %112 = attn.iota -> tensor<128xi32, #mma1>
                    %113 = attn.broadcast %first_query : i32 -> tensor<128xi32, #mma1>
                    %114 = arith.addi %112, %113 : tensor<128xi32, #mma1>
                    %115 = attn.iota -> tensor<1x64xi32, #mma>
                    %116 = attn.broadcast %first_key : i32 -> tensor<1x64xi32, #mma>
                    %117 = arith.addi %115, %116 : tensor<1x64xi32, #mma>
                    %118 = attn.broadcast %64 : i32 -> tensor<128xi32, #mma1>
                    %119 = arith.minsi %114, %118 : tensor<128xi32, #mma1>
                    %120 = attn.broadcast %c0_i32 : i32 -> tensor<128xi32, #mma1>
                    %121 = arith.maxsi %119, %120 : tensor<128xi32, #mma1>
                    %122 = attn.broadcast %65 : i32 -> tensor<1x64xi32, #mma>
                    %123 = arith.minsi %117, %122 : tensor<1x64xi32, #mma>
                    %124 = attn.broadcast %c0_i32 : i32 -> tensor<1x64xi32, #mma>
                    %125 = arith.maxsi %123, %124 : tensor<1x64xi32, #mma>
                    %126 = attn.gather %mask : tensor<?x?x?x?xf16> at(%60, %63, %121, %125 : i32, i32, tensor<128xi32, #mma1>, tensor<1x64xi32, #mma>) -> tensor<128x64xf16, #mma>
                    %127 = arith.extf %126 : tensor<128x64xf16, #mma> to tensor<128x64xf32, #mma>
                    %128 = arith.mulf %109, %57 fastmath<contract> : tensor<128x64xf32, #mma>
                    %129 = arith.addf %128, %127 fastmath<contract> : tensor<128x64xf32, #mma>
                    %130 = attn_gpu.pin %129 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    scf.yield %130 : tensor<128x64xf32, #mma>
                  }
                  %scores_48 = scf.if %partial -> (tensor<128x64xf32, #mma>) {
                    %112 = attn_gpu.column_mask stop(%live_keys : i32) -> tensor<1x64xi1, #mma>
                    %113 = attn.broadcast %112 : tensor<1x64xi1, #mma> -> tensor<128x64xi1, #mma>
                    %114 = attn.broadcast %cst_4 : f32 -> tensor<128x64xf32, #mma>
                    %115 = arith.select %113, %110, %114 : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
                    scf.yield %115 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %110 : tensor<128x64xf32, #mma>
                  }
                  %111:2 = scf.if %90 -> (tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>) {
                    %cst_49 = arith.constant -1.44269502 : f32
                    %112 = attn.broadcast %cst_49 : f32 -> tensor<128xf32, #mma1>
                    %113 = arith.mulf %34, %112 : tensor<128xf32, #mma1>
                    %cst_50 = arith.constant 1.44269502 : f32
                    %114 = attn.broadcast %cst_50 : f32 -> tensor<128x64xf32, #mma>
                    %115 = attn.broadcast %113 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                    %116 = math.fma %scores_48, %114, %115 : tensor<128x64xf32, #mma>
                    %117 = math.exp2 %116 : tensor<128x64xf32, #mma>
                    %118 = attn_gpu.lane_sums %117 : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                    %119 = attn_gpu.to_operand %117 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                    scf.yield %119, %118 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                  } else {
                    %cst_49 = arith.constant 2.500000e-01 : f32
                    %112 = attn.broadcast %cst_49 : f32 -> tensor<128x4xf32, #mma1>
                    %113 = attn.broadcast %91 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                    %114 = arith.mulf %113, %112 : tensor<128x4xf32, #mma1>
                    %115 = attn_gpu.to_operand %33 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                    scf.yield %115, %114 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                  }
                  scf.yield %scores_48, %111#0, %111#1 : tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                }
                attn_gpu.release %box : tensor<128x64xf16, #swizzled>
                %cst_44 = arith.constant 3.276800e+04 : f32
                %97 = attn.broadcast %cst_44 : f32 -> tensor<128xf32, #mma1>
                %cst_45 = arith.constant 2.500000e-01 : f32
                %98 = attn.broadcast %cst_45 : f32 -> tensor<128x4xf32, #mma1>
                %99 = attn.broadcast %97 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                %100 = arith.mulf %99, %98 : tensor<128x4xf32, #mma1>
                %101 = arith.cmpf ogt, %scores#2, %100 : tensor<128x4xf32, #mma1>
                %max_moves = attn_gpu.vote %101 : tensor<128x4xi1, #mma1> -> i1
                %cst_46 = arith.constant 1.000000e+00 : f32
                %102 = attn.broadcast %cst_46 : f32 -> tensor<128xf32, #mma1>
                %103:4 = scf.if %max_moves -> (tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>) {
                  %108 = attn.reduce {kind = "max"} %scores#0 : tensor<128x64xf32, #mma> -> tensor<128xf32, #mma1>
                  %new_max = arith.maxnumf %34, %108 : tensor<128xf32, #mma1>
                  %109 = arith.cmpf oeq, %new_max, %34 : tensor<128xf32, #mma1>
                  %110 = arith.select %109, %35, %new_max : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
                  %111 = arith.subf %34, %110 : tensor<128xf32, #mma1>
                  %cst_48 = arith.constant 1.44269502 : f32
                  %112 = attn.broadcast %cst_48 : f32 -> tensor<128xf32, #mma1>
                  %113 = arith.mulf %111, %112 : tensor<128xf32, #mma1>
                  %rescale = math.exp2 %113 : tensor<128xf32, #mma1>
                  %114 = math.absf %110 : tensor<128xf32, #mma1>
                  %115 = arith.cmpf ogt, %114, %51 : tensor<128xf32, #mma1>
                  %116 = attn.any %115 : tensor<128xi1, #mma1> -> i1
                  %117 = scf.if %116 -> (tensor<128x64xf32, #mma>) {
                    %126 = attn.broadcast %110 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                    %127 = arith.subf %scores#0, %126 : tensor<128x64xf32, #mma>
                    %128 = attn.broadcast %115 : tensor<128xi1, #mma1> -> tensor<128x64xi1, #mma>
                    %129 = arith.select %128, %127, %scores#0 : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
                    scf.yield %129 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %scores#0 : tensor<128x64xf32, #mma>
                  }
                  %cst_49 = arith.constant -1.44269502 : f32
                  %118 = attn.broadcast %cst_49 : f32 -> tensor<128xf32, #mma1>
                  %119 = arith.mulf %110, %118 : tensor<128xf32, #mma1>
                  %120 = arith.select %115, %35, %119 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
                  %121 = attn.broadcast %cst_48 : f32 -> tensor<128x64xf32, #mma>
                  %122 = attn.broadcast %120 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                  %123 = math.fma %117, %121, %122 : tensor<128x64xf32, #mma>
                  %weights = math.exp2 %123 : tensor<128x64xf32, #mma>
                  %124 = attn_gpu.lane_sums %weights : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                  %125 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                  scf.yield %125, %124, %new_max, %rescale : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
                } else {
                  scf.yield %scores#1, %scores#2, %34, %102 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
                }
                %104 = attn.broadcast %103#3 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                %new_sum = math.fma %40, %104, %103#1 fastmath<reassoc> : tensor<128x4xf32, #mma1>
                %105 = arith.addi %c0_i32, %c1_i32 : i32
                %106:6 = scf.for %arg11 = %105 to %37 step %c1_i32 iter_args(%acc = %33, %max = %103#2, %sum = %new_sum, %max_moves_48 = %max_moves, %arg16 = %103#3, %arg17 = %103#0) -> (tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>, tensor<128x4xf32, #mma1>, i1, tensor<128xf32, #mma1>, tensor<128x64xf16, #operand>)  : i32 {
                  %k_49 = attn_gpu.wait %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.ping_pong {action = "wait"}
                  %qk_started_50 = attn_gpu.wgmma {transpose_rhs} ins(%q_18, %k_49 : tensor<128x64xf16, #swizzled>, tensor<64x64xf16, #swizzled1>) -> !attn_gpu.handle
                  %108 = scf.if %max_moves_48 -> (tensor<128x64xf32, #mma>) {
                    %165 = attn.broadcast %arg16 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                    %166 = arith.mulf %acc, %165 : tensor<128x64xf32, #mma>
                    scf.yield %166 : tensor<128x64xf32, #mma>
                  } else {
                    scf.yield %acc : tensor<128x64xf32, #mma>
                  }
                  %v_51 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  %pv_started_52 = attn_gpu.wgmma ins(%arg17, %v_51 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%108 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                  attn_gpu.ping_pong {action = "pass"}
                  %box_53 = attn_gpu.wait %box_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  %109 = math.absf %max : tensor<128xf32, #mma1>
                  %cst_54 = arith.constant 4.096000e+03 : f32
                  %110 = attn.broadcast %cst_54 : f32 -> tensor<128xf32, #mma1>
                  %111 = arith.cmpf ogt, %109, %110 : tensor<128xf32, #mma1>
                  %112 = attn.any %111 : tensor<128xi1, #mma1> -> i1
                  %qk_55 = attn_gpu.wgmma_wait %qk_started_50 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  attn_gpu.release %k_49 : tensor<64x64xf16, #swizzled1>
                  %first_key_56 = arith.muli %arg11, %c64_i32_16 : i32
                  %113 = arith.subi %21, %first_key_56 : i32
                  %live_keys_57 = arith.minsi %113, %c64_i32_16 : i32
                  %partial_58 = arith.cmpi slt, %live_keys_57, %c64_i32_16 : i32
                  %cst_59 = arith.constant 0.0333333351 : f32
                  %114 = arith.mulf %cst, %cst_59 : f32
                  %115 = attn.broadcast %114 : f32 -> tensor<128x64xf32, #mma>
                  %cst_60 = arith.constant 3.000000e+01 : f32
                  %116 = attn.broadcast %cst_60 : f32 -> tensor<128x64xf32, #mma>
                  %117 = arith.subi %11, %c1_i32 : i32
                  %118 = arith.minsi %arg10, %117 : i32
                  %119 = arith.maxsi %118, %c0_i32 : i32
                  %120 = arith.subi %16, %c1_i32 : i32
                  %121 = arith.minsi %arg9, %120 : i32
                  %122 = arith.maxsi %121, %c0_i32 : i32
                  %123 = arith.subi %18, %c1_i32 : i32
                  %124 = arith.subi %23, %c1_i32 : i32
                  %c0_i32_61 = arith.constant 0 : i32
                  %125 = arith.addi %c0_i32_61, %first_query : i32
                  %c0_i32_62 = arith.constant 0 : i32
                  %126 = arith.addi %c0_i32_62, %first_key_56 : i32
                  %c0_i32_63 = arith.constant 0 : i32
                  %127 = arith.addi %c0_i32_63, %first_query : i32
                  %128 = arith.subi %123, %127 : i32
                  %c1_i32_64 = arith.constant 1 : i32
                  %129 = arith.addi %128, %c1_i32_64 : i32
                  %c128_i32_65 = arith.constant 128 : i32
                  %130 = arith.minsi %129, %c128_i32_65 : i32
                  %131 = attn_gpu.has_aligned_rows %mask : tensor<?x?x?x?xf16> -> i1
                  %c0_i32_66 = arith.constant 0 : i32
                  %132 = arith.cmpi sgt, %130, %c0_i32_66 : i32
                  %c0_i32_67 = arith.constant 0 : i32
                  %133 = arith.addi %c0_i32_67, %first_key_56 : i32
                  %134 = arith.subi %124, %133 : i32
                  %c1_i32_68 = arith.constant 1 : i32
                  %135 = arith.addi %134, %c1_i32_68 : i32
                  %c64_i32_69 = arith.constant 64 : i32
                  %136 = arith.minsi %135, %c64_i32_69 : i32
                  %c0_i32_70 = arith.constant 0 : i32
                  %137 = arith.cmpi sgt, %136, %c0_i32_70 : i32
                  %c0_i32_71 = arith.constant 0 : i32
                  %138 = arith.cmpi sge, %125, %c0_i32_71 : i32
                  %c0_i32_72 = arith.constant 0 : i32
                  %139 = arith.cmpi sge, %126, %c0_i32_72 : i32
                  %140 = arith.andi %131, %132 : i1
                  %141 = arith.andi %140, %137 : i1
                  %142 = arith.andi %141, %138 : i1
                  %is_box_73 = arith.andi %142, %139 : i1
                  %c0_i32_74 = arith.constant 0 : i32
                  %143 = arith.select %is_box_73, %130, %c0_i32_74 : i32
                  %c0_i32_75 = arith.constant 0 : i32
                  %144 = arith.addi %c0_i32_75, %first_key_56 : i32
                  %145 = arith.subi %124, %144 : i32
                  %c1_i32_76 = arith.constant 1 : i32
                  %146 = arith.addi %145, %c1_i32_76 : i32
                  %c64_i32_77 = arith.constant 64 : i32
                  %147 = arith.minsi %146, %c64_i32_77 : i32
                  %c64_i32_78 = arith.constant 64 : i32
                  %148 = arith.cmpi sge, %147, %c64_i32_78 : i32
                  %true_79 = arith.constant true
                  %149 = arith.xori %112, %true_79 : i1
                  %cst_80 = arith.constant 0x7F800000 : f32
                  %150 = attn.broadcast %cst_80 : f32 -> tensor<128xf32, #mma1>
                  %true_81 = arith.constant true
                  %151 = arith.xori %partial_58, %true_81 : i1
                  %152 = attn_gpu.tanh_reaches {eighths = 6 : i64} %qk_55 : tensor<128x64xf32, #mma> times(%114 : f32) -> i1
                  %153 = arith.andi %149, %151 : i1
                  %154 = arith.andi %153, %is_box_73 : i1
                  %155 = arith.andi %154, %148 : i1
                  %is_usual_82 = arith.andi %155, %152 : i1
                  %scores_83:3 = scf.if %is_usual_82 -> (tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>) {
                    %165 = attn_gpu.tanh {eighths = 6 : i64} %qk_55 : tensor<128x64xf32, #mma> times(%114 : f32) -> tensor<128x64xf32, #mma>
                    %166 = attn_gpu.read_tile %box_53 : tensor<128x64xf16, #swizzled> live(%143 : i32) -> tensor<128x64xf16, #mma>
                    %167 = arith.extf %166 : tensor<128x64xf16, #mma> to tensor<128x64xf32, #mma>
                    %168 = arith.mulf %165, %116 fastmath<contract> : tensor<128x64xf32, #mma>
                    %169 = arith.addf %168, %167 fastmath<contract> : tensor<128x64xf32, #mma>
                    %170 = attn_gpu.pin %169 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                    %cst_90 = arith.constant -1.44269502 : f32
                    %171 = attn.broadcast %cst_90 : f32 -> tensor<128xf32, #mma1>
                    %172 = arith.mulf %max, %171 : tensor<128xf32, #mma1>
                    %cst_91 = arith.constant 1.44269502 : f32
                    %173 = attn.broadcast %cst_91 : f32 -> tensor<128x64xf32, #mma>
                    %174 = attn.broadcast %172 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                    %175 = math.fma %170, %173, %174 : tensor<128x64xf32, #mma>
                    %176 = math.exp2 %175 : tensor<128x64xf32, #mma>
                    %177 = attn_gpu.lane_sums %176 : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                    %178 = attn_gpu.to_operand %176 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                    scf.yield %170, %178, %177 : tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                  } else {
                    %165 = arith.mulf %qk_55, %115 fastmath<contract> : tensor<128x64xf32, #mma>
                    %166 = math.tanh %165 fastmath<reassoc,afn> : tensor<128x64xf32, #mma>
                    %167 = scf.if %is_box_73 -> (tensor<128x64xf32, #mma>) {
                      %169 = scf.if %148 -> (tensor<128x64xf32, #mma>) {
                        %170 = attn_gpu.read_tile %box_53 : tensor<128x64xf16, #swizzled> live(%143 : i32) -> tensor<128x64xf16, #mma>
                        %171 = arith.extf %170 : tensor<128x64xf16, #mma> to tensor<128x64xf32, #mma>
                        %172 = arith.mulf %166, %116 fastmath<contract> : tensor<128x64xf32, #mma>
                        %173 = arith.addf %172, %171 fastmath<contract> : tensor<128x64xf32, #mma>
                        %174 = attn_gpu.pin %173 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                        scf.yield %174 : tensor<128x64xf32, #mma>
                      } else {
                        %170 = attn_gpu.read_tile %box_53 : tensor<128x64xf16, #swizzled> live(%143 : i32) -> tensor<128x64xf16, #mma>
                        %171 = attn.iota -> tensor<128xi32, #mma1>
                        %172 = attn.broadcast %first_query : i32 -> tensor<128xi32, #mma1>
                        %173 = arith.addi %171, %172 : tensor<128xi32, #mma1>
                        %174 = attn.iota -> tensor<1x64xi32, #mma>
                        %175 = attn.broadcast %first_key_56 : i32 -> tensor<1x64xi32, #mma>
                        %176 = arith.addi %174, %175 : tensor<1x64xi32, #mma>
                        %177 = attn.broadcast %123 : i32 -> tensor<128xi32, #mma1>
                        %178 = arith.minsi %173, %177 : tensor<128xi32, #mma1>
                        %179 = attn.broadcast %c0_i32 : i32 -> tensor<128xi32, #mma1>
                        %180 = arith.maxsi %178, %179 : tensor<128xi32, #mma1>
                        %181 = attn.broadcast %124 : i32 -> tensor<1x64xi32, #mma>
                        %182 = arith.minsi %176, %181 : tensor<1x64xi32, #mma>
                        %183 = attn.broadcast %c0_i32 : i32 -> tensor<1x64xi32, #mma>
                        %184 = arith.maxsi %182, %183 : tensor<1x64xi32, #mma>
                        %185 = attn.gather %mask : tensor<?x?x?x?xf16> at(%119, %122, %180, %124 : i32, i32, tensor<128xi32, #mma1>, i32) -> tensor<128xf16, #mma1>
                        %186 = attn.broadcast %124 : i32 -> tensor<1x64xi32, #mma>
                        %187 = arith.cmpi slt, %184, %186 : tensor<1x64xi32, #mma>
                        %188 = attn.broadcast %187 : tensor<1x64xi1, #mma> -> tensor<128x64xi1, #mma>
                        %189 = attn.broadcast %185 : tensor<128xf16, #mma1> -> tensor<128x64xf16, #mma>
                        %190 = arith.select %188, %170, %189 : tensor<128x64xi1, #mma>, tensor<128x64xf16, #mma>
                        %191 = arith.extf %190 : tensor<128x64xf16, #mma> to tensor<128x64xf32, #mma>
                        %192 = arith.mulf %166, %116 fastmath<contract> : tensor<128x64xf32, #mma>
                        %193 = arith.addf %192, %191 fastmath<contract> : tensor<128x64xf32, #mma>
                        %194 = attn_gpu.pin %193 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                        scf.yield %194 : tensor<128x64xf32, #mma>
                      }
                      scf.yield %169 : tensor<128x64xf32, #mma>
                    } else {
                      %169 = attn.iota -> tensor<128xi32, #mma1>
                      %170 = attn.broadcast %first_query : i32 -> tensor<128xi32, #mma1>
                      %171 = arith.addi %169, %170 : tensor<128xi32, #mma1>
                      %172 = attn.iota -> tensor<1x64xi32, #mma>
                      %173 = attn.broadcast %first_key_56 : i32 -> tensor<1x64xi32, #mma>
                      %174 = arith.addi %172, %173 : tensor<1x64xi32, #mma>
                      %175 = attn.broadcast %123 : i32 -> tensor<128xi32, #mma1>
                      %176 = arith.minsi %171, %175 : tensor<128xi32, #mma1>
                      %177 = attn.broadcast %c0_i32 : i32 -> tensor<128xi32, #mma1>
                      %178 = arith.maxsi %176, %177 : tensor<128xi32, #mma1>
                      %179 = attn.broadcast %124 : i32 -> tensor<1x64xi32, #mma>
                      %180 = arith.minsi %174, %179 : tensor<1x64xi32, #mma>
                      %181 = attn.broadcast %c0_i32 : i32 -> tensor<1x64xi32, #mma>
                      %182 = arith.maxsi %180, %181 : tensor<1x64xi32, #mma>
                      %183 = attn.gather %mask : tensor<?x?x?x?xf16> at(%119, %122, %178, %182 : i32, i32, tensor<128xi32, #mma1>, tensor<1x64xi32, #mma>) -> tensor<128x64xf16, #mma>
                      %184 = arith.extf %183 : tensor<128x64xf16, #mma> to tensor<128x64xf32, #mma>
                      %185 = arith.mulf %166, %116 fastmath<contract> : tensor<128x64xf32, #mma>
                      %186 = arith.addf %185, %184 fastmath<contract> : tensor<128x64xf32, #mma>
                      %187 = attn_gpu.pin %186 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #mma>
                      scf.yield %187 : tensor<128x64xf32, #mma>
                    }
                    %scores_90 = scf.if %partial_58 -> (tensor<128x64xf32, #mma>) {
                      %169 = attn_gpu.column_mask stop(%live_keys_57 : i32) -> tensor<1x64xi1, #mma>
                      %170 = attn.broadcast %169 : tensor<1x64xi1, #mma> -> tensor<128x64xi1, #mma>
                      %171 = attn.broadcast %cst_4 : f32 -> tensor<128x64xf32, #mma>
                      %172 = arith.select %170, %167, %171 : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
                      scf.yield %172 : tensor<128x64xf32, #mma>
                    } else {
                      scf.yield %167 : tensor<128x64xf32, #mma>
                    }
                    %168:2 = scf.if %149 -> (tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>) {
                      %cst_91 = arith.constant -1.44269502 : f32
                      %169 = attn.broadcast %cst_91 : f32 -> tensor<128xf32, #mma1>
                      %170 = arith.mulf %max, %169 : tensor<128xf32, #mma1>
                      %cst_92 = arith.constant 1.44269502 : f32
                      %171 = attn.broadcast %cst_92 : f32 -> tensor<128x64xf32, #mma>
                      %172 = attn.broadcast %170 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                      %173 = math.fma %scores_90, %171, %172 : tensor<128x64xf32, #mma>
                      %174 = math.exp2 %173 : tensor<128x64xf32, #mma>
                      %175 = attn_gpu.lane_sums %174 : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                      %176 = attn_gpu.to_operand %174 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                      scf.yield %176, %175 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                    } else {
                      %cst_91 = arith.constant 2.500000e-01 : f32
                      %169 = attn.broadcast %cst_91 : f32 -> tensor<128x4xf32, #mma1>
                      %170 = attn.broadcast %150 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                      %171 = arith.mulf %170, %169 : tensor<128x4xf32, #mma1>
                      %172 = attn_gpu.to_operand %33 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                      scf.yield %172, %171 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                    }
                    scf.yield %scores_90, %168#0, %168#1 : tensor<128x64xf32, #mma>, tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>
                  }
                  attn_gpu.release %box_53 : tensor<128x64xf16, #swizzled>
                  %cst_84 = arith.constant 3.276800e+04 : f32
                  %156 = attn.broadcast %cst_84 : f32 -> tensor<128xf32, #mma1>
                  %cst_85 = arith.constant 2.500000e-01 : f32
                  %157 = attn.broadcast %cst_85 : f32 -> tensor<128x4xf32, #mma1>
                  %158 = attn.broadcast %156 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                  %159 = arith.mulf %158, %157 : tensor<128x4xf32, #mma1>
                  %160 = arith.cmpf ogt, %scores_83#2, %159 : tensor<128x4xf32, #mma1>
                  %max_moves_86 = attn_gpu.vote %160 : tensor<128x4xi1, #mma1> -> i1
                  %cst_87 = arith.constant 1.000000e+00 : f32
                  %161 = attn.broadcast %cst_87 : f32 -> tensor<128xf32, #mma1>
                  %162:4 = scf.if %max_moves_86 -> (tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>) {
                    %165 = attn.reduce {kind = "max"} %scores_83#0 : tensor<128x64xf32, #mma> -> tensor<128xf32, #mma1>
                    %new_max = arith.maxnumf %max, %165 : tensor<128xf32, #mma1>
                    %166 = arith.cmpf oeq, %new_max, %34 : tensor<128xf32, #mma1>
                    %167 = arith.select %166, %35, %new_max : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
                    %168 = arith.subf %max, %167 : tensor<128xf32, #mma1>
                    %cst_90 = arith.constant 1.44269502 : f32
                    %169 = attn.broadcast %cst_90 : f32 -> tensor<128xf32, #mma1>
                    %170 = arith.mulf %168, %169 : tensor<128xf32, #mma1>
                    %rescale = math.exp2 %170 : tensor<128xf32, #mma1>
                    %171 = math.absf %167 : tensor<128xf32, #mma1>
                    %172 = arith.cmpf ogt, %171, %110 : tensor<128xf32, #mma1>
                    %173 = attn.any %172 : tensor<128xi1, #mma1> -> i1
                    %174 = scf.if %173 -> (tensor<128x64xf32, #mma>) {
                      %183 = attn.broadcast %167 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                      %184 = arith.subf %scores_83#0, %183 : tensor<128x64xf32, #mma>
                      %185 = attn.broadcast %172 : tensor<128xi1, #mma1> -> tensor<128x64xi1, #mma>
                      %186 = arith.select %185, %184, %scores_83#0 : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
                      scf.yield %186 : tensor<128x64xf32, #mma>
                    } else {
                      scf.yield %scores_83#0 : tensor<128x64xf32, #mma>
                    }
                    %cst_91 = arith.constant -1.44269502 : f32
                    %175 = attn.broadcast %cst_91 : f32 -> tensor<128xf32, #mma1>
                    %176 = arith.mulf %167, %175 : tensor<128xf32, #mma1>
                    %177 = arith.select %172, %35, %176 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
                    %178 = attn.broadcast %cst_90 : f32 -> tensor<128x64xf32, #mma>
                    %179 = attn.broadcast %177 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                    %180 = math.fma %174, %178, %179 : tensor<128x64xf32, #mma>
                    %weights = math.exp2 %180 : tensor<128x64xf32, #mma>
                    %181 = attn_gpu.lane_sums %weights : tensor<128x64xf32, #mma> -> tensor<128x4xf32, #mma1>
                    %182 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand>
                    scf.yield %182, %181, %new_max, %rescale : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
                  } else {
                    scf.yield %scores_83#1, %scores_83#2, %max, %161 : tensor<128x64xf16, #operand>, tensor<128x4xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
                  }
                  %163 = attn.broadcast %162#3 : tensor<128xf32, #mma1> -> tensor<128x4xf32, #mma1>
                  %new_sum_88 = math.fma %sum, %163, %162#1 fastmath<reassoc> : tensor<128x4xf32, #mma1>
                  %pv_89 = attn_gpu.wgmma_wait %pv_started_52 : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                  attn_gpu.release %v_51 : tensor<64x64xf16, #swizzled1>
                  %164 = attn_gpu.move_operand %162#0 : tensor<128x64xf16, #operand> -> tensor<128x64xf16, #operand>
                  scf.yield %pv_89, %162#2, %new_sum_88, %max_moves_86, %162#3, %164 : tensor<128x64xf32, #mma>, tensor<128xf32, #mma1>, tensor<128x4xf32, #mma1>, i1, tensor<128xf32, #mma1>, tensor<128x64xf16, #operand>
                }
                attn_gpu.release %q_18 : tensor<128x64xf16, #swizzled>
                %107 = scf.if %106#3 -> (tensor<128x64xf32, #mma>) {
                  %108 = attn.broadcast %106#4 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
                  %109 = arith.mulf %106#0, %108 : tensor<128x64xf32, #mma>
                  scf.yield %109 : tensor<128x64xf32, #mma>
                } else {
                  scf.yield %106#0 : tensor<128x64xf32, #mma>
                }
                %v_47 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                %pv_started = attn_gpu.wgmma ins(%106#5, %v_47 : tensor<128x64xf16, #operand>, tensor<64x64xf16, #swizzled1>) plus(%107 : tensor<128x64xf32, #mma>) -> !attn_gpu.handle
                %pv = attn_gpu.wgmma_wait %pv_started : !attn_gpu.handle -> tensor<128x64xf32, #mma>
                attn_gpu.release %v_47 : tensor<64x64xf16, #swizzled1>
                scf.yield %pv, %106#2 : tensor<128x64xf32, #mma>, tensor<128x4xf32, #mma1>
              } else {
                attn_gpu.release %q_18 : tensor<128x64xf16, #swizzled>
                scf.yield %33, %40 : tensor<128x64xf32, #mma>, tensor<128x4xf32, #mma1>
              }
              %43 = attn.reduce {kind = "add"} %42#1 : tensor<128x4xf32, #mma1> -> tensor<128xf32, #mma1>
              %44 = arith.cmpf oeq, %43, %35 : tensor<128xf32, #mma1>
              %cst_19 = arith.constant 1.000000e+00 : f32
              %45 = attn.broadcast %cst_19 : f32 -> tensor<128xf32, #mma1>
              %46 = arith.divf %45, %43 fastmath<afn> : tensor<128xf32, #mma1>
              %47 = arith.select %44, %35, %46 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
              %48 = attn.broadcast %47 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
              %out_20 = arith.mulf %42#0, %48 : tensor<128x64xf32, #mma>
              %49 = arith.truncf %out_20 : tensor<128x64xf32, #mma> to tensor<128x64xf16, #mma>
              attn_gpu.tma_store %49 : tensor<128x64xf16, #mma> map(%store_map : !attn_gpu.handle) at(%arg10, %arg9, %first_query, %c0_i32 : i32, i32, i32, i32) live(%arg7 : i32) through(%store_buffer : !attn_gpu.handle)
            } else {
              %c1_i32 = arith.constant 1 : i32
              %c0_i32 = arith.constant 0 : i32
              %c63_i32 = arith.constant 63 : i32
              %33 = arith.addi %21, %c63_i32 : i32
              %c64_i32_16 = arith.constant 64 : i32
              %34 = arith.divui %33, %c64_i32_16 : i32
              %35 = arith.cmpi slt, %c0_i32, %34 : i32
              %q_17 = attn_gpu.wait %q_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
              scf.if %35 {
                %k_18 = attn_gpu.wait %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                attn_gpu.release %k_18 : tensor<64x64xf16, #swizzled1>
                %box = attn_gpu.wait %box_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                attn_gpu.release %box : tensor<128x64xf16, #swizzled>
                %36 = arith.addi %c0_i32, %c1_i32 : i32
                scf.for %arg11 = %36 to %34 step %c1_i32  : i32 {
                  %k_20 = attn_gpu.wait %k_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.ping_pong {action = "wait"}
                  %v_21 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                  attn_gpu.ping_pong {action = "pass"}
                  %box_22 = attn_gpu.wait %box_pipeline : !attn_gpu.handle -> tensor<128x64xf16, #swizzled>
                  attn_gpu.release %k_20 : tensor<64x64xf16, #swizzled1>
                  attn_gpu.release %box_22 : tensor<128x64xf16, #swizzled>
                  attn_gpu.release %v_21 : tensor<64x64xf16, #swizzled1>
                }
                attn_gpu.release %q_17 : tensor<128x64xf16, #swizzled>
                %v_19 = attn_gpu.wait %v_pipeline : !attn_gpu.handle -> tensor<64x64xf16, #swizzled1>
                attn_gpu.release %v_19 : tensor<64x64xf16, #swizzled1>
              } else {
                attn_gpu.release %q_17 : tensor<128x64xf16, #swizzled>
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
    return %out : tensor<?x?x?x64xf16>
  }
}
