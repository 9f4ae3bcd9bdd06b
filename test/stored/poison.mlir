module {
  func.func @main(%q: tensor<?x?x?x8xf32>, %k: tensor<?x?x?x8xf32>, %v: tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32> {
    %c1 = arith.constant 1 : index
    %dim = tensor.dim %k, %c1 : tensor<?x?x?x8xf32>
    %0 = arith.index_cast %dim : index to i32
    %cst = arith.constant 0.353553385 : f32
    %c0 = arith.constant 0 : index
    %dim_0 = tensor.dim %q, %c0 : tensor<?x?x?x8xf32>
    %1 = arith.index_cast %dim_0 : index to i32
    %c2 = arith.constant 2 : index
    %dim_1 = tensor.dim %q, %c2 : tensor<?x?x?x8xf32>
    %2 = arith.index_cast %dim_1 : index to i32
    %3 = arith.index_cast %1 : i32 to index
    %4 = arith.index_cast %2 : i32 to index
    %dim_2 = tensor.dim %q, %c1 : tensor<?x?x?x8xf32>
    %5 = arith.index_cast %dim_2 : index to i32
    %6 = arith.index_cast %5 : i32 to index
    %cst_3 = arith.constant 0.000000e+00 : f32
    %cst_4 = arith.constant 0xFF800000 : f32
    %dim_5 = tensor.dim %k, %c0 : tensor<?x?x?x8xf32>
    %7 = arith.index_cast %dim_5 : index to i32
    %8 = arith.cmpi eq, %7, %1 : i32
    cf.assert %8, "axis 0 of key must be as long as axis 0 of query"
    %dim_6 = tensor.dim %v, %c0 : tensor<?x?x?x8xf32>
    %9 = arith.index_cast %dim_6 : index to i32
    %10 = arith.cmpi eq, %9, %1 : i32
    cf.assert %10, "axis 0 of value must be as long as axis 0 of query"
    %11 = arith.cmpi eq, %0, %5 : i32
    cf.assert %11, "axis 1 of key must be as long as axis 1 of query"
    %dim_7 = tensor.dim %v, %c1 : tensor<?x?x?x8xf32>
    %12 = arith.index_cast %dim_7 : index to i32
    %13 = arith.cmpi eq, %12, %5 : i32
    cf.assert %13, "axis 1 of value must be as long as axis 1 of query"
    %dim_8 = tensor.dim %v, %c2 : tensor<?x?x?x8xf32>
    %14 = arith.index_cast %dim_8 : index to i32
    %dim_9 = tensor.dim %k, %c2 : tensor<?x?x?x8xf32>
    %15 = arith.index_cast %dim_9 : index to i32
    %16 = arith.cmpi eq, %14, %15 : i32
    cf.assert %16, "axis 2 of value must be as long as axis 2 of key"
    %c15_i32 = arith.constant 15 : i32
    %17 = arith.addi %2, %c15_i32 : i32
    %c16_i32 = arith.constant 16 : i32
    %18 = arith.divui %17, %c16_i32 : i32
    %19 = arith.muli %1, %5 : i32
    %20 = arith.muli %19, %18 : i32
    %21 = tensor.empty(%3, %6, %4) : tensor<?x?x?x8xf32>
    %out = attn.grid {decomposition_config = {workers = 2 : i64}} count(%20 : i32) outs(%21 : tensor<?x?x?x8xf32>) {
    ^bb0(%item: i32, %arg4: tensor<?x?x?x8xf32>):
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
      %first_query = arith.muli %27, %c16_i32 : i32
      %31 = arith.subi %2, %first_query : i32
      %32 = arith.minsi %31, %c16_i32 : i32
      %c0_i32 = arith.constant 0 : i32
      %33 = arith.maxsi %32, %c0_i32 : i32
      %q_10 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %q : tensor<?x?x?x8xf32> at(%28, %30, %first_query, %c0_i32 : i32, i32, i32, i32) live(%33 : i32) -> tensor<16x8xf32>
      %34 = attn.broadcast %cst_3 : f32 -> tensor<16x8xf32>
      %35 = attn.broadcast %cst_4 : f32 -> tensor<16xf32>
      %36 = attn.broadcast %cst_3 : f32 -> tensor<16xf32>
      %c31_i32 = arith.constant 31 : i32
      %37 = arith.addi %15, %c31_i32 : i32
      %c32_i32 = arith.constant 32 : i32
      %38 = arith.divui %37, %c32_i32 : i32
      %39:3 = scf.for %arg5 = %c0_i32 to %38 step %c1_i32 iter_args(%acc = %34, %max = %35, %sum = %36) -> (tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>)  : i32 {
        %first_key = arith.muli %arg5, %c32_i32 : i32
        %45 = arith.subi %15, %first_key : i32
        %live_keys = arith.minsi %45, %c32_i32 : i32
        %partial = arith.cmpi slt, %live_keys, %c32_i32 : i32
        %k_13 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %k : tensor<?x?x?x8xf32> at(%28, %30, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<32x8xf32>
        %v_14 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %v : tensor<?x?x?x8xf32> at(%28, %30, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<32x8xf32>
        %qk = attn.matmul {transpose_rhs} ins(%q_10, %k_13 : tensor<16x8xf32>, tensor<32x8xf32>) -> tensor<16x32xf32>
        %46 = attn.broadcast %cst : f32 -> tensor<16x32xf32>
        %scores = scf.if %partial -> (tensor<16x32xf32>) {
          %63 = attn.iota -> tensor<1x32xi32>
          %64 = attn.broadcast %live_keys : i32 -> tensor<1x32xi32>
          %65 = arith.cmpi slt, %63, %64 : tensor<1x32xi32>
          %66 = attn.broadcast %65 : tensor<1x32xi1> -> tensor<16x32xi1>
          %67 = attn.broadcast %cst_4 : f32 -> tensor<16x32xf32>
          %68 = arith.select %66, %qk, %67 : tensor<16x32xi1>, tensor<16x32xf32>
          scf.yield %68 : tensor<16x32xf32>
        } else {
          scf.yield %qk : tensor<16x32xf32>
        }
        %cst_15 = arith.constant 4.000000e+00 : f32
        %47 = attn.broadcast %cst_15 : f32 -> tensor<16xf32>
        %48 = math.fma %sum, %47, %47 fastmath<reassoc> : tensor<16xf32>
        %cst_16 = arith.constant 3.200000e+01 : f32
        %49 = attn.broadcast %cst_16 : f32 -> tensor<16xf32>
        %limit = arith.minnumf %48, %49 : tensor<16xf32>
        %50 = math.absf %max : tensor<16xf32>
        %cst_17 = arith.constant 4.096000e+03 : f32
        %51 = attn.broadcast %cst_17 : f32 -> tensor<16xf32>
        %52 = arith.cmpf ogt, %50, %51 : tensor<16xf32>
        %53 = attn.any %52 : tensor<16xi1> -> i1
        %true = arith.constant true
        %54 = arith.xori %53, %true : i1
        %55 = ub.poison : f32
        %56 = attn.broadcast %55 : f32 -> tensor<16x32xf32>
        %cst_18 = arith.constant 0x7F800000 : f32
        %57 = attn.broadcast %cst_18 : f32 -> tensor<16xf32>
        %58:2 = scf.if %54 -> (tensor<16x32xf32>, tensor<16xf32>) {
          %cst_20 = arith.constant -1.44269502 : f32
          %63 = attn.broadcast %cst_20 : f32 -> tensor<16xf32>
          %64 = arith.mulf %max, %63 : tensor<16xf32>
          %cst_21 = arith.constant 1.44269502 : f32
          %65 = arith.mulf %cst, %cst_21 : f32
          %66 = attn.broadcast %65 : f32 -> tensor<16x32xf32>
          %67 = attn.broadcast %64 : tensor<16xf32> -> tensor<16x32xf32>
          %68 = math.fma %scores, %66, %67 : tensor<16x32xf32>
          %69 = math.exp2 %68 : tensor<16x32xf32>
          %70 = attn.reduce {kind = "add"} %69 : tensor<16x32xf32> -> tensor<16xf32>
          scf.yield %69, %70 : tensor<16x32xf32>, tensor<16xf32>
        } else {
          scf.yield %56, %57 : tensor<16x32xf32>, tensor<16xf32>
        }
        %59 = arith.cmpf ogt, %58#1, %limit : tensor<16xf32>
        %max_moves = attn.any %59 : tensor<16xi1> -> i1
        %cst_19 = arith.constant 1.000000e+00 : f32
        %60 = attn.broadcast %cst_19 : f32 -> tensor<16xf32>
        %61:4 = scf.if %max_moves -> (tensor<16x32xf32>, tensor<16xf32>, tensor<16xf32>, tensor<16xf32>) {
          %63 = attn.reduce {kind = "max"} %scores : tensor<16x32xf32> -> tensor<16xf32>
          %64 = attn.broadcast %cst : f32 -> tensor<16xf32>
          %65 = arith.mulf %63, %64 : tensor<16xf32>
          %new_max = arith.maxnumf %max, %65 : tensor<16xf32>
          %66 = arith.cmpf oeq, %new_max, %35 : tensor<16xf32>
          %67 = arith.select %66, %36, %new_max : tensor<16xi1>, tensor<16xf32>
          %68 = arith.subf %max, %67 : tensor<16xf32>
          %cst_20 = arith.constant 1.44269502 : f32
          %69 = attn.broadcast %cst_20 : f32 -> tensor<16xf32>
          %70 = arith.mulf %68, %69 : tensor<16xf32>
          %rescale = math.exp2 %70 : tensor<16xf32>
          %71 = math.absf %67 : tensor<16xf32>
          %72 = arith.cmpf ogt, %71, %51 : tensor<16xf32>
          %73 = attn.any %72 : tensor<16xi1> -> i1
          %74 = scf.if %73 -> (tensor<16x32xf32>) {
            %83 = arith.mulf %scores, %46 : tensor<16x32xf32>
            %84 = attn.broadcast %67 : tensor<16xf32> -> tensor<16x32xf32>
            %85 = arith.subf %83, %84 : tensor<16x32xf32>
            %86 = arith.divf %cst_19, %cst fastmath<afn> : f32
            %87 = attn.broadcast %86 : f32 -> tensor<16x32xf32>
            %88 = arith.mulf %85, %87 : tensor<16x32xf32>
            %89 = attn.broadcast %72 : tensor<16xi1> -> tensor<16x32xi1>
            %90 = arith.select %89, %88, %scores : tensor<16x32xi1>, tensor<16x32xf32>
            scf.yield %90 : tensor<16x32xf32>
          } else {
            scf.yield %scores : tensor<16x32xf32>
          }
          %cst_21 = arith.constant -1.44269502 : f32
          %75 = attn.broadcast %cst_21 : f32 -> tensor<16xf32>
          %76 = arith.mulf %67, %75 : tensor<16xf32>
          %77 = arith.select %72, %36, %76 : tensor<16xi1>, tensor<16xf32>
          %78 = arith.mulf %cst, %cst_20 : f32
          %79 = attn.broadcast %78 : f32 -> tensor<16x32xf32>
          %80 = attn.broadcast %77 : tensor<16xf32> -> tensor<16x32xf32>
          %81 = math.fma %74, %79, %80 : tensor<16x32xf32>
          %weights = math.exp2 %81 : tensor<16x32xf32>
          %82 = attn.reduce {kind = "add"} %weights : tensor<16x32xf32> -> tensor<16xf32>
          scf.yield %weights, %82, %new_max, %rescale : tensor<16x32xf32>, tensor<16xf32>, tensor<16xf32>, tensor<16xf32>
        } else {
          scf.yield %58#0, %58#1, %max, %60 : tensor<16x32xf32>, tensor<16xf32>, tensor<16xf32>, tensor<16xf32>
        }
        %62 = scf.if %max_moves -> (tensor<16x8xf32>) {
          %63 = attn.broadcast %61#3 : tensor<16xf32> -> tensor<16x8xf32>
          %64 = arith.mulf %acc, %63 : tensor<16x8xf32>
          scf.yield %64 : tensor<16x8xf32>
        } else {
          scf.yield %acc : tensor<16x8xf32>
        }
        %new_sum = math.fma %sum, %61#3, %61#1 fastmath<reassoc> : tensor<16xf32>
        %pv = attn.matmul ins(%61#0, %v_14 : tensor<16x32xf32>, tensor<32x8xf32>) plus(%62 : tensor<16x8xf32>) -> tensor<16x8xf32>
        scf.yield %pv, %61#2, %new_sum : tensor<16x8xf32>, tensor<16xf32>, tensor<16xf32>
      }
      %40 = arith.cmpf oeq, %39#2, %36 : tensor<16xf32>
      %cst_11 = arith.constant 1.000000e+00 : f32
      %41 = attn.broadcast %cst_11 : f32 -> tensor<16xf32>
      %42 = arith.divf %41, %39#2 fastmath<afn> : tensor<16xf32>
      %43 = arith.select %40, %36, %42 : tensor<16xi1>, tensor<16xf32>
      %44 = attn.broadcast %43 : tensor<16xf32> -> tensor<16x8xf32>
      %out_12 = arith.mulf %39#0, %44 : tensor<16x8xf32>
      attn.store {columns = array<i64: 3>, rows = array<i64: 2>} %out_12 : tensor<16x8xf32> into(%arg4 : tensor<?x?x?x8xf32>) at(%28, %30, %first_query, %c0_i32 : i32, i32, i32, i32) live(%33 : i32)
      attn.yield
    } -> tensor<?x?x?x8xf32>
    return %out : tensor<?x?x?x8xf32>
  }
}
