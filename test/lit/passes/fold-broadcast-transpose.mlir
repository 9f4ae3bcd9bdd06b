// RUN: attn-opt %s --attn-fold-broadcast-transpose --mlir-print-local-scope | FileCheck %s

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

// CHECK-LABEL: func.func @chain
// CHECK-NOT:   linalg
// CHECK:       attn.attention {indexing_maps = [{{.*}} -> (d0, d1, d2)>, {{.*}} -> (d2, d3)>, {{.*}} -> (d0, d3, d4)>,
// CHECK-SAME:    ins(%t, %k, %t, %scale :
func.func @chain(%t: !t, %k: tensor<16x100xf32>, %scale: f32) -> !t {
  %flat = tensor.empty() : tensor<100x16xf32>
  %transposed = linalg.transpose ins(%k : tensor<16x100xf32>) outs(%flat : tensor<100x16xf32>) permutation = [1, 0]
  %repeated = linalg.broadcast ins(%transposed : tensor<100x16xf32>) outs(%t : !t) dimensions = [0]
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%t, %repeated, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// CHECK-LABEL: func.func @consumer
// CHECK:       %[[OUT:.*]] = attn.attention {{.*}} -> (d1, d4, d0)>]}
// CHECK:       } -> tensor<100x16x2xf32>
// CHECK-NEXT:  return %[[OUT]]
func.func @consumer(%t: !t, %scale: f32) -> tensor<100x16x2xf32> {
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  %init = tensor.empty() : tensor<100x16x2xf32>
  %moved = linalg.transpose ins(%out : !t) outs(%init : tensor<100x16x2xf32>) permutation = [1, 2, 0]
  return %moved : tensor<100x16x2xf32>
}

// CHECK-LABEL: func.func @output_used_twice
// CHECK:       linalg.transpose ins(%out :
func.func @output_used_twice(%t: !t, %scale: f32, %init: tensor<100x16x2xf32>) -> (!t, tensor<100x16x2xf32>) {
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  %moved = linalg.transpose ins(%out : !t) outs(%init : tensor<100x16x2xf32>) permutation = [1, 2, 0]
  return %out, %moved : !t, tensor<100x16x2xf32>
}

// Without K's keys, d3 would have no role.
// CHECK-LABEL: func.func @broadcast_along_keys
// CHECK:       ins(%t, %repeated, %t, %scale :
func.func @broadcast_along_keys(%t: !t, %k: tensor<2x16xf32>, %scale: f32) -> !t {
  %repeated = linalg.broadcast ins(%k : tensor<2x16xf32>) outs(%t : !t) dimensions = [1]
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%t, %repeated, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

#same = affine_map<(b, m, n) -> (b, m, n)>
#first = affine_map<(b, m, n) -> (0, m, n)>

// CHECK-LABEL: func.func @not_copies
// CHECK:       ins(%negated, %slice, %t, %scale :
func.func @not_copies(%t: !t, %scale: f32) -> !t {
  %negated = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%t : !t) outs(%t : !t) {
  ^bb0(%in: f32, %unused: f32):
    %minus = arith.negf %in : f32
    linalg.yield %minus : f32
  } -> !t
  %slice = linalg.generic {indexing_maps = [#first, #same], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%t : !t) outs(%t : !t) {
  ^bb0(%in: f32, %unused: f32):
    linalg.yield %in : f32
  } -> !t
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%negated, %slice, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// CHECK-LABEL: func.func @repeat_kv
// CHECK-NOT:   linalg
// CHECK:       %[[OUT:.*]] = attn.attention {{.*}} ins(%t, %kv, %kv, %scale :
// CHECK:       tensor.collapse_shape %[[OUT]]
func.func @repeat_kv(%t: !t, %kv: tensor<1x100x16xf32>, %scale: f32) -> !t {
  %init = tensor.empty() : tensor<1x2x100x16xf32>
  %repeated = linalg.broadcast ins(%kv : tensor<1x100x16xf32>) outs(%init : tensor<1x2x100x16xf32>) dimensions = [1]
  %joined = tensor.collapse_shape %repeated [[0, 1], [2], [3]] : tensor<1x2x100x16xf32> into !t
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%t, %joined, %joined, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
