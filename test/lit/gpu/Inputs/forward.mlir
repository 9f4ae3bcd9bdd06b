// The shape of a forward pass, without its softmax: out = exp(Q Kᵀ) V, for 128 rows at a time.
!rows = tensor<?x64xf16>
!acc = tensor<128x64xf32>

func.func @forward(%qs: !rows, %ks: !rows, %vs: !rows, %init: !rows, %tiles: i32, %keys: i32) -> !rows {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %c128 = arith.constant 128 : i32
  %result = attn.grid {decomposition_config = {stages = 2}} count(%tiles : i32) outs(%init : !rows) {
  ^bb0(%tile: i32, %out: !rows):
    %row = arith.muli %tile, %c128 : i32
    %zero = arith.constant dense<0.0> : !acc
    %q = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %qs : !rows at(%row, %c0 : i32, i32) -> tensor<128x64xf16>
    %total = scf.for %key = %c0 to %keys step %c64 iter_args(%acc = %zero) -> (!acc) : i32 {
      %k = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %ks : !rows at(%key, %c0 : i32, i32) -> tensor<64x64xf16>
      %qk = attn.matmul {transpose_rhs} ins(%q, %k : tensor<128x64xf16>, tensor<64x64xf16>) -> !acc
      %weights = math.exp %qk : !acc
      %v = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %vs : !rows at(%key, %c0 : i32, i32) -> tensor<64x64xf16>
      %pv = attn.matmul ins(%weights, %v : !acc, tensor<64x64xf16>) plus(%acc : !acc) -> !acc
      scf.yield %pv : !acc
    }
    %rounded = arith.truncf %total : !acc to tensor<128x64xf16>
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %rounded : tensor<128x64xf16> into(%out : !rows) at(%row, %c0 : i32, i32)
    attn.yield
  } -> !rows
  return %result : !rows
}
