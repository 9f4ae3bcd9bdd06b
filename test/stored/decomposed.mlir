// Causal attention with a bias for each key, decomposed for a CPU.
module {
  func.func @main(%q: tensor<?x?x?x8xf32>, %k: tensor<?x?x?x8xf32>, %v: tensor<?x?x?x8xf32>, %score_mod_capture: tensor<?xf32>) -> tensor<?x?x?x8xf32> {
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
    %17 = arith.muli %1, %5 : i32
    %c47_i32 = arith.constant 47 : i32
    %18 = arith.addi %2, %c47_i32 : i32
    %c48_i32 = arith.constant 48 : i32
    %19 = arith.divui %18, %c48_i32 : i32
    %20 = arith.muli %17, %19 : i32
    %21 = tensor.empty(%3, %6, %4) : tensor<?x?x?x8xf32>
    %out = attn.grid count(%20 : i32) outs(%21 : tensor<?x?x?x8xf32>) {
    ^bb0(%item: i32, %arg5: tensor<?x?x?x8xf32>):
      %c1_i32 = arith.constant 1 : i32
      %22 = arith.maxsi %19, %c1_i32 : i32
      %23 = arith.divui %item, %22 : i32
      %24 = arith.muli %23, %22 : i32
      %25 = arith.subi %item, %24 : i32
      %26 = arith.subi %22, %c1_i32 : i32
      %27 = arith.subi %26, %25 : i32
      %28 = arith.divui %23, %5 : i32
      %29 = arith.muli %28, %5 : i32
      %30 = arith.subi %23, %29 : i32
      %first_query = arith.muli %27, %c48_i32 : i32
      %31 = arith.subi %2, %first_query : i32
      %32 = arith.minsi %31, %c48_i32 : i32
      %c0_i32 = arith.constant 0 : i32
      %33 = arith.maxsi %32, %c0_i32 : i32
      %q_10 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %q : tensor<?x?x?x8xf32> at(%28, %30, %first_query, %c0_i32 : i32, i32, i32, i32) live(%33 : i32) -> tensor<48x8xf32>
      %34 = attn.broadcast %cst_3 : f32 -> tensor<48x8xf32>
      %35 = attn.broadcast %cst_4 : f32 -> tensor<48xf32>
      %36 = attn.broadcast %cst_3 : f32 -> tensor<48xf32>
      %37 = arith.subi %15, %2 : i32
      %38 = arith.addi %first_query, %37 : i32
      %39 = arith.addi %38, %33 : i32
      %40 = arith.subi %39, %c1_i32 : i32
      %41 = arith.addi %40, %c1_i32 : i32
      %42 = arith.minsi %41, %15 : i32
      %43 = arith.maxsi %42, %c0_i32 : i32
      %c127_i32 = arith.constant 127 : i32
      %44 = arith.addi %43, %c127_i32 : i32
      %c128_i32 = arith.constant 128 : i32
      %45 = arith.divui %44, %c128_i32 : i32
      %46:3 = scf.for %arg6 = %c0_i32 to %45 step %c1_i32 iter_args(%acc = %34, %max = %35, %sum = %36) -> (tensor<48x8xf32>, tensor<48xf32>, tensor<48xf32>)  : i32 {
        %52 = arith.subi %45, %c1_i32 : i32
        %53 = arith.subi %52, %arg6 : i32
        %first_key = arith.muli %53, %c128_i32 : i32
        %54 = arith.subi %43, %first_key : i32
        %live_keys = arith.minsi %54, %c128_i32 : i32
        %55 = arith.cmpi slt, %live_keys, %c128_i32 : i32
        %c-127_i32 = arith.constant -127 : i32
        %56 = arith.addi %38, %c-127_i32 : i32
        %57 = arith.cmpi sgt, %first_key, %56 : i32
        %partial = arith.ori %55, %57 : i1
        %k_13 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %k : tensor<?x?x?x8xf32> at(%28, %30, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<128x8xf32>
        %v_14 = attn.load {columns = array<i64: 3>, rows = array<i64: 2>} %v : tensor<?x?x?x8xf32> at(%28, %30, %first_key, %c0_i32 : i32, i32, i32, i32) live(%live_keys : i32) -> tensor<128x8xf32>
        %qk = attn.matmul {transpose_rhs} ins(%q_10, %k_13 : tensor<48x8xf32>, tensor<128x8xf32>) -> tensor<48x128xf32>
        %58 = attn.broadcast %cst : f32 -> tensor<48x128xf32>
        %59 = arith.mulf %qk, %58 fastmath<contract> : tensor<48x128xf32>
        %60 = attn.iota -> tensor<1x128xi32>
        %61 = attn.broadcast %first_key : i32 -> tensor<1x128xi32>
        %62 = arith.addi %60, %61 : tensor<1x128xi32>
        %dim_15 = tensor.dim %score_mod_capture, %c0 : tensor<?xf32>
        %63 = arith.index_cast %dim_15 : index to i32
        %64 = arith.subi %63, %c1_i32 : i32
        %65 = attn.broadcast %64 : i32 -> tensor<1x128xi32>
        %66 = arith.minsi %62, %65 : tensor<1x128xi32>
        %67 = attn.broadcast %c0_i32 : i32 -> tensor<1x128xi32>
        %68 = arith.maxsi %66, %67 : tensor<1x128xi32>
        %69 = attn.gather %score_mod_capture : tensor<?xf32> at(%68 : tensor<1x128xi32>) -> tensor<1x128xf32>
        %70 = attn.broadcast %69 : tensor<1x128xf32> -> tensor<48x128xf32>
        %71 = arith.addf %59, %70 fastmath<contract> : tensor<48x128xf32>
        %scores = scf.if %partial -> (tensor<48x128xf32>) {
          %85 = attn.iota -> tensor<48xi32>
          %86 = arith.subi %38, %first_key : i32
          %87 = attn.broadcast %86 : i32 -> tensor<48xi32>
          %88 = arith.addi %85, %87 : tensor<48xi32>
          %89 = attn.broadcast %c1_i32 : i32 -> tensor<48xi32>
          %90 = arith.addi %88, %89 : tensor<48xi32>
          %91 = attn.broadcast %live_keys : i32 -> tensor<48xi32>
          %92 = arith.minsi %91, %90 : tensor<48xi32>
          %93 = attn.broadcast %60 : tensor<1x128xi32> -> tensor<48x128xi32>
          %94 = attn.broadcast %92 : tensor<48xi32> -> tensor<48x128xi32>
          %95 = arith.cmpi slt, %93, %94 : tensor<48x128xi32>
          %96 = attn.broadcast %cst_4 : f32 -> tensor<48x128xf32>
          %97 = arith.select %95, %71, %96 : tensor<48x128xi1>, tensor<48x128xf32>
          scf.yield %97 : tensor<48x128xf32>
        } else {
          scf.yield %71 : tensor<48x128xf32>
        }
        %72 = math.absf %max : tensor<48xf32>
        %cst_16 = arith.constant 4.096000e+03 : f32
        %73 = attn.broadcast %cst_16 : f32 -> tensor<48xf32>
        %74 = arith.cmpf ogt, %72, %73 : tensor<48xf32>
        %75 = attn.any %74 : tensor<48xi1> -> i1
        %true = arith.constant true
        %76 = arith.xori %75, %true : i1
        %77 = attn.broadcast %cst_3 : f32 -> tensor<48x128xf32>
        %cst_17 = arith.constant 0x7F800000 : f32
        %78 = attn.broadcast %cst_17 : f32 -> tensor<48xf32>
        %79:2 = scf.if %76 -> (tensor<48x128xf32>, tensor<48xf32>) {
          %cst_20 = arith.constant -1.44269502 : f32
          %85 = attn.broadcast %cst_20 : f32 -> tensor<48xf32>
          %86 = arith.mulf %max, %85 : tensor<48xf32>
          %cst_21 = arith.constant 1.44269502 : f32
          %87 = attn.broadcast %cst_21 : f32 -> tensor<48x128xf32>
          %88 = attn.broadcast %86 : tensor<48xf32> -> tensor<48x128xf32>
          %89 = math.fma %scores, %87, %88 : tensor<48x128xf32>
          %90 = math.exp2 %89 : tensor<48x128xf32>
          %91 = attn.reduce {kind = "add"} %90 : tensor<48x128xf32> -> tensor<48xf32>
          scf.yield %90, %91 : tensor<48x128xf32>, tensor<48xf32>
        } else {
          scf.yield %77, %78 : tensor<48x128xf32>, tensor<48xf32>
        }
        %cst_18 = arith.constant 2.560000e+02 : f32
        %80 = attn.broadcast %cst_18 : f32 -> tensor<48xf32>
        %81 = arith.cmpf ogt, %79#1, %80 : tensor<48xf32>
        %max_moves = attn.any %81 : tensor<48xi1> -> i1
        %cst_19 = arith.constant 1.000000e+00 : f32
        %82 = attn.broadcast %cst_19 : f32 -> tensor<48xf32>
        %83:4 = scf.if %max_moves -> (tensor<48x128xf32>, tensor<48xf32>, tensor<48xf32>, tensor<48xf32>) {
          %85 = attn.reduce {kind = "max"} %scores : tensor<48x128xf32> -> tensor<48xf32>
          %new_max = arith.maxnumf %max, %85 : tensor<48xf32>
          %86 = arith.cmpf oeq, %new_max, %35 : tensor<48xf32>
          %87 = arith.select %86, %36, %new_max : tensor<48xi1>, tensor<48xf32>
          %88 = arith.subf %max, %87 : tensor<48xf32>
          %cst_20 = arith.constant 1.44269502 : f32
          %89 = attn.broadcast %cst_20 : f32 -> tensor<48xf32>
          %90 = arith.mulf %88, %89 : tensor<48xf32>
          %rescale = math.exp2 %90 : tensor<48xf32>
          %91 = math.absf %87 : tensor<48xf32>
          %92 = arith.cmpf ogt, %91, %73 : tensor<48xf32>
          %93 = attn.any %92 : tensor<48xi1> -> i1
          %94 = scf.if %93 -> (tensor<48x128xf32>) {
            %103 = attn.broadcast %87 : tensor<48xf32> -> tensor<48x128xf32>
            %104 = arith.subf %scores, %103 : tensor<48x128xf32>
            scf.yield %104 : tensor<48x128xf32>
          } else {
            scf.yield %scores : tensor<48x128xf32>
          }
          %cst_21 = arith.constant -1.44269502 : f32
          %95 = attn.broadcast %cst_21 : f32 -> tensor<48xf32>
          %96 = arith.mulf %87, %95 : tensor<48xf32>
          %97 = attn.broadcast %93 : i1 -> tensor<48xi1>
          %98 = arith.select %97, %36, %96 : tensor<48xi1>, tensor<48xf32>
          %99 = attn.broadcast %cst_20 : f32 -> tensor<48x128xf32>
          %100 = attn.broadcast %98 : tensor<48xf32> -> tensor<48x128xf32>
          %101 = math.fma %94, %99, %100 : tensor<48x128xf32>
          %weights = math.exp2 %101 : tensor<48x128xf32>
          %102 = attn.reduce {kind = "add"} %weights : tensor<48x128xf32> -> tensor<48xf32>
          scf.yield %weights, %102, %new_max, %rescale : tensor<48x128xf32>, tensor<48xf32>, tensor<48xf32>, tensor<48xf32>
        } else {
          scf.yield %79#0, %79#1, %max, %82 : tensor<48x128xf32>, tensor<48xf32>, tensor<48xf32>, tensor<48xf32>
        }
        %84 = scf.if %max_moves -> (tensor<48x8xf32>) {
          %85 = attn.broadcast %83#3 : tensor<48xf32> -> tensor<48x8xf32>
          %86 = arith.mulf %acc, %85 : tensor<48x8xf32>
          scf.yield %86 : tensor<48x8xf32>
        } else {
          scf.yield %acc : tensor<48x8xf32>
        }
        %new_sum = math.fma %sum, %83#3, %83#1 : tensor<48xf32>
        %pv = attn.matmul ins(%83#0, %v_14 : tensor<48x128xf32>, tensor<128x8xf32>) plus(%84 : tensor<48x8xf32>) -> tensor<48x8xf32>
        scf.yield %pv, %83#2, %new_sum : tensor<48x8xf32>, tensor<48xf32>, tensor<48xf32>
      }
      %47 = arith.cmpf oeq, %46#2, %36 : tensor<48xf32>
      %cst_11 = arith.constant 1.000000e+00 : f32
      %48 = attn.broadcast %cst_11 : f32 -> tensor<48xf32>
      %49 = arith.divf %48, %46#2 fastmath<afn> : tensor<48xf32>
      %50 = arith.select %47, %36, %49 : tensor<48xi1>, tensor<48xf32>
      %51 = attn.broadcast %50 : tensor<48xf32> -> tensor<48x8xf32>
      %out_12 = arith.mulf %46#0, %51 : tensor<48x8xf32>
      attn.store {columns = array<i64: 3>, rows = array<i64: 2>} %out_12 : tensor<48x8xf32> into(%arg5 : tensor<?x?x?x8xf32>) at(%28, %30, %first_query, %c0_i32 : i32, i32, i32, i32) live(%33 : i32)
      attn.yield
    } -> tensor<?x?x?x8xf32>
    return %out : tensor<?x?x?x8xf32>
  }
}
