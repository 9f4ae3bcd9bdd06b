#padded = #attn_gpu.padded<rows = 32, columns = 64>
#operand = #attn_gpu.operand<warps = 2, lanes_per_row = 2, run = 4, lane_stride = 32, warp_size = 64, rows = 64, warp_rows = 32, columns = 64, k_run = 8>
#mma = #attn_gpu.mma<warps = 2, lanes_per_row = 2, lane_stride = 32, warp_size = 64, rows = 64, warp_rows = 32>
#mma1 = #attn_gpu.mma<warps = 2, lanes_per_row = 4, run = 4, lane_stride = 16, warp_size = 64, rows = 64, warp_rows = 32>
#blocked = #attn_gpu.blocked<warps = 2, lanes_per_row = 8, warp_size = 64>
#fetched = #attn_gpu.fetched<elements = 16>
#mma2 = #attn_gpu.mma<warps = 2, lanes_per_row = 2, run = 4, lane_stride = 32, warp_size = 64, rows = 64, warp_rows = 32>
#operand1 = #attn_gpu.operand<warps = 2, lanes_per_row = 4, run = 4, lane_stride = 16, warp_size = 64, rows = 64, warp_rows = 32, columns = 32, k_run = 4>
#mma3 = #attn_gpu.mma<warps = 2, lanes_per_row = 4, lane_stride = 16, warp_size = 64, rows = 64, warp_rows = 32>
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
    %c65536_i32 = arith.constant 65536 : i32
    %22 = arith.divui %c65536_i32, %21 : i32
    %23 = arith.maxsi %18, %c1_i32 : i32
    %24 = arith.subi %23, %c1_i32 : i32
    %c1824_i32 = arith.constant 1824 : i32
    %25 = arith.addi %24, %c1824_i32 : i32
    %26 = arith.divui %25, %23 : i32
    %27 = arith.maxsi %22, %26 : i32
    %c7_i32 = arith.constant 7 : i32
    %28 = arith.addi %27, %c7_i32 : i32
    %c8_i32 = arith.constant 8 : i32
    %29 = arith.divui %28, %c8_i32 : i32
    %30 = arith.muli %29, %c8_i32 : i32
    %31 = arith.minsi %30, %19 : i32
    %32 = arith.maxsi %31, %c1_i32 : i32
    %33 = tensor.empty(%3, %6, %4) : tensor<?x?x?x64xf16>
    %out = attn_gpu.kernel {coarse_math, decomposition_config = {cache_kib = 16384 : i64, stages = 1 : i64, warps = 2 : i64, workers = 608 : i64}, direct, stage = "allocated", target = "gfx942", warps = 2 : i64} count(%20 : i32) outs(%33 : tensor<?x?x?x64xf16>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x64xf16>):
      %k_buffer = attn_gpu.buffer {offset = 0 : i64, stages = 1 : i64, tiles = [tensor<32x64xf16, #padded>]} -> !attn_gpu.handle
      %v_buffer = attn_gpu.buffer {offset = 4608 : i64, stages = 1 : i64, tiles = [tensor<32x64xf16, #padded>]} -> !attn_gpu.handle
      %34 = arith.subi %32, %c1_i32 : i32
      %35 = arith.addi %19, %34 : i32
      %36 = arith.divui %35, %32 : i32
      %37 = arith.muli %36, %32 : i32
      %38 = arith.subi %37, %19 : i32
      %39 = arith.muli %38, %23 : i32
      %40 = arith.addi %item, %39 : i32
      %41 = arith.muli %23, %32 : i32
      %42 = arith.divui %40, %41 : i32
      %43 = arith.muli %42, %32 : i32
      %44 = arith.subi %32, %38 : i32
      %45 = arith.addi %43, %44 : i32
      %46 = arith.subi %45, %32 : i32
      %c0_i32 = arith.constant 0 : i32
      %47 = arith.maxsi %46, %c0_i32 : i32
      %48 = arith.muli %47, %23 : i32
      %49 = arith.subi %item, %48 : i32
      %50 = arith.subi %45, %47 : i32
      %51 = arith.divui %49, %50 : i32
      %52 = arith.muli %51, %50 : i32
      %53 = arith.subi %49, %52 : i32
      %54 = arith.addi %47, %53 : i32
      %55 = arith.subi %24, %51 : i32
      %56 = arith.divui %54, %5 : i32
      %57 = arith.muli %56, %5 : i32
      %58 = arith.subi %54, %57 : i32
      %first_query = arith.muli %55, %c64_i32 : i32
      %59 = arith.subi %2, %first_query : i32
      %60 = arith.minsi %59, %c64_i32 : i32
      %61 = arith.maxsi %60, %c0_i32 : i32
      %q_10 = attn_gpu.load_operand {aligned, columns = array<i64: 3>, rows = array<i64: 2>} %q : tensor<?x?x?x64xf16> at(%56, %58, %first_query, %c0_i32 : i32, i32, i32, i32) live(%61 : i32) -> tensor<64x64xf16, #operand>
      %62 = attn.broadcast %cst_4 : f32 -> tensor<64xf32, #mma>
      %63 = attn.broadcast %cst_3 : f32 -> tensor<64xf32, #mma>
      %64 = arith.subi %15, %2 : i32
      %65 = arith.addi %first_query, %64 : i32
      %66 = arith.addi %65, %61 : i32
      %67 = arith.subi %66, %c1_i32 : i32
      %68 = arith.addi %67, %c1_i32 : i32
      %69 = arith.minsi %68, %15 : i32
      %70 = arith.maxsi %69, %c0_i32 : i32
      %c31_i32 = arith.constant 31 : i32
      %71 = arith.addi %70, %c31_i32 : i32
      %c32_i32 = arith.constant 32 : i32
      %72 = arith.divui %71, %c32_i32 : i32
      %73 = attn.broadcast %cst_3 : f32 -> tensor<64x64xf32, #mma1>
      %cst_11 = arith.constant 5.000000e-01 : f32
      %74 = attn.broadcast %cst_11 : f32 -> tensor<64x2xf32, #mma>
      %75 = attn.broadcast %63 : tensor<64xf32, #mma> -> tensor<64x2xf32, #mma>
      %76 = arith.mulf %75, %74 : tensor<64x2xf32, #mma>
      %77 = arith.cmpi slt, %c0_i32, %72 : i32
      %78:2 = scf.if %77 -> (tensor<64x64xf32, #mma1>, tensor<64x2xf32, #mma>) {
        %first_key = arith.muli %c0_i32, %c32_i32 : i32
        %87 = arith.subi %70, %first_key : i32
        %live_keys = arith.minsi %87, %c32_i32 : i32
        %88 = attn_gpu.fetch {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked, tile = tensor<32x64xf16, #padded>} %k : tensor<?x?x?x64xf16> at(%56, %58, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<32x64xf16, #fetched>
        %c0_i32_14 = arith.constant 0 : i32
        %k_15 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%c0_i32_14 : i32) -> tensor<32x64xf16, #padded>
        attn_gpu.deposit {threads = #blocked} %88 : tensor<32x64xf16, #fetched> into(%k_15 : tensor<32x64xf16, #padded>)
        attn_gpu.barrier
        %first_key_16 = arith.muli %c0_i32, %c32_i32 : i32
        %89 = arith.subi %70, %first_key_16 : i32
        %live_keys_17 = arith.minsi %89, %c32_i32 : i32
        %90 = arith.cmpi slt, %live_keys_17, %c32_i32 : i32
        %c-31_i32 = arith.constant -31 : i32
        %91 = arith.addi %65, %c-31_i32 : i32
        %92 = arith.cmpi sgt, %first_key_16, %91 : i32
        %partial = arith.ori %90, %92 : i1
        %first_key_18 = arith.muli %c0_i32, %c32_i32 : i32
        %93 = arith.subi %70, %first_key_18 : i32
        %live_keys_19 = arith.minsi %93, %c32_i32 : i32
        %94 = attn_gpu.fetch {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked, tile = tensor<32x64xf16, #padded>} %v : tensor<?x?x?x64xf16> at(%56, %58, %first_key_18, %c0_i32 : i32, i32, i32, i32) live(%live_keys_19 : i32) -> tensor<32x64xf16, #fetched>
        %95 = arith.addi %c0_i32, %c1_i32 : i32
        %96 = arith.cmpi slt, %95, %72 : i32
        %97 = arith.select %96, %95, %c0_i32 : i32
        %first_key_20 = arith.muli %97, %c32_i32 : i32
        %98 = arith.subi %70, %first_key_20 : i32
        %live_keys_21 = arith.minsi %98, %c32_i32 : i32
        %c0_i32_22 = arith.constant 0 : i32
        %99 = arith.select %96, %live_keys_21, %c0_i32_22 : i32
        %100 = attn_gpu.fetch {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked, tile = tensor<32x64xf16, #padded>} %k : tensor<?x?x?x64xf16> at(%56, %58, %first_key_20, %c0_i32 : i32, i32, i32, i32) live(%99 : i32) -> tensor<32x64xf16, #fetched>
        %qk = attn_gpu.mma {attn_gpu.interleave = 16 : i64, instruction = "MFMA_F32_32x32x8_F16", k_run = 8 : i64, transpose_rhs} ins(%q_10, %k_15 : tensor<64x64xf16, #operand>, tensor<32x64xf16, #padded>) -> tensor<64x32xf32, #mma2>
        attn_gpu.barrier
        %101 = attn.broadcast %cst : f32 -> tensor<64x32xf32, #mma2>
        %scores = scf.if %partial -> (tensor<64x32xf32, #mma2>) {
          %121 = attn.iota -> tensor<64xi32, #mma>
          %122 = arith.subi %65, %first_key_16 : i32
          %123 = attn.broadcast %122 : i32 -> tensor<64xi32, #mma>
          %124 = arith.addi %121, %123 : tensor<64xi32, #mma>
          %125 = attn.broadcast %c1_i32 : i32 -> tensor<64xi32, #mma>
          %126 = arith.addi %124, %125 : tensor<64xi32, #mma>
          %127 = attn.broadcast %live_keys_17 : i32 -> tensor<64xi32, #mma>
          %128 = arith.minsi %127, %126 : tensor<64xi32, #mma>
          %129 = attn_gpu.column_mask stop(%128 : tensor<64xi32, #mma>) -> tensor<64x32xi1, #mma2>
          %130 = attn.broadcast %cst_4 : f32 -> tensor<64x32xf32, #mma2>
          %131 = arith.select %129, %qk, %130 : tensor<64x32xi1, #mma2>, tensor<64x32xf32, #mma2>
          scf.yield %131 : tensor<64x32xf32, #mma2>
        } else {
          scf.yield %qk : tensor<64x32xf32, #mma2>
        }
        %102 = math.absf %62 : tensor<64xf32, #mma>
        %cst_23 = arith.constant 4.096000e+03 : f32
        %103 = attn.broadcast %cst_23 : f32 -> tensor<64xf32, #mma>
        %104 = arith.cmpf ogt, %102, %103 : tensor<64xf32, #mma>
        %105 = attn.any %104 : tensor<64xi1, #mma> -> i1
        %true = arith.constant true
        %106 = arith.xori %105, %true : i1
        %107 = attn.broadcast %cst_3 : f32 -> tensor<64x32xf32, #mma2>
        %cst_24 = arith.constant 0x7F800000 : f32
        %108 = attn.broadcast %cst_24 : f32 -> tensor<64xf32, #mma>
        %109:2 = scf.if %106 -> (tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>) {
          %cst_30 = arith.constant -1.44269502 : f32
          %121 = attn.broadcast %cst_30 : f32 -> tensor<64xf32, #mma>
          %122 = arith.mulf %62, %121 : tensor<64xf32, #mma>
          %cst_31 = arith.constant 1.44269502 : f32
          %123 = arith.mulf %cst, %cst_31 : f32
          %124 = attn.broadcast %123 : f32 -> tensor<64x32xf32, #mma2>
          %125 = attn.broadcast %122 : tensor<64xf32, #mma> -> tensor<64x32xf32, #mma2>
          %126 = math.fma %scores, %124, %125 : tensor<64x32xf32, #mma2>
          %127 = math.exp2 %126 : tensor<64x32xf32, #mma2>
          %128 = attn_gpu.lane_sums %127 : tensor<64x32xf32, #mma2> -> tensor<64x2xf32, #mma>
          %129 = attn_gpu.convert_layout %127 : tensor<64x32xf32, #mma2> -> tensor<64x32xf32, #mma1>
          %130 = attn_gpu.to_operand %129 : tensor<64x32xf32, #mma1> -> tensor<64x32xf16, #operand1>
          scf.yield %130, %128 : tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>
        } else {
          %cst_30 = arith.constant 5.000000e-01 : f32
          %121 = attn.broadcast %cst_30 : f32 -> tensor<64x2xf32, #mma>
          %122 = attn.broadcast %108 : tensor<64xf32, #mma> -> tensor<64x2xf32, #mma>
          %123 = arith.mulf %122, %121 : tensor<64x2xf32, #mma>
          %124 = attn_gpu.convert_layout %107 : tensor<64x32xf32, #mma2> -> tensor<64x32xf32, #mma1>
          %125 = attn_gpu.to_operand %124 : tensor<64x32xf32, #mma1> -> tensor<64x32xf16, #operand1>
          scf.yield %125, %123 : tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>
        }
        %cst_25 = arith.constant 3.276800e+04 : f32
        %110 = attn.broadcast %cst_25 : f32 -> tensor<64xf32, #mma>
        %cst_26 = arith.constant 5.000000e-01 : f32
        %111 = attn.broadcast %cst_26 : f32 -> tensor<64x2xf32, #mma>
        %112 = attn.broadcast %110 : tensor<64xf32, #mma> -> tensor<64x2xf32, #mma>
        %113 = arith.mulf %112, %111 : tensor<64x2xf32, #mma>
        %114 = arith.cmpf ogt, %109#1, %113 : tensor<64x2xf32, #mma>
        %max_moves = attn_gpu.vote %114 : tensor<64x2xi1, #mma> -> i1
        %cst_27 = arith.constant 1.000000e+00 : f32
        %115 = attn.broadcast %cst_27 : f32 -> tensor<64xf32, #mma>
        %116:4 = scf.if %max_moves -> (tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>, tensor<64xf32, #mma>, tensor<64xf32, #mma>) {
          %121 = attn.reduce {kind = "max"} %scores : tensor<64x32xf32, #mma2> -> tensor<64xf32, #mma>
          %122 = attn.broadcast %cst : f32 -> tensor<64xf32, #mma>
          %123 = arith.mulf %121, %122 : tensor<64xf32, #mma>
          %new_max = arith.maxnumf %62, %123 : tensor<64xf32, #mma>
          %124 = arith.cmpf oeq, %new_max, %62 : tensor<64xf32, #mma>
          %125 = arith.select %124, %63, %new_max : tensor<64xi1, #mma>, tensor<64xf32, #mma>
          %126 = arith.subf %62, %125 : tensor<64xf32, #mma>
          %cst_30 = arith.constant 1.44269502 : f32
          %127 = attn.broadcast %cst_30 : f32 -> tensor<64xf32, #mma>
          %128 = arith.mulf %126, %127 : tensor<64xf32, #mma>
          %rescale = math.exp2 %128 : tensor<64xf32, #mma>
          %129 = math.absf %125 : tensor<64xf32, #mma>
          %130 = arith.cmpf ogt, %129, %103 : tensor<64xf32, #mma>
          %131 = attn.any %130 : tensor<64xi1, #mma> -> i1
          %132 = scf.if %131 -> (tensor<64x32xf32, #mma2>) {
            %143 = arith.mulf %scores, %101 : tensor<64x32xf32, #mma2>
            %144 = attn.broadcast %125 : tensor<64xf32, #mma> -> tensor<64x32xf32, #mma2>
            %145 = arith.subf %143, %144 : tensor<64x32xf32, #mma2>
            %146 = arith.divf %cst_27, %cst fastmath<afn> : f32
            %147 = attn.broadcast %146 : f32 -> tensor<64x32xf32, #mma2>
            %148 = arith.mulf %145, %147 : tensor<64x32xf32, #mma2>
            %149 = attn.broadcast %130 : tensor<64xi1, #mma> -> tensor<64x32xi1, #mma2>
            %150 = arith.select %149, %148, %scores : tensor<64x32xi1, #mma2>, tensor<64x32xf32, #mma2>
            scf.yield %150 : tensor<64x32xf32, #mma2>
          } else {
            scf.yield %scores : tensor<64x32xf32, #mma2>
          }
          %cst_31 = arith.constant -1.44269502 : f32
          %133 = attn.broadcast %cst_31 : f32 -> tensor<64xf32, #mma>
          %134 = arith.mulf %125, %133 : tensor<64xf32, #mma>
          %135 = arith.select %130, %63, %134 : tensor<64xi1, #mma>, tensor<64xf32, #mma>
          %136 = arith.mulf %cst, %cst_30 : f32
          %137 = attn.broadcast %136 : f32 -> tensor<64x32xf32, #mma2>
          %138 = attn.broadcast %135 : tensor<64xf32, #mma> -> tensor<64x32xf32, #mma2>
          %139 = math.fma %132, %137, %138 : tensor<64x32xf32, #mma2>
          %weights = math.exp2 %139 : tensor<64x32xf32, #mma2>
          %140 = attn_gpu.lane_sums %weights : tensor<64x32xf32, #mma2> -> tensor<64x2xf32, #mma>
          %141 = attn_gpu.convert_layout %weights : tensor<64x32xf32, #mma2> -> tensor<64x32xf32, #mma1>
          %142 = attn_gpu.to_operand %141 : tensor<64x32xf32, #mma1> -> tensor<64x32xf16, #operand1>
          scf.yield %142, %140, %new_max, %rescale : tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>, tensor<64xf32, #mma>, tensor<64xf32, #mma>
        } else {
          scf.yield %109#0, %109#1, %62, %115 : tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>, tensor<64xf32, #mma>, tensor<64xf32, #mma>
        }
        %117 = attn.broadcast %116#3 : tensor<64xf32, #mma> -> tensor<64x2xf32, #mma>
        %new_sum = math.fma %76, %117, %116#1 fastmath<reassoc> : tensor<64x2xf32, #mma>
        %118 = arith.addi %c0_i32, %c1_i32 : i32
        %119:8 = scf.for %arg5 = %118 to %72 step %c1_i32 iter_args(%acc = %73, %max = %116#2, %sum = %new_sum, %max_moves_30 = %max_moves, %arg10 = %116#3, %arg11 = %116#0, %v_31 = %94, %k_32 = %100) -> (tensor<64x64xf32, #mma1>, tensor<64xf32, #mma>, tensor<64x2xf32, #mma>, i1, tensor<64xf32, #mma>, tensor<64x32xf16, #operand1>, tensor<32x64xf16, #fetched>, tensor<32x64xf16, #fetched>)  : i32 {
          %c0_i32_33 = arith.constant 0 : i32
          %k_34 = attn_gpu.stage %k_buffer : !attn_gpu.handle turn(%c0_i32_33 : i32) -> tensor<32x64xf16, #padded>
          attn_gpu.deposit {threads = #blocked} %k_32 : tensor<32x64xf16, #fetched> into(%k_34 : tensor<32x64xf16, #padded>)
          attn_gpu.barrier
          %c0_i32_35 = arith.constant 0 : i32
          %v_36 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%c0_i32_35 : i32) -> tensor<32x64xf16, #padded>
          attn_gpu.deposit {threads = #blocked} %v_31 : tensor<32x64xf16, #fetched> into(%v_36 : tensor<32x64xf16, #padded>)
          %first_key_37 = arith.muli %arg5, %c32_i32 : i32
          %121 = arith.subi %70, %first_key_37 : i32
          %live_keys_38 = arith.minsi %121, %c32_i32 : i32
          %122 = arith.cmpi slt, %live_keys_38, %c32_i32 : i32
          %c-31_i32_39 = arith.constant -31 : i32
          %123 = arith.addi %65, %c-31_i32_39 : i32
          %124 = arith.cmpi sgt, %first_key_37, %123 : i32
          %partial_40 = arith.ori %122, %124 : i1
          %first_key_41 = arith.muli %arg5, %c32_i32 : i32
          %125 = arith.subi %70, %first_key_41 : i32
          %live_keys_42 = arith.minsi %125, %c32_i32 : i32
          %126 = attn_gpu.fetch {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked, tile = tensor<32x64xf16, #padded>} %v : tensor<?x?x?x64xf16> at(%56, %58, %first_key_41, %c0_i32 : i32, i32, i32, i32) live(%live_keys_42 : i32) -> tensor<32x64xf16, #fetched>
          %127 = arith.addi %arg5, %c1_i32 : i32
          %128 = arith.cmpi slt, %127, %72 : i32
          %129 = arith.select %128, %127, %arg5 : i32
          %first_key_43 = arith.muli %129, %c32_i32 : i32
          %130 = arith.subi %70, %first_key_43 : i32
          %live_keys_44 = arith.minsi %130, %c32_i32 : i32
          %c0_i32_45 = arith.constant 0 : i32
          %131 = arith.select %128, %live_keys_44, %c0_i32_45 : i32
          %132 = attn_gpu.fetch {aligned, columns = array<i64: 3>, rows = array<i64: 2>, threads = #blocked, tile = tensor<32x64xf16, #padded>} %k : tensor<?x?x?x64xf16> at(%56, %58, %first_key_43, %c0_i32 : i32, i32, i32, i32) live(%131 : i32) -> tensor<32x64xf16, #fetched>
          %qk_46 = attn_gpu.mma {attn_gpu.interleave = 16 : i64, instruction = "MFMA_F32_32x32x8_F16", k_run = 8 : i64, transpose_rhs} ins(%q_10, %k_34 : tensor<64x64xf16, #operand>, tensor<32x64xf16, #padded>) -> tensor<64x32xf32, #mma2>
          attn_gpu.barrier
          %133 = scf.if %max_moves_30 -> (tensor<64x64xf32, #mma1>) {
            %151 = attn_gpu.convert_layout %arg10 : tensor<64xf32, #mma> -> tensor<64xf32, #mma3>
            %152 = attn.broadcast %151 : tensor<64xf32, #mma3> -> tensor<64x64xf32, #mma1>
            %153 = arith.mulf %acc, %152 : tensor<64x64xf32, #mma1>
            scf.yield %153 : tensor<64x64xf32, #mma1>
          } else {
            scf.yield %acc : tensor<64x64xf32, #mma1>
          }
          %134 = attn.broadcast %cst : f32 -> tensor<64x32xf32, #mma2>
          %scores_47 = scf.if %partial_40 -> (tensor<64x32xf32, #mma2>) {
            %151 = attn.iota -> tensor<64xi32, #mma>
            %152 = arith.subi %65, %first_key_37 : i32
            %153 = attn.broadcast %152 : i32 -> tensor<64xi32, #mma>
            %154 = arith.addi %151, %153 : tensor<64xi32, #mma>
            %155 = attn.broadcast %c1_i32 : i32 -> tensor<64xi32, #mma>
            %156 = arith.addi %154, %155 : tensor<64xi32, #mma>
            %157 = attn.broadcast %live_keys_38 : i32 -> tensor<64xi32, #mma>
            %158 = arith.minsi %157, %156 : tensor<64xi32, #mma>
            %159 = attn_gpu.column_mask stop(%158 : tensor<64xi32, #mma>) -> tensor<64x32xi1, #mma2>
            %160 = attn.broadcast %cst_4 : f32 -> tensor<64x32xf32, #mma2>
            %161 = arith.select %159, %qk_46, %160 : tensor<64x32xi1, #mma2>, tensor<64x32xf32, #mma2>
            scf.yield %161 : tensor<64x32xf32, #mma2>
          } else {
            scf.yield %qk_46 : tensor<64x32xf32, #mma2>
          }
          %135 = math.absf %max : tensor<64xf32, #mma>
          %cst_48 = arith.constant 4.096000e+03 : f32
          %136 = attn.broadcast %cst_48 : f32 -> tensor<64xf32, #mma>
          %137 = arith.cmpf ogt, %135, %136 : tensor<64xf32, #mma>
          %138 = attn.any %137 : tensor<64xi1, #mma> -> i1
          %true_49 = arith.constant true
          %139 = arith.xori %138, %true_49 : i1
          %140 = attn.broadcast %cst_3 : f32 -> tensor<64x32xf32, #mma2>
          %cst_50 = arith.constant 0x7F800000 : f32
          %141 = attn.broadcast %cst_50 : f32 -> tensor<64xf32, #mma>
          %142:3 = scf.if %139 -> (tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>, tensor<64x64xf32, #mma1>) {
            %cst_56 = arith.constant -1.44269502 : f32
            %151 = attn.broadcast %cst_56 : f32 -> tensor<64xf32, #mma>
            %152 = arith.mulf %max, %151 : tensor<64xf32, #mma>
            %cst_57 = arith.constant 1.44269502 : f32
            %153 = arith.mulf %cst, %cst_57 : f32
            %154 = attn.broadcast %153 : f32 -> tensor<64x32xf32, #mma2>
            %155 = attn.broadcast %152 : tensor<64xf32, #mma> -> tensor<64x32xf32, #mma2>
            %156 = math.fma %scores_47, %154, %155 : tensor<64x32xf32, #mma2>
            %157 = math.exp2 %156 : tensor<64x32xf32, #mma2>
            %158 = attn_gpu.lane_sums %157 : tensor<64x32xf32, #mma2> -> tensor<64x2xf32, #mma>
            %159 = attn_gpu.convert_layout %157 : tensor<64x32xf32, #mma2> -> tensor<64x32xf32, #mma1>
            %160 = attn_gpu.to_operand %159 : tensor<64x32xf32, #mma1> -> tensor<64x32xf16, #operand1>
            %pv_58 = attn_gpu.mma {attn_gpu.interleave = 16 : i64, instruction = "MFMA_F32_16x16x16_F16", k_run = 4 : i64} ins(%arg11, %v_36 : tensor<64x32xf16, #operand1>, tensor<32x64xf16, #padded>) plus(%133 : tensor<64x64xf32, #mma1>) -> tensor<64x64xf32, #mma1>
            scf.yield %160, %158, %pv_58 : tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>, tensor<64x64xf32, #mma1>
          } else {
            %cst_56 = arith.constant 5.000000e-01 : f32
            %151 = attn.broadcast %cst_56 : f32 -> tensor<64x2xf32, #mma>
            %152 = attn.broadcast %141 : tensor<64xf32, #mma> -> tensor<64x2xf32, #mma>
            %153 = arith.mulf %152, %151 : tensor<64x2xf32, #mma>
            %154 = attn_gpu.convert_layout %140 : tensor<64x32xf32, #mma2> -> tensor<64x32xf32, #mma1>
            %155 = attn_gpu.to_operand %154 : tensor<64x32xf32, #mma1> -> tensor<64x32xf16, #operand1>
            %pv_57 = attn_gpu.mma {attn_gpu.interleave = 16 : i64, instruction = "MFMA_F32_16x16x16_F16", k_run = 4 : i64} ins(%arg11, %v_36 : tensor<64x32xf16, #operand1>, tensor<32x64xf16, #padded>) plus(%133 : tensor<64x64xf32, #mma1>) -> tensor<64x64xf32, #mma1>
            scf.yield %155, %153, %pv_57 : tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>, tensor<64x64xf32, #mma1>
          }
          %cst_51 = arith.constant 3.276800e+04 : f32
          %143 = attn.broadcast %cst_51 : f32 -> tensor<64xf32, #mma>
          %cst_52 = arith.constant 5.000000e-01 : f32
          %144 = attn.broadcast %cst_52 : f32 -> tensor<64x2xf32, #mma>
          %145 = attn.broadcast %143 : tensor<64xf32, #mma> -> tensor<64x2xf32, #mma>
          %146 = arith.mulf %145, %144 : tensor<64x2xf32, #mma>
          %147 = arith.cmpf ogt, %142#1, %146 : tensor<64x2xf32, #mma>
          %max_moves_53 = attn_gpu.vote %147 : tensor<64x2xi1, #mma> -> i1
          %cst_54 = arith.constant 1.000000e+00 : f32
          %148 = attn.broadcast %cst_54 : f32 -> tensor<64xf32, #mma>
          %149:4 = scf.if %max_moves_53 -> (tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>, tensor<64xf32, #mma>, tensor<64xf32, #mma>) {
            %151 = attn.reduce {kind = "max"} %scores_47 : tensor<64x32xf32, #mma2> -> tensor<64xf32, #mma>
            %152 = attn.broadcast %cst : f32 -> tensor<64xf32, #mma>
            %153 = arith.mulf %151, %152 : tensor<64xf32, #mma>
            %new_max = arith.maxnumf %max, %153 : tensor<64xf32, #mma>
            %154 = arith.cmpf oeq, %new_max, %62 : tensor<64xf32, #mma>
            %155 = arith.select %154, %63, %new_max : tensor<64xi1, #mma>, tensor<64xf32, #mma>
            %156 = arith.subf %max, %155 : tensor<64xf32, #mma>
            %cst_56 = arith.constant 1.44269502 : f32
            %157 = attn.broadcast %cst_56 : f32 -> tensor<64xf32, #mma>
            %158 = arith.mulf %156, %157 : tensor<64xf32, #mma>
            %rescale = math.exp2 %158 : tensor<64xf32, #mma>
            %159 = math.absf %155 : tensor<64xf32, #mma>
            %160 = arith.cmpf ogt, %159, %136 : tensor<64xf32, #mma>
            %161 = attn.any %160 : tensor<64xi1, #mma> -> i1
            %162 = scf.if %161 -> (tensor<64x32xf32, #mma2>) {
              %173 = arith.mulf %scores_47, %134 : tensor<64x32xf32, #mma2>
              %174 = attn.broadcast %155 : tensor<64xf32, #mma> -> tensor<64x32xf32, #mma2>
              %175 = arith.subf %173, %174 : tensor<64x32xf32, #mma2>
              %176 = arith.divf %cst_54, %cst fastmath<afn> : f32
              %177 = attn.broadcast %176 : f32 -> tensor<64x32xf32, #mma2>
              %178 = arith.mulf %175, %177 : tensor<64x32xf32, #mma2>
              %179 = attn.broadcast %160 : tensor<64xi1, #mma> -> tensor<64x32xi1, #mma2>
              %180 = arith.select %179, %178, %scores_47 : tensor<64x32xi1, #mma2>, tensor<64x32xf32, #mma2>
              scf.yield %180 : tensor<64x32xf32, #mma2>
            } else {
              scf.yield %scores_47 : tensor<64x32xf32, #mma2>
            }
            %cst_57 = arith.constant -1.44269502 : f32
            %163 = attn.broadcast %cst_57 : f32 -> tensor<64xf32, #mma>
            %164 = arith.mulf %155, %163 : tensor<64xf32, #mma>
            %165 = arith.select %160, %63, %164 : tensor<64xi1, #mma>, tensor<64xf32, #mma>
            %166 = arith.mulf %cst, %cst_56 : f32
            %167 = attn.broadcast %166 : f32 -> tensor<64x32xf32, #mma2>
            %168 = attn.broadcast %165 : tensor<64xf32, #mma> -> tensor<64x32xf32, #mma2>
            %169 = math.fma %162, %167, %168 : tensor<64x32xf32, #mma2>
            %weights = math.exp2 %169 : tensor<64x32xf32, #mma2>
            %170 = attn_gpu.lane_sums %weights : tensor<64x32xf32, #mma2> -> tensor<64x2xf32, #mma>
            %171 = attn_gpu.convert_layout %weights : tensor<64x32xf32, #mma2> -> tensor<64x32xf32, #mma1>
            %172 = attn_gpu.to_operand %171 : tensor<64x32xf32, #mma1> -> tensor<64x32xf16, #operand1>
            scf.yield %172, %170, %new_max, %rescale : tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>, tensor<64xf32, #mma>, tensor<64xf32, #mma>
          } else {
            scf.yield %142#0, %142#1, %max, %148 : tensor<64x32xf16, #operand1>, tensor<64x2xf32, #mma>, tensor<64xf32, #mma>, tensor<64xf32, #mma>
          }
          %150 = attn.broadcast %149#3 : tensor<64xf32, #mma> -> tensor<64x2xf32, #mma>
          %new_sum_55 = math.fma %sum, %150, %149#1 fastmath<reassoc> : tensor<64x2xf32, #mma>
          scf.yield %142#2, %149#2, %new_sum_55, %max_moves_53, %149#3, %149#0, %126, %132 : tensor<64x64xf32, #mma1>, tensor<64xf32, #mma>, tensor<64x2xf32, #mma>, i1, tensor<64xf32, #mma>, tensor<64x32xf16, #operand1>, tensor<32x64xf16, #fetched>, tensor<32x64xf16, #fetched>
        }
        attn_gpu.barrier
        %c0_i32_28 = arith.constant 0 : i32
        %v_29 = attn_gpu.stage %v_buffer : !attn_gpu.handle turn(%c0_i32_28 : i32) -> tensor<32x64xf16, #padded>
        attn_gpu.deposit {threads = #blocked} %119#6 : tensor<32x64xf16, #fetched> into(%v_29 : tensor<32x64xf16, #padded>)
        attn_gpu.barrier
        %120 = scf.if %119#3 -> (tensor<64x64xf32, #mma1>) {
          %121 = attn_gpu.convert_layout %119#4 : tensor<64xf32, #mma> -> tensor<64xf32, #mma3>
          %122 = attn.broadcast %121 : tensor<64xf32, #mma3> -> tensor<64x64xf32, #mma1>
          %123 = arith.mulf %119#0, %122 : tensor<64x64xf32, #mma1>
          scf.yield %123 : tensor<64x64xf32, #mma1>
        } else {
          scf.yield %119#0 : tensor<64x64xf32, #mma1>
        }
        %pv = attn_gpu.mma {attn_gpu.interleave = 16 : i64, instruction = "MFMA_F32_16x16x16_F16", k_run = 4 : i64} ins(%119#5, %v_29 : tensor<64x32xf16, #operand1>, tensor<32x64xf16, #padded>) plus(%120 : tensor<64x64xf32, #mma1>) -> tensor<64x64xf32, #mma1>
        scf.yield %pv, %119#2 : tensor<64x64xf32, #mma1>, tensor<64x2xf32, #mma>
      } else {
        scf.yield %73, %76 : tensor<64x64xf32, #mma1>, tensor<64x2xf32, #mma>
      }
      %79 = attn.reduce {kind = "add"} %78#1 : tensor<64x2xf32, #mma> -> tensor<64xf32, #mma>
      %80 = arith.cmpf oeq, %79, %63 : tensor<64xf32, #mma>
      %cst_12 = arith.constant 1.000000e+00 : f32
      %81 = attn.broadcast %cst_12 : f32 -> tensor<64xf32, #mma>
      %82 = arith.divf %81, %79 fastmath<afn> : tensor<64xf32, #mma>
      %83 = arith.select %80, %63, %82 : tensor<64xi1, #mma>, tensor<64xf32, #mma>
      %84 = attn_gpu.convert_layout %83 : tensor<64xf32, #mma> -> tensor<64xf32, #mma3>
      %85 = attn.broadcast %84 : tensor<64xf32, #mma3> -> tensor<64x64xf32, #mma1>
      %out_13 = arith.mulf %78#0, %85 : tensor<64x64xf32, #mma1>
      %86 = arith.truncf %out_13 : tensor<64x64xf32, #mma1> to tensor<64x64xf16, #mma1>
      attn.store {attn_gpu.vector = 4 : i64, columns = array<i64: 3>, rows = array<i64: 2>} %86 : tensor<64x64xf16, #mma1> into(%arg4 : tensor<?x?x?x64xf16>) at(%56, %58, %first_query, %c0_i32 : i32, i32, i32, i32) live(%61 : i32)
      attn.yield
    } -> tensor<?x?x?x64xf16>
    return %out : tensor<?x?x?x64xf16>
  }
}
