// The shape of the backward pass over keys: each Q and dO feeds two of four matmuls, and each query has an LSE.
!rows = tensor<?x64xf16>
!tile = tensor<64x64xf16>
!own = tensor<128x64xf16>
!acc = tensor<128x64xf32>
!sums = tensor<?x64xf32>

func.func @backward(%qs: !rows, %ks: !rows, %vs: !rows, %dos: !rows, %lses: tensor<?xf32>, %init: !sums, %tiles: i32,
                    %queries: i32) -> (!sums, !sums) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %c128 = arith.constant 128 : i32
  %results:2 = attn.grid {decomposition_config = {stages = 2}} count(%tiles : i32) outs(%init, %init : !sums, !sums) {
  ^bb0(%tile: i32, %dks: !sums, %dvs: !sums):
    %row = arith.muli %tile, %c128 : i32
    %zero = arith.constant dense<0.0> : !acc
    %k = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %ks : !rows at(%row, %c0 : i32, i32) -> !own
    %v = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %vs : !rows at(%row, %c0 : i32, i32) -> !own
    %totals:2 = scf.for %query = %c0 to %queries step %c64 iter_args(%dk = %zero, %dv = %zero) -> (!acc, !acc) : i32 {
      %q = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %qs : !rows at(%query, %c0 : i32, i32) -> !tile
      %do = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %dos : !rows at(%query, %c0 : i32, i32) -> !tile
      %lse = attn.load {columns = array<i64: 0>} %lses : tensor<?xf32> at(%query : i32) -> tensor<1x64xf32>
      %s = attn.matmul {transpose_rhs} ins(%k, %q : !own, !tile) -> !acc
      %dp = attn.matmul {transpose_rhs} ins(%v, %do : !own, !tile) -> !acc
      %all_lse = attn.broadcast %lse : tensor<1x64xf32> -> !acc
      %shifted = arith.subf %s, %all_lse : !acc
      %p = math.exp %shifted : !acc
      %ds = arith.mulf %p, %dp : !acc
      %new_dv = attn.matmul ins(%p, %do : !acc, !tile) plus(%dv : !acc) -> !acc
      %new_dk = attn.matmul ins(%ds, %q : !acc, !tile) plus(%dk : !acc) -> !acc
      scf.yield %new_dk, %new_dv : !acc, !acc
    }
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %totals#0 : !acc into(%dks : !sums) at(%row, %c0 : i32, i32)
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %totals#1 : !acc into(%dvs : !sums) at(%row, %c0 : i32, i32)
    attn.yield
  } -> !sums, !sums
  return %results#0, %results#1 : !sums, !sums
}
