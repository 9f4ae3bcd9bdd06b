// Each pair of queries picks blocks of three keys. Beside that, a grid adds 1 to a 1 and keeps what it found there.
#q = affine_map<(m, k1, k2, n) -> (m, k1)>
#k = affine_map<(m, k1, k2, n) -> (k2, k1)>
#v = affine_map<(m, k1, k2, n) -> (k2, n)>
#scale = affine_map<(m, k1, k2, n) -> ()>
#indices = affine_map<(m, k1, k2, n) -> (m, k2)>
#out = affine_map<(m, k1, k2, n) -> (m, n)>
!queries = tensor<4x8xf32>
!keys = tensor<9x8xf32>
func.func @main(%q: !queries, %k: !keys, %v: !keys, %indices: tensor<2x2xi32>) -> (!queries, tensor<2xi32>) {
  %scale = arith.constant 0.5 : f32
  %out = attn.attention {index_block = array<i64: 2, 3>, indexing_maps = [#q, #k, #v, #scale, #indices, #out]}
      ins(%q, %k, %v, %scale : !queries, !keys, !keys, f32) key_indices(%indices : tensor<2x2xi32>)
      outs(%q : !queries) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !queries
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %empty = tensor.empty() : tensor<2xi32>
  %counts = attn.grid count(%one : i32) outs(%empty : tensor<2xi32>) {
  ^bb0(%item: i32, %into: tensor<2xi32>):
    attn.store %one : i32 into(%into : tensor<2xi32>) at(%zero : i32)
    %before = attn.fetch_add %one : i32 into(%into : tensor<2xi32>) at(%zero : i32) -> i32
    attn.store %before : i32 into(%into : tensor<2xi32>) at(%one : i32)
    attn.yield
  } -> tensor<2xi32>
  return %out, %counts : !queries, tensor<2xi32>
}
