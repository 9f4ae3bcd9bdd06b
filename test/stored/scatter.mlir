// The gradient of that bias in training.mlir, decomposed for a CPU.
module {
  func.func @main(%q: tensor<2x20x8xf32>, %k: tensor<2x20x8xf32>, %v: tensor<2x20x8xf32>, %bias: tensor<20xf32>, %output: tensor<2x20x8xf32>, %max: tensor<2x20xf32>, %sum: tensor<2x20xf32>, %d_output: tensor<2x20x8xf32>) -> tensor<20xf32> {
    %scale = arith.constant 2.500000e-01 : f32
    %0 = tensor.empty() : tensor<4x2x96xf32>
    %c2_i32 = arith.constant 2 : i32
    %1 = attn.grid count(%c2_i32 : i32) outs(%0 : tensor<4x2x96xf32>) {
    ^bb0(%item: i32, %arg9: tensor<4x2x96xf32>):
      %c20_i32 = arith.constant 20 : i32
      %c0_i32 = arith.constant 0 : i32
      %11 = attn.load {rows = array<i64: 1>} %max : tensor<2x20xf32> at(%item, %c0_i32 : i32, i32) live(%c20_i32 : i32) -> tensor<32xf32>
      %12 = attn.load {rows = array<i64: 1>} %sum : tensor<2x20xf32> at(%item, %c0_i32 : i32, i32) live(%c20_i32 : i32) -> tensor<32xf32>
      %13 = math.absf %11 : tensor<32xf32>
      %cst = arith.constant 4.096000e+03 : f32
      %14 = attn.broadcast %cst : f32 -> tensor<32xf32>
      %15 = arith.cmpf ogt, %13, %14 : tensor<32xf32>
      %cst_0 = arith.constant 0xFF800000 : f32
      %16 = attn.broadcast %cst_0 : f32 -> tensor<32xf32>
      %17 = arith.cmpf oeq, %11, %16 : tensor<32xf32>
      %cst_1 = arith.constant 0.000000e+00 : f32
      %18 = attn.broadcast %cst_1 : f32 -> tensor<32xf32>
      %19 = arith.select %17, %18, %11 : tensor<32xi1>, tensor<32xf32>
      %20 = arith.select %15, %19, %18 : tensor<32xi1>, tensor<32xf32>
      %21 = arith.subf %20, %11 : tensor<32xf32>
      %cst_2 = arith.constant 1.44269502 : f32
      %22 = attn.broadcast %cst_2 : f32 -> tensor<32xf32>
      %23 = arith.mulf %21, %22 : tensor<32xf32>
      %24 = math.log2 %12 : tensor<32xf32>
      %25 = arith.subf %23, %24 : tensor<32xf32>
      %26 = arith.cmpf oeq, %12, %18 : tensor<32xf32>
      %27 = arith.select %26, %16, %25 : tensor<32xi1>, tensor<32xf32>
      %28 = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %output : tensor<2x20x8xf32> at(%item, %c0_i32, %c0_i32 : i32, i32, i32) live(%c20_i32 : i32) -> tensor<32x8xf32>
      %29 = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %d_output : tensor<2x20x8xf32> at(%item, %c0_i32, %c0_i32 : i32, i32, i32) live(%c20_i32 : i32) -> tensor<32x8xf32>
      %30 = arith.mulf %28, %29 : tensor<32x8xf32>
      %31 = attn.reduce {kind = "add"} %30 : tensor<32x8xf32> -> tensor<32xf32>
      %32 = arith.select %26, %18, %31 : tensor<32xi1>, tensor<32xf32>
      attn.store {rows = array<i64: 2>} %27 : tensor<32xf32> into(%arg9 : tensor<4x2x96xf32>) at(%c0_i32, %item, %c0_i32 : i32, i32, i32) live(%c20_i32 : i32)
      %c1_i32_3 = arith.constant 1 : i32
      attn.store {rows = array<i64: 2>} %20 : tensor<32xf32> into(%arg9 : tensor<4x2x96xf32>) at(%c1_i32_3, %item, %c0_i32 : i32, i32, i32) live(%c20_i32 : i32)
      attn.store {rows = array<i64: 2>} %32 : tensor<32xf32> into(%arg9 : tensor<4x2x96xf32>) at(%c2_i32, %item, %c0_i32 : i32, i32, i32) live(%c20_i32 : i32)
      %33 = attn.iota -> tensor<1x96xi32>
      %34 = arith.minsi %item, %c1_i32_3 : i32
      %35 = arith.maxsi %34, %c0_i32 : i32
      %c19_i32 = arith.constant 19 : i32
      %36 = attn.broadcast %c19_i32 : i32 -> tensor<1x96xi32>
      %37 = arith.minsi %33, %36 : tensor<1x96xi32>
      %38 = attn.broadcast %c0_i32 : i32 -> tensor<1x96xi32>
      %39 = arith.maxsi %37, %38 : tensor<1x96xi32>
      %40 = attn.gather %max : tensor<2x20xf32> at(%35, %39 : i32, tensor<1x96xi32>) -> tensor<1x96xf32>
      %41 = math.absf %40 : tensor<1x96xf32>
      %42 = attn.broadcast %cst : f32 -> tensor<1x96xf32>
      %43 = arith.cmpf ogt, %41, %42 : tensor<1x96xf32>
      %44 = attn.broadcast %cst_0 : f32 -> tensor<1x96xf32>
      %45 = arith.cmpf oeq, %40, %44 : tensor<1x96xf32>
      %46 = attn.broadcast %cst_1 : f32 -> tensor<1x96xf32>
      %47 = arith.select %45, %46, %40 : tensor<1x96xi1>, tensor<1x96xf32>
      %48 = arith.select %43, %47, %46 : tensor<1x96xi1>, tensor<1x96xf32>
      %49 = math.absf %48 : tensor<1x96xf32>
      %50 = attn.reduce {kind = "max"} %49 : tensor<1x96xf32> -> tensor<1xf32>
      %c3_i32 = arith.constant 3 : i32
      attn.store %50 : tensor<1xf32> into(%arg9 : tensor<4x2x96xf32>) at(%c3_i32, %item, %c0_i32 : i32, i32, i32)
      attn.yield
    } -> tensor<4x2x96xf32>
    %2 = tensor.empty() : tensor<1x96xf32>
    %3 = attn.grid count(%c2_i32 : i32) outs(%2 : tensor<1x96xf32>) {
    ^bb0(%item: i32, %arg9: tensor<1x96xf32>):
      %11 = arith.subi %item, %item : i32
      %first_key = arith.constant 0 : i32
      %12 = arith.subi %first_key, %11 : i32
      %c48_i32 = arith.constant 48 : i32
      %first_query = arith.muli %12, %c48_i32 : i32
      %c20_i32 = arith.constant 20 : i32
      %13 = arith.subi %c20_i32, %first_query : i32
      %14 = arith.minsi %13, %c48_i32 : i32
      %15 = arith.maxsi %14, %first_key : i32
      %query = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %q : tensor<2x20x8xf32> at(%item, %first_query, %first_key : i32, i32, i32) live(%15 : i32) -> tensor<48x8xf32>
      %output_gradient = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %d_output : tensor<2x20x8xf32> at(%item, %first_query, %first_key : i32, i32, i32) live(%15 : i32) -> tensor<48x8xf32>
      %shift = attn.load {rows = array<i64: 2>} %1 : tensor<4x2x96xf32> at(%first_key, %item, %first_query : i32, i32, i32) live(%15 : i32) -> tensor<48xf32>
      %c1_i32_0 = arith.constant 1 : i32
      %origin = attn.load {rows = array<i64: 2>} %1 : tensor<4x2x96xf32> at(%c1_i32_0, %item, %first_query : i32, i32, i32) live(%15 : i32) -> tensor<48xf32>
      %delta = attn.load {rows = array<i64: 2>} %1 : tensor<4x2x96xf32> at(%c2_i32, %item, %first_query : i32, i32, i32) live(%15 : i32) -> tensor<48xf32>
      %cst = arith.constant 0.000000e+00 : f32
      %16 = attn.broadcast %cst : f32 -> tensor<48xf32>
      %17 = arith.cmpf une, %origin, %16 : tensor<48xf32>
      %far = attn.any %17 : tensor<48xi1> -> i1
      %18 = scf.for %arg10 = %first_key to %c1_i32_0 step %c1_i32_0 iter_args(%arg11 = %16) -> (tensor<48xf32>)  : i32 {
        %20 = arith.subi %c20_i32, %first_key : i32
        %c64_i32 = arith.constant 64 : i32
        %live_keys = arith.minsi %20, %c64_i32 : i32
        %partial = arith.cmpi slt, %live_keys, %c64_i32 : i32
        %key = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %k : tensor<2x20x8xf32> at(%item, %first_key, %first_key : i32, i32, i32) live(%live_keys : i32) -> tensor<64x8xf32>
        %qk = attn.matmul {transpose_rhs} ins(%query, %key : tensor<48x8xf32>, tensor<64x8xf32>) -> tensor<48x64xf32>
        %value = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %v : tensor<2x20x8xf32> at(%item, %first_key, %first_key : i32, i32, i32) live(%live_keys : i32) -> tensor<64x8xf32>
        %dp = attn.matmul {transpose_rhs} ins(%output_gradient, %value : tensor<48x8xf32>, tensor<64x8xf32>) -> tensor<48x64xf32>
        %21 = attn.broadcast %scale : f32 -> tensor<48x64xf32>
        %22 = arith.mulf %qk, %21 fastmath<contract> : tensor<48x64xf32>
        %23 = attn.iota -> tensor<1x64xi32>
        %24 = attn.broadcast %first_key : i32 -> tensor<1x64xi32>
        %25 = arith.addi %23, %24 : tensor<1x64xi32>
        %c19_i32 = arith.constant 19 : i32
        %26 = attn.broadcast %c19_i32 : i32 -> tensor<1x64xi32>
        %27 = arith.minsi %25, %26 : tensor<1x64xi32>
        %28 = arith.maxsi %27, %24 : tensor<1x64xi32>
        %29 = attn.gather %bias : tensor<20xf32> at(%28 : tensor<1x64xi32>) -> tensor<1x64xf32>
        %30 = attn.broadcast %29 : tensor<1x64xf32> -> tensor<48x64xf32>
        %31 = arith.addf %22, %30 fastmath<contract> : tensor<48x64xf32>
        %32 = scf.if %far -> (tensor<48x64xf32>) {
          %49 = attn.broadcast %origin : tensor<48xf32> -> tensor<48x64xf32>
          %50 = arith.subf %31, %49 : tensor<48x64xf32>
          scf.yield %50 : tensor<48x64xf32>
        } else {
          scf.yield %31 : tensor<48x64xf32>
        }
        %cst_1 = arith.constant 1.44269502 : f32
        %33 = attn.broadcast %cst_1 : f32 -> tensor<48x64xf32>
        %34 = attn.broadcast %shift : tensor<48xf32> -> tensor<48x64xf32>
        %35 = math.fma %32, %33, %34 : tensor<48x64xf32>
        %weights = math.exp2 %35 : tensor<48x64xf32>
        %36 = attn.iota -> tensor<48xi32>
        %37 = attn.broadcast %15 : i32 -> tensor<48xi32>
        %38 = arith.cmpi slt, %36, %37 : tensor<48xi32>
        %39 = attn.broadcast %delta : tensor<48xf32> -> tensor<48x64xf32>
        %40 = arith.subf %dp, %39 : tensor<48x64xf32>
        %41 = arith.mulf %weights, %40 : tensor<48x64xf32>
        %42 = scf.if %partial -> (tensor<48x64xf32>) {
          %49 = attn.broadcast %live_keys : i32 -> tensor<1x64xi32>
          %50 = arith.cmpi slt, %23, %49 : tensor<1x64xi32>
          %51 = attn.broadcast %50 : tensor<1x64xi1> -> tensor<48x64xi1>
          %52 = attn.broadcast %cst : f32 -> tensor<48x64xf32>
          %53 = arith.select %51, %41, %52 : tensor<48x64xi1>, tensor<48x64xf32>
          scf.yield %53 : tensor<48x64xf32>
        } else {
          scf.yield %41 : tensor<48x64xf32>
        }
        %43 = attn.broadcast %38 : tensor<48xi1> -> tensor<48x64xi1>
        %44 = attn.broadcast %cst : f32 -> tensor<48x64xf32>
        %45 = arith.select %43, %42, %44 : tensor<48x64xi1>, tensor<48x64xf32>
        %46 = math.absf %45 : tensor<48x64xf32>
        %47 = attn.reduce {kind = "add"} %46 : tensor<48x64xf32> -> tensor<48xf32>
        %48 = arith.addf %arg11, %47 : tensor<48xf32>
        scf.yield %48 : tensor<48xf32>
      }
      %19 = arith.muli %item, %c48_i32 : i32
      attn.store {rows = array<i64: 1>} %18 : tensor<48xf32> into(%arg9 : tensor<1x96xf32>) at(%first_key, %19 : i32, i32)
      attn.yield
    } -> tensor<1x96xf32>
    %4 = tensor.empty() : tensor<1xf32>
    %c1_i32 = arith.constant 1 : i32
    %5 = attn.grid count(%c1_i32 : i32) outs(%4 : tensor<1xf32>) {
    ^bb0(%item: i32, %arg9: tensor<1xf32>):
      %cst = arith.constant 0.000000e+00 : f32
      %11 = attn.broadcast %cst : f32 -> tensor<1x512xf32>
      %c0_i32 = arith.constant 0 : i32
      %12 = scf.for %arg10 = %c0_i32 to %c1_i32 step %c1_i32 iter_args(%arg11 = %11) -> (tensor<1x512xf32>)  : i32 {
        %16 = scf.for %arg12 = %c0_i32 to %c1_i32 step %c1_i32 iter_args(%arg13 = %arg11) -> (tensor<1x512xf32>)  : i32 {
          %17 = attn.iota -> tensor<1x512xi32>
          %c512_i32 = arith.constant 512 : i32
          %18 = arith.muli %arg12, %c512_i32 : i32
          %19 = attn.broadcast %18 : i32 -> tensor<1x512xi32>
          %20 = arith.addi %17, %19 : tensor<1x512xi32>
          %c96_i32 = arith.constant 96 : i32
          %21 = attn.broadcast %c96_i32 : i32 -> tensor<1x512xi32>
          %22 = arith.cmpi slt, %20, %21 : tensor<1x512xi32>
          %c95_i32 = arith.constant 95 : i32
          %23 = attn.broadcast %c95_i32 : i32 -> tensor<1x512xi32>
          %24 = arith.minsi %20, %23 : tensor<1x512xi32>
          %25 = attn.broadcast %c0_i32 : i32 -> tensor<1x512xi32>
          %26 = arith.maxsi %24, %25 : tensor<1x512xi32>
          %27 = attn.gather %3 : tensor<1x96xf32> at(%c0_i32, %26 : i32, tensor<1x512xi32>) -> tensor<1x512xf32>
          %28 = arith.select %22, %27, %11 : tensor<1x512xi1>, tensor<1x512xf32>
          %29 = arith.addf %arg13, %28 : tensor<1x512xf32>
          scf.yield %29 : tensor<1x512xf32>
        }
        scf.yield %16 : tensor<1x512xf32>
      }
      %13 = attn.reduce {kind = "add"} %12 : tensor<1x512xf32> -> tensor<1xf32>
      %cst_0 = arith.constant 8.67361737E-19 : f32
      %14 = attn.broadcast %cst_0 : f32 -> tensor<1xf32>
      %15 = arith.maximumf %13, %14 : tensor<1xf32>
      attn.store %15 : tensor<1xf32> into(%arg9 : tensor<1xf32>) at(%item : i32)
      attn.yield
    } -> tensor<1xf32>
    %6 = tensor.empty() : tensor<20xi64>
    %7 = attn.grid count(%c1_i32 : i32) outs(%6 : tensor<20xi64>) {
    ^bb0(%item: i32, %arg9: tensor<20xi64>):
      %c0_i32 = arith.constant 0 : i32
      %c20_i32 = arith.constant 20 : i32
      scf.for %arg10 = %c0_i32 to %c20_i32 step %c1_i32  : i32 {
        %c0_i64 = arith.constant 0 : i64
        attn.store %c0_i64 : i64 into(%arg9 : tensor<20xi64>) at(%arg10 : i32)
      }
      attn.yield
    } -> tensor<20xi64>
    %8 = attn.grid {in_place} count(%c2_i32 : i32) outs(%7 : tensor<20xi64>) {
    ^bb0(%item: i32, %arg9: tensor<20xi64>):
      %11 = arith.subi %item, %item : i32
      %first_key = arith.constant 0 : i32
      %12 = arith.subi %first_key, %11 : i32
      %c48_i32 = arith.constant 48 : i32
      %first_query = arith.muli %12, %c48_i32 : i32
      %c20_i32 = arith.constant 20 : i32
      %13 = arith.subi %c20_i32, %first_query : i32
      %14 = arith.minsi %13, %c48_i32 : i32
      %15 = arith.maxsi %14, %first_key : i32
      %query = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %q : tensor<2x20x8xf32> at(%item, %first_query, %first_key : i32, i32, i32) live(%15 : i32) -> tensor<48x8xf32>
      %output_gradient = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %d_output : tensor<2x20x8xf32> at(%item, %first_query, %first_key : i32, i32, i32) live(%15 : i32) -> tensor<48x8xf32>
      %shift = attn.load {rows = array<i64: 2>} %1 : tensor<4x2x96xf32> at(%first_key, %item, %first_query : i32, i32, i32) live(%15 : i32) -> tensor<48xf32>
      %origin = attn.load {rows = array<i64: 2>} %1 : tensor<4x2x96xf32> at(%c1_i32, %item, %first_query : i32, i32, i32) live(%15 : i32) -> tensor<48xf32>
      %delta = attn.load {rows = array<i64: 2>} %1 : tensor<4x2x96xf32> at(%c2_i32, %item, %first_query : i32, i32, i32) live(%15 : i32) -> tensor<48xf32>
      %cst = arith.constant 0.000000e+00 : f32
      %16 = attn.broadcast %cst : f32 -> tensor<48xf32>
      %17 = arith.cmpf une, %origin, %16 : tensor<48xf32>
      %far = attn.any %17 : tensor<48xi1> -> i1
      %18 = attn.load %5 : tensor<1xf32> at(%first_key : i32) -> f32
      scf.for %arg10 = %first_key to %c1_i32 step %c1_i32  : i32 {
        %19 = arith.subi %c20_i32, %first_key : i32
        %c64_i32 = arith.constant 64 : i32
        %live_keys = arith.minsi %19, %c64_i32 : i32
        %partial = arith.cmpi slt, %live_keys, %c64_i32 : i32
        %key = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %k : tensor<2x20x8xf32> at(%item, %first_key, %first_key : i32, i32, i32) live(%live_keys : i32) -> tensor<64x8xf32>
        %qk = attn.matmul {transpose_rhs} ins(%query, %key : tensor<48x8xf32>, tensor<64x8xf32>) -> tensor<48x64xf32>
        %value = attn.load {columns = array<i64: 2>, rows = array<i64: 1>} %v : tensor<2x20x8xf32> at(%item, %first_key, %first_key : i32, i32, i32) live(%live_keys : i32) -> tensor<64x8xf32>
        %dp = attn.matmul {transpose_rhs} ins(%output_gradient, %value : tensor<48x8xf32>, tensor<64x8xf32>) -> tensor<48x64xf32>
        %20 = attn.broadcast %scale : f32 -> tensor<48x64xf32>
        %21 = arith.mulf %qk, %20 fastmath<contract> : tensor<48x64xf32>
        %22 = attn.iota -> tensor<1x64xi32>
        %23 = attn.broadcast %first_key : i32 -> tensor<1x64xi32>
        %24 = arith.addi %22, %23 : tensor<1x64xi32>
        %c19_i32 = arith.constant 19 : i32
        %25 = attn.broadcast %c19_i32 : i32 -> tensor<1x64xi32>
        %26 = arith.minsi %24, %25 : tensor<1x64xi32>
        %27 = arith.maxsi %26, %23 : tensor<1x64xi32>
        %28 = attn.gather %bias : tensor<20xf32> at(%27 : tensor<1x64xi32>) -> tensor<1x64xf32>
        %29 = attn.broadcast %28 : tensor<1x64xf32> -> tensor<48x64xf32>
        %30 = arith.addf %21, %29 fastmath<contract> : tensor<48x64xf32>
        %31 = scf.if %far -> (tensor<48x64xf32>) {
          %52 = attn.broadcast %origin : tensor<48xf32> -> tensor<48x64xf32>
          %53 = arith.subf %30, %52 : tensor<48x64xf32>
          scf.yield %53 : tensor<48x64xf32>
        } else {
          scf.yield %30 : tensor<48x64xf32>
        }
        %cst_0 = arith.constant 1.44269502 : f32
        %32 = attn.broadcast %cst_0 : f32 -> tensor<48x64xf32>
        %33 = attn.broadcast %shift : tensor<48xf32> -> tensor<48x64xf32>
        %34 = math.fma %31, %32, %33 : tensor<48x64xf32>
        %weights = math.exp2 %34 : tensor<48x64xf32>
        %35 = attn.iota -> tensor<48xi32>
        %36 = attn.broadcast %15 : i32 -> tensor<48xi32>
        %37 = arith.cmpi slt, %35, %36 : tensor<48xi32>
        %38 = attn.broadcast %delta : tensor<48xf32> -> tensor<48x64xf32>
        %39 = arith.subf %dp, %38 : tensor<48x64xf32>
        %40 = arith.mulf %weights, %39 : tensor<48x64xf32>
        %41 = scf.if %partial -> (tensor<48x64xf32>) {
          %52 = attn.broadcast %live_keys : i32 -> tensor<1x64xi32>
          %53 = arith.cmpi slt, %22, %52 : tensor<1x64xi32>
          %54 = attn.broadcast %53 : tensor<1x64xi1> -> tensor<48x64xi1>
          %55 = attn.broadcast %cst : f32 -> tensor<48x64xf32>
          %56 = arith.select %54, %40, %55 : tensor<48x64xi1>, tensor<48x64xf32>
          scf.yield %56 : tensor<48x64xf32>
        } else {
          scf.yield %40 : tensor<48x64xf32>
        }
        %42 = attn.broadcast %37 : tensor<48xi1> -> tensor<48x64xi1>
        %43 = attn.broadcast %cst : f32 -> tensor<48x64xf32>
        %44 = arith.select %42, %41, %43 : tensor<48x64xi1>, tensor<48x64xf32>
        %cst_1 = arith.constant 0x7F800000 : f32
        %45 = arith.cmpf olt, %18, %cst_1 : f32
        %cst_2 = arith.constant 1.1529215E+18 : f32
        %46 = arith.divf %cst_2, %18 : f32
        %47 = attn.broadcast %46 : f32 -> tensor<48x64xf32>
        %48 = arith.mulf %44, %47 : tensor<48x64xf32>
        %49 = attn.broadcast %45 : i1 -> tensor<48x64xi1>
        %50 = arith.select %49, %48, %43 : tensor<48x64xi1>, tensor<48x64xf32>
        %51 = arith.fptosi %50 : tensor<48x64xf32> to tensor<48x64xi64>
        attn.scatter_add %51 : tensor<48x64xi64> into(%arg9 : tensor<20xi64>) at(%27 : tensor<1x64xi32>)
      }
      attn.yield
    } -> tensor<20xi64>
    %9 = tensor.empty() : tensor<20xf32>
    %10 = attn.grid count(%c1_i32 : i32) outs(%9 : tensor<20xf32>) {
    ^bb0(%item: i32, %arg9: tensor<20xf32>):
      %c0_i32 = arith.constant 0 : i32
      %c20_i32 = arith.constant 20 : i32
      scf.for %arg10 = %c0_i32 to %c20_i32 step %c1_i32  : i32 {
        %11 = attn.load %8 : tensor<20xi64> at(%arg10 : i32) -> i64
        %12 = arith.sitofp %11 : i64 to f32
        %13 = attn.load %5 : tensor<1xf32> at(%c0_i32 : i32) -> f32
        %cst = arith.constant 8.67361737E-19 : f32
        %14 = arith.mulf %13, %cst : f32
        %15 = arith.mulf %12, %14 : f32
        attn.store %15 : f32 into(%arg9 : tensor<20xf32>) at(%arg10 : i32)
      }
      attn.yield
    } -> tensor<20xf32>
    return %10 : tensor<20xf32>
  }
}
