// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @grid_results(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{the result types must be the types of outs}}
  %r = attn.grid count(%i : i32) outs(%t : tensor<8x4xf32>) {
  ^bb0(%item: i32, %out: tensor<8x4xf32>):
    attn.yield
  } -> tensor<8xf32>
  return
}

// -----

func.func @grid_arguments(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{the body must take an i32 and one argument per out}}
  %r = attn.grid count(%i : i32) outs(%t : tensor<8x4xf32>) {
  ^bb0(%item: i32):
    attn.yield
  } -> tensor<8x4xf32>
  return
}

// -----

func.func @grid_yield(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{the body must end with an empty attn.yield}}
  %r = attn.grid count(%i : i32) outs(%t : tensor<8x4xf32>) {
  ^bb0(%item: i32, %out: tensor<8x4xf32>):
    attn.yield %item : i32
  } -> tensor<8x4xf32>
  return
}

// -----

func.func @dynamic_tile(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{a tile is static and has rank 1 or 2}}
  %r = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %t : tensor<8x4xf32> at(%i, %i : i32, i32) -> tensor<?x4xf32>
  return
}

// -----

func.func @position_count(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{expects 2 positions in at, got 1}}
  %r = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %t : tensor<8x4xf32> at(%i : i32) -> tensor<2x4xf32>
  return
}

// -----

func.func @position_type(%t: tensor<8x4xf32>, %i: i32, %j: index) {
  // expected-error @+1 {{each position must be i32 or tensor<2xi32>}}
  %r = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %t : tensor<8x4xf32> at(%i, %j : i32, index) -> tensor<2x4xf32>
  return
}

// -----

func.func @axes(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{rows and columns must name distinct axes of the tensor}}
  %r = attn.load {rows = array<i64: 0>, columns = array<i64: 0>} %t : tensor<8x4xf32> at(%i, %i : i32, i32) -> tensor<2x4xf32>
  return
}

// -----

func.func @pack(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{rows names at most two axes, and a positive pack goes with the second}}
  %r = attn.load {rows = array<i64: 0, 1>} %t : tensor<8x4xf32> at(%i, %i : i32, i32) -> tensor<2x4xf32>
  return
}

// -----

func.func @dynamic_columns(%t: tensor<8x?xf32>, %i: i32) {
  // expected-error @+1 {{inner column axes must be static}}
  %r = attn.load {columns = array<i64: 0, 1>} %t : tensor<8x?xf32> at(%i, %i : i32, i32) -> tensor<2x4xf32>
  return
}

// -----

func.func @load_element(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{the tile and the tensor must have one element type}}
  %r = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %t : tensor<8x4xf32> at(%i, %i : i32, i32) -> tensor<2x4xf16>
  return
}

// -----

func.func @store_target(%t: tensor<8x4xf32>, %i: i32, %x: f32) {
  // expected-error @+1 {{into must be a destination}}
  attn.store %x : f32 into(%t : tensor<8x4xf32>) at(%i, %i : i32, i32)
  return
}

// -----

func.func @gather_count(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{expects 2 positions in at, got 1}}
  %r = attn.gather %t : tensor<8x4xf32> at(%i : i32) -> tensor<2xf32>
  return
}

// -----

func.func @gather_element(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{must keep the element type}}
  %r = attn.gather %t : tensor<8x4xf32> at(%i, %i : i32, i32) -> tensor<2xf16>
  return
}

// -----

func.func @gather_position(%t: tensor<8x4xf32>, %i: i32, %j: i64) {
  // expected-error @+1 {{positions must hold i32, got i64}}
  %r = attn.gather %t : tensor<8x4xf32> at(%i, %j : i32, i64) -> tensor<2xf32>
  return
}

// -----

func.func @iota() {
  // expected-error @+1 {{must give tensor<Rxi32> or tensor<1xCxi32>}}
  %r = attn.iota -> tensor<2x2xi32>
  return
}

// -----

func.func @broadcast_shape(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{tensor<8x4xf32> does not broadcast to tensor<8x8xf32>}}
  %r = attn.broadcast %t : tensor<8x4xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @broadcast_element(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{must keep the element type}}
  %r = attn.broadcast %i : i32 -> tensor<8xf32>
  return
}

// -----

func.func @reduce_kind(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{kind must be "add" or "max", got "min"}}
  %r = attn.reduce {kind = "min"} %t : tensor<8x4xf32> -> tensor<8xf32>
  return
}

// -----

func.func @reduce_result(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{must reduce an f32 tile to tensor<8xf32>}}
  %r = attn.reduce {kind = "add"} %t : tensor<8x4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @scan_kind(%t: tensor<8xi32>) {
  // expected-error @+1 {{kind must be "add", "max" or "min", got "mul"}}
  %before, %total = attn.scan {kind = "mul"} %t : tensor<8xi32> -> tensor<8xi32>, i32
  return
}

// -----

func.func @scan(%t: tensor<8x4xi32>) {
  // expected-error @+1 {{expects tensor<Rxi32>}}
  %before, %total = attn.scan {kind = "add"} %t : tensor<8x4xi32> -> tensor<8x4xi32>, i32
  return
}

// -----

func.func @any(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{expects tensor<Rxi1>}}
  %r = attn.any %t : tensor<8x4xf32> -> i1
  return
}

// -----

func.func @matmul_ins(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{expects two float tiles of rank 2 in ins}}
  %r = attn.matmul ins(%t : tensor<8x4xf32>) -> tensor<8x4xf32>
  return
}

// -----

func.func @matmul_depth(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{reduces over 4 elements of one tile and 8 of the other}}
  %r = attn.matmul ins(%t, %t : tensor<8x4xf32>, tensor<8x4xf32>) -> tensor<8x4xf32>
  return
}

// -----

func.func @matmul_result(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{must accumulate in tensor<8x8xf32>}}
  %r = attn.matmul {transpose_rhs} ins(%t, %t : tensor<8x4xf32>, tensor<8x4xf32>) -> tensor<8x8xf16>
  return
}
