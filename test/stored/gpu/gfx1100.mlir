#padded = #attn_gpu.padded<rows = 64, columns = 32>
#operand = #attn_gpu.operand<warps = 4, lanes_per_row = 2, run = 8, lane_stride = 16, rows = 128, warp_rows = 32, columns = 32, k_run = 8>
#mma = #attn_gpu.mma<warps = 4, lanes_per_row = 2, run = 8, lane_stride = 16, rows = 128, warp_rows = 32>
#mma1 = #attn_gpu.mma<warps = 4, lanes_per_row = 2, lane_stride = 16, rows = 128, warp_rows = 32>
#fetched = #attn_gpu.fetched<elements = 16>
#blocked = #attn_gpu.blocked<warps = 4, lanes_per_row = 4>
#operand1 = #attn_gpu.operand<warps = 4, lanes_per_row = 2, run = 8, lane_stride = 16, rows = 128, warp_rows = 32, columns = 64, k_run = 8>
module {
  func.func @main(%q: tensor<?x?x?x32xf16>, %k: tensor<?x?x?x32xf16>, %v: tensor<?x?x?x32xf16>) -> tensor<?x?x?x32xf16> {
    %c1 = arith.constant 1 : index
    %dim = tensor.dim %k, %c1 : tensor<?x?x?x32xf16>
    %0 = arith.index_cast %dim : index to i32
    %cst = arith.constant 0.176776692 : f32
    %c0 = arith.constant 0 : index
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x32xf16>
    %1 = arith.index_cast %dim_0 : index to i32
    %c2 = arith.constant 2 : index
    %dim_1 = tensor.dim %q, %c2 : tensor<?x?x?x32xf16>
    %2 = arith.index_cast %dim_1 : index to i32
    %3 = arith.index_cast %1 : i32 to index
    %4 = arith.index_cast %2 : i32 to index
    %dim_2 = tensor.dim %q, %c1 : tensor<?x?x?x32xf16>
    %5 = arith.index_cast %dim_2 : index to i32
    %6 = arith.index_cast %5 : i32 to index
    %cst_3 = arith.constant 0.000000e+00 : f32
    %cst_4 = arith.constant 0xFF800000 : f32
    %dim_5 = tensor.dim %k, %c0 : tensor<?x?x?x32xf16>
    %7 = arith.index_cast %dim_5 : index to i32
    %8 = arith.cmpi eq, %7, %1 : i32
    cf.assert %8, "axis 0 of key must be as long as axis 0 of query"
    %dim_6 = tensor.dim %v, %c0 : tensor<?x?x?x32xf16>
    %9 = arith.index_cast %dim_6 : index to i32
    %10 = arith.cmpi eq, %9, %1 : i32
    cf.assert %10, "axis 0 of value must be as long as axis 0 of query"
    %11 = arith.cmpi eq, %0, %5 : i32
    cf.assert %11, "axis 1 of key must be as long as axis 1 of query"
    %dim_7 = tensor.dim %v, %c1 : tensor<?x?x?x32xf16>
    %12 = arith.index_cast %dim_7 : index to i32
    %13 = arith.cmpi eq, %12, %5 : i32
    cf.assert %13, "axis 1 of value must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c2 : tensor<?x?x?x32xf16>
    %14 = arith.index_cast %dim_8 : index to i32
    %dim_9 = tensor.dim %k, %c2 : tensor<?x?x?x32xf16>
    %15 = arith.index_cast %dim_9 : index to i32
    %16 = arith.cmpi eq, %14, %15 : i32
    cf.assert %16, "axis 2 of value must be as long as axis 2 of key"
    %c127_i32 = arith.constant 127 : i32
    %17 = arith.addi %2, %c127_i32 : i32
    %c128_i32 = arith.constant 128 : i32
    %18 = arith.divui %17, %c128_i32 : i32
    %19 = arith.muli %1, %5 : i32
    %20 = arith.muli %19, %18 : i32
    %21 = tensor.empty(%3, %6, %4) : tensor<?x?x?x32xf16>
    %out = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 3072 : i64, stages = 1 : i64, warps = 4 : i64, workers = 192 : i64}, direct, stage = "allocated", target = "gfx1100", warps = 4 : i64} count(%20 : i32) outs(%21 : tensor<?x?x?x32xf16>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x32xf16>):
      %k_buffer = attn_gpu.buffer {offset = 0 : i64, stages = 1 : i64, tiles = [tensor<64x32xf16, #padded>]} -> !attn_gpu.handle
      %v_buffer = attn_gpu.buffer {offset = 5120 : i64, stages = 1 : i64, tiles = [tensor<64x32xf16, #padded>]} -> !attn_gpu.handle
      %c1_i32 = arith.constant 1 : i32
      %22 = arith.maxsi %18, %c1_i32 : i32
      %23 = arith.divui %item, %22 : i32
      %24 = arith.muli %23, %22 : i32
      %25 = arith.subi %item, %24 : i32
      %26 = arith.subi %22, %c1_i32 : i32
      %27 = arith.subi %26, %25 : i32
      %28 = arith.divui %23, %5 : i32
      %29 = arith.muli %28, %5 : i32
      %30 = arith.subi %23, %29 : i32
      %first_query = arith.muli %27, %c128_i32 : i32
      %31 = arith.subi %2, %first_query : i32
      %32 = arith.minsi %31, %c128_i32 : i32
      %c0_i32 = arith.constant 0 : i32
      %33 = arith.maxsi %32, %c0_i32 : i32
      %q_10 = attn_gpu.load_operand {aligned, columns = array<i64: 3>, rows = array<i64: 2>} %q : tensor<?x?x?x32xf16> at(%28, %30, %first_query, %c0_i32 : i32, i32, i32, i32) live(%33 : i32) -> tensor<128x32xf16, #operand>
      %34 = attn.broadcast %cst_3 : f32 -> tensor<128x32xf32, #mma>
      %35 = attn.broadcast %cst_4 : f32 -> tensor<128xf32, #mma1>
      %36 = attn.broadcast %cst_3 : f32 -> tensor<128xf32, #mma1>
      %c63_i32 = arith.constant 63 : i32
      %37 = arith.addi %15, %c63_i32 : i32
      %c64_i32 = arith.constant 64 : i32
      %38 = arith.divui %37, %c64_i32 : i32
      %cst_11 = arith.constant 5.000000e-01 : f32
      %39 = attn.broadcast %cst_11 : f32 -> tensor<128x2xf32, #mma1>
      %40 = attn.broadcast %36 : tensor<128xf32, #mma1> -> tensor<128x2xf32, #mma1>
      %41 = arith.mulf %40, %39 : tensor<128x2xf32, #mma1>
      %42 = arith.cmpi slt, %c0_i32, %38 : i32
      %43 = scf.if %42 -> (tensor<64x32xf16, #fetched>) {
        %first_key = arith.muli %c0_i32, %c64_i32 : i32
        %52 = arith.subi %15, %first_key : i32
        %live_keys = arith.minsi %52, %c64_i32 : i32
        %53 = attn_gpu.fetch {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked, tile = tensor<64x32xf16, #padded>} %k : tensor<?x?x?x32xf16> at(%28, %30, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<64x32xf16, #fetched>
        scf.yield %53 : tensor<64x32xf16, #fetched>
      } else {
        %52 = attn_gpu.nothing_fetched -> tensor<64x32xf16, #fetched>
        scf.yield %52 : tensor<64x32xf16, #fetched>
      }
      %c0_i32_12 = arith.constant 0 : i32
      %44:5 = scf.for %arg5 = %c0_i32 to %38 step %c1_i32 iter_args(%acc = %34, %max = %35, %sum = %41, %turn = %c0_i32_12, %arg10 = %43) -> (tensor<128x32xf32, #mma>, tensor<128xf32, #mma1>, tensor<128x2xf32, #mma1>, i32, tensor<64x32xf16, #fetched>)  : i32 {
        %k_15 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%turn : i32) -> tensor<64x32xf16, #padded>
        %v_16 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%turn : i32) -> tensor<64x32xf16, #padded>
        %first_key = arith.muli %arg5, %c64_i32 : i32
        %52 = arith.subi %15, %first_key : i32
        %live_keys = arith.minsi %52, %c64_i32 : i32
        %partial = arith.cmpi slt, %live_keys, %c64_i32 : i32
        attn_gpu.deposit {threads = #blocked} %arg10 : tensor<64x32xf16, #fetched> into(%k_15 : tensor<64x32xf16, #padded>)
        attn_gpu.barrier
        %first_key_17 = arith.muli %arg5, %c64_i32 : i32
        %53 = arith.subi %15, %first_key_17 : i32
        %live_keys_18 = arith.minsi %53, %c64_i32 : i32
        %54 = attn_gpu.fetch {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked, tile = tensor<64x32xf16, #padded>} %v : tensor<?x?x?x32xf16> at(%28, %30, %first_key_17, %c0_i32 : i32, i32, i32, i32) live(%live_keys_18 : i32) -> tensor<64x32xf16, #fetched>
        attn_gpu.scheduling_barrier
        %qk = attn_gpu.mma {instruction = "WMMAR3_F32_16x16x16_F16", k_run = 8 : i64, transpose_rhs} ins(%q_10, %k_15 : tensor<128x32xf16, #operand>, tensor<64x32xf16, #padded>) -> tensor<128x64xf32, #mma>
        %55 = attn.broadcast %cst : f32 -> tensor<128x64xf32, #mma>
        %scores = scf.if %partial -> (tensor<128x64xf32, #mma>) {
          %80 = attn_gpu.column_mask stop(%live_keys : i32) -> tensor<1x64xi1, #mma>
          %81 = attn.broadcast %80 : tensor<1x64xi1, #mma> -> tensor<128x64xi1, #mma>
          %82 = attn.broadcast %cst_4 : f32 -> tensor<128x64xf32, #mma>
          %83 = arith.select %81, %qk, %82 : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
          scf.yield %83 : tensor<128x64xf32, #mma>
        } else {
          scf.yield %qk : tensor<128x64xf32, #mma>
        }
        %56 = math.absf %max : tensor<128xf32, #mma1>
        %cst_19 = arith.constant 4.096000e+03 : f32
        %57 = attn.broadcast %cst_19 : f32 -> tensor<128xf32, #mma1>
        %58 = arith.cmpf ogt, %56, %57 : tensor<128xf32, #mma1>
        %59 = attn.any %58 : tensor<128xi1, #mma1> -> i1
        %true = arith.constant true
        %60 = arith.xori %59, %true : i1
        %61 = attn.broadcast %cst_3 : f32 -> tensor<128x64xf32, #mma>
        %cst_20 = arith.constant 0x7F800000 : f32
        %62 = attn.broadcast %cst_20 : f32 -> tensor<128xf32, #mma1>
        %63:2 = scf.if %60 -> (tensor<128x64xf16, #operand1>, tensor<128x2xf32, #mma1>) {
          %cst_28 = arith.constant -1.44269502 : f32
          %80 = attn.broadcast %cst_28 : f32 -> tensor<128xf32, #mma1>
          %81 = arith.mulf %max, %80 : tensor<128xf32, #mma1>
          %cst_29 = arith.constant 1.44269502 : f32
          %82 = arith.mulf %cst, %cst_29 : f32
          %83 = attn.broadcast %82 : f32 -> tensor<128x64xf32, #mma>
          %84 = attn.broadcast %81 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
          %85 = math.fma %scores, %83, %84 : tensor<128x64xf32, #mma>
          %86 = math.exp2 %85 : tensor<128x64xf32, #mma>
          %87 = attn_gpu.lane_sums %86 : tensor<128x64xf32, #mma> -> tensor<128x2xf32, #mma1>
          %88 = attn_gpu.to_operand %86 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand1>
          scf.yield %88, %87 : tensor<128x64xf16, #operand1>, tensor<128x2xf32, #mma1>
        } else {
          %cst_28 = arith.constant 5.000000e-01 : f32
          %80 = attn.broadcast %cst_28 : f32 -> tensor<128x2xf32, #mma1>
          %81 = attn.broadcast %62 : tensor<128xf32, #mma1> -> tensor<128x2xf32, #mma1>
          %82 = arith.mulf %81, %80 : tensor<128x2xf32, #mma1>
          %83 = attn_gpu.to_operand %61 : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand1>
          scf.yield %83, %82 : tensor<128x64xf16, #operand1>, tensor<128x2xf32, #mma1>
        }
        %cst_21 = arith.constant 3.276800e+04 : f32
        %64 = attn.broadcast %cst_21 : f32 -> tensor<128xf32, #mma1>
        %cst_22 = arith.constant 5.000000e-01 : f32
        %65 = attn.broadcast %cst_22 : f32 -> tensor<128x2xf32, #mma1>
        %66 = attn.broadcast %64 : tensor<128xf32, #mma1> -> tensor<128x2xf32, #mma1>
        %67 = arith.mulf %66, %65 : tensor<128x2xf32, #mma1>
        %68 = arith.cmpf ogt, %63#1, %67 : tensor<128x2xf32, #mma1>
        %max_moves = attn_gpu.vote %68 : tensor<128x2xi1, #mma1> -> i1
        %cst_23 = arith.constant 1.000000e+00 : f32
        %69 = attn.broadcast %cst_23 : f32 -> tensor<128xf32, #mma1>
        %70:4 = scf.if %max_moves -> (tensor<128x64xf16, #operand1>, tensor<128x2xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>) {
          %80 = attn.reduce {kind = "max"} %scores : tensor<128x64xf32, #mma> -> tensor<128xf32, #mma1>
          %81 = attn.broadcast %cst : f32 -> tensor<128xf32, #mma1>
          %82 = arith.mulf %80, %81 : tensor<128xf32, #mma1>
          %new_max = arith.maxnumf %max, %82 : tensor<128xf32, #mma1>
          %83 = arith.cmpf oeq, %new_max, %35 : tensor<128xf32, #mma1>
          %84 = arith.select %83, %36, %new_max : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
          %85 = arith.subf %max, %84 : tensor<128xf32, #mma1>
          %cst_28 = arith.constant 1.44269502 : f32
          %86 = attn.broadcast %cst_28 : f32 -> tensor<128xf32, #mma1>
          %87 = arith.mulf %85, %86 : tensor<128xf32, #mma1>
          %rescale = math.exp2 %87 : tensor<128xf32, #mma1>
          %88 = math.absf %84 : tensor<128xf32, #mma1>
          %89 = arith.cmpf ogt, %88, %57 : tensor<128xf32, #mma1>
          %90 = attn.any %89 : tensor<128xi1, #mma1> -> i1
          %91 = scf.if %90 -> (tensor<128x64xf32, #mma>) {
            %101 = arith.mulf %scores, %55 : tensor<128x64xf32, #mma>
            %102 = attn.broadcast %84 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
            %103 = arith.subf %101, %102 : tensor<128x64xf32, #mma>
            %104 = arith.divf %cst_23, %cst fastmath<afn> : f32
            %105 = attn.broadcast %104 : f32 -> tensor<128x64xf32, #mma>
            %106 = arith.mulf %103, %105 : tensor<128x64xf32, #mma>
            %107 = attn.broadcast %89 : tensor<128xi1, #mma1> -> tensor<128x64xi1, #mma>
            %108 = arith.select %107, %106, %scores : tensor<128x64xi1, #mma>, tensor<128x64xf32, #mma>
            scf.yield %108 : tensor<128x64xf32, #mma>
          } else {
            scf.yield %scores : tensor<128x64xf32, #mma>
          }
          %cst_29 = arith.constant -1.44269502 : f32
          %92 = attn.broadcast %cst_29 : f32 -> tensor<128xf32, #mma1>
          %93 = arith.mulf %84, %92 : tensor<128xf32, #mma1>
          %94 = arith.select %89, %36, %93 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
          %95 = arith.mulf %cst, %cst_28 : f32
          %96 = attn.broadcast %95 : f32 -> tensor<128x64xf32, #mma>
          %97 = attn.broadcast %94 : tensor<128xf32, #mma1> -> tensor<128x64xf32, #mma>
          %98 = math.fma %91, %96, %97 : tensor<128x64xf32, #mma>
          %weights = math.exp2 %98 : tensor<128x64xf32, #mma>
          %99 = attn_gpu.lane_sums %weights : tensor<128x64xf32, #mma> -> tensor<128x2xf32, #mma1>
          %100 = attn_gpu.to_operand %weights : tensor<128x64xf32, #mma> -> tensor<128x64xf16, #operand1>
          scf.yield %100, %99, %new_max, %rescale : tensor<128x64xf16, #operand1>, tensor<128x2xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
        } else {
          scf.yield %63#0, %63#1, %max, %69 : tensor<128x64xf16, #operand1>, tensor<128x2xf32, #mma1>, tensor<128xf32, #mma1>, tensor<128xf32, #mma1>
        }
        %71 = scf.if %max_moves -> (tensor<128x32xf32, #mma>) {
          %80 = attn.broadcast %70#3 : tensor<128xf32, #mma1> -> tensor<128x32xf32, #mma>
          %81 = arith.mulf %acc, %80 : tensor<128x32xf32, #mma>
          scf.yield %81 : tensor<128x32xf32, #mma>
        } else {
          scf.yield %acc : tensor<128x32xf32, #mma>
        }
        %72 = attn.broadcast %70#3 : tensor<128xf32, #mma1> -> tensor<128x2xf32, #mma1>
        %new_sum = math.fma %sum, %72, %70#1 fastmath<reassoc> : tensor<128x2xf32, #mma1>
        attn_gpu.deposit {threads = #blocked} %54 : tensor<64x32xf16, #fetched> into(%v_16 : tensor<64x32xf16, #padded>)
        attn_gpu.barrier
        %73 = arith.addi %arg5, %c1_i32 : i32
        %74 = arith.cmpi slt, %73, %38 : i32
        %75 = arith.select %74, %73, %arg5 : i32
        %first_key_24 = arith.muli %75, %c64_i32 : i32
        %76 = arith.subi %15, %first_key_24 : i32
        %live_keys_25 = arith.minsi %76, %c64_i32 : i32
        %c0_i32_26 = arith.constant 0 : i32
        %77 = arith.select %74, %live_keys_25, %c0_i32_26 : i32
        %78 = attn_gpu.fetch {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked, tile = tensor<64x32xf16, #padded>} %k : tensor<?x?x?x32xf16> at(%28, %30, %first_key_24, %c0_i32 : i32, i32, i32, i32) live(%77 : i32) -> tensor<64x32xf16, #fetched>
        attn_gpu.scheduling_barrier
        %pv = attn_gpu.mma {instruction = "WMMAR3_F32_16x16x16_F16", k_run = 8 : i64} ins(%70#0, %v_16 : tensor<128x64xf16, #operand1>, tensor<64x32xf16, #padded>) plus(%71 : tensor<128x32xf32, #mma>) -> tensor<128x32xf32, #mma>
        %c1_i32_27 = arith.constant 1 : i32
        %79 = arith.addi %turn, %c1_i32_27 : i32
        scf.yield %pv, %70#2, %new_sum, %79, %78 : tensor<128x32xf32, #mma>, tensor<128xf32, #mma1>, tensor<128x2xf32, #mma1>, i32, tensor<64x32xf16, #fetched>
      }
      %45 = attn.reduce {kind = "add"} %44#2 : tensor<128x2xf32, #mma1> -> tensor<128xf32, #mma1>
      %46 = arith.cmpf oeq, %45, %36 : tensor<128xf32, #mma1>
      %cst_13 = arith.constant 1.000000e+00 : f32
      %47 = attn.broadcast %cst_13 : f32 -> tensor<128xf32, #mma1>
      %48 = arith.divf %47, %45 fastmath<afn> : tensor<128xf32, #mma1>
      %49 = arith.select %46, %36, %48 : tensor<128xi1, #mma1>, tensor<128xf32, #mma1>
      %50 = attn.broadcast %49 : tensor<128xf32, #mma1> -> tensor<128x32xf32, #mma>
      %out_14 = arith.mulf %44#0, %50 : tensor<128x32xf32, #mma>
      %51 = arith.truncf %out_14 : tensor<128x32xf32, #mma> to tensor<128x32xf16, #mma>
      attn.store {attn_gpu.vector = 8 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %51 : tensor<128x32xf16, #mma> into(%arg4 : tensor<?x?x?x32xf16>) at(%28, %30, %first_query, %c0_i32 : i32, i32, i32, i32) live(%33 : i32)
      attn.yield
    } -> tensor<?x?x?x32xf16>
    return %out : tensor<?x?x?x32xf16>
  }
}
