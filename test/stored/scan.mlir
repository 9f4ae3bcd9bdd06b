!rows = tensor<32xi32>
!table = tensor<3x33xi32>
func.func @main(%numbers: !rows) -> !table {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 1 : i32
  %2 = arith.constant 2 : i32
  %last = arith.constant 32 : i32
  %empty = tensor.empty() : !table
  %table = attn.grid count(%1 : i32) outs(%empty : !table) {
  ^bb0(%item: i32, %out: !table):
    %rows = attn.load {rows = array<i64: 0>} %numbers : !rows at(%0 : i32) -> !rows
    %sums, %sum = attn.scan {kind = "add"} %rows : !rows -> !rows, i32
    %maxima, %max = attn.scan {kind = "max"} %rows : !rows -> !rows, i32
    %minima, %min = attn.scan {kind = "min"} %rows : !rows -> !rows, i32
    attn.store {rows = array<i64: 1>} %sums : !rows into(%out : !table) at(%0, %0 : i32, i32)
    attn.store {rows = array<i64: 1>} %maxima : !rows into(%out : !table) at(%1, %0 : i32, i32)
    attn.store {rows = array<i64: 1>} %minima : !rows into(%out : !table) at(%2, %0 : i32, i32)
    attn.store %sum : i32 into(%out : !table) at(%0, %last : i32, i32)
    attn.store %max : i32 into(%out : !table) at(%1, %last : i32, i32)
    attn.store %min : i32 into(%out : !table) at(%2, %last : i32, i32)
    attn.yield
  } -> !table
  return %table : !table
}
