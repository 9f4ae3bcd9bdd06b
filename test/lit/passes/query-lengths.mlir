// RUN: attn-opt %s | FileCheck %s
// RUN: attn-opt %s --attn-tile | FileCheck %s --check-prefix=TILED

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#b = affine_map<(b, m, k1, k2, n) -> (b)>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

// A padded row is not read, keeps the empty state, and is stored all the same.
// CHECK-LABEL: func.func @padded
// CHECK:       f32) query_lengths(%{{.*}} : tensor<2xi32>) outs
// TILED-LABEL: func.func @padded
// TILED:       %q = attn.load {{.*}} live(%[[LIVE:[^ ]*]] : i32)
// TILED:       attn.online_attention
// TILED:       arith.select {{.*}} tensor<64x16xf32>
// TILED:       attn.store
// TILED-NOT:   live(%[[LIVE]] :
// TILED:       return
func.func @padded(%t: !t, %scale: f32, %lengths: tensor<2xi32>) -> !t {
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #b, #o]}
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) query_lengths(%lengths : tensor<2xi32>) outs(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// Version 0.1 wrote one count fewer, in the generic form and in bytecode.
// CHECK-LABEL: func.func @without_the_clause
// CHECK:       f32) key_lengths(%{{.*}} : tensor<2xi32>) outs
func.func @without_the_clause(%t: !t, %scale: f32, %lengths: tensor<2xi32>) -> !t {
  %out = "attn.attention"(%t, %t, %t, %scale, %lengths, %t) ({
  ^bb0(%score: f32):
    "attn.yield"(%score) : (f32) -> ()
  }, {}, {}) {indexing_maps = [#q, #k, #v, #s, #b, #o], operandSegmentSizes = array<i32: 4, 1, 0, 0, 0, 0, 0, 1>}
      : (!t, !t, !t, f32, tensor<2xi32>, !t) -> !t
  return %out : !t
}
