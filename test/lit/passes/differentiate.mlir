// RUN: attn-opt %s --attn-differentiate | attn-opt | FileCheck %s
// RUN: attn-opt %s --attn-differentiate="only=backward wrt=0:1:2" --attn-decompose | FileCheck %s --check-prefix=GRIDS
// RUN: attn-opt %s --attn-differentiate="only=backward wrt=4" --attn-decompose | attn-opt \
// RUN:   | FileCheck %s --check-prefix=BIAS
// RUN: attn-opt %s --attn-differentiate="only=forward" --attn-decompose | FileCheck %s --check-prefix=FORWARD

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
#b = affine_map<(b, m, k1, k2, n) -> (b)>
!t = tensor<2x128x16xf32>

// CHECK-LABEL: func.func @capped_forward(
// CHECK:       %[[ALL:.*]]:4 = attn.attention
// CHECK:       return %[[ALL]]#0, %[[ALL]]#2, %[[ALL]]#3
// CHECK-LABEL: func.func @capped_backward(
// CHECK:       %[[D:.*]]:5 = attn.attention_backward {band = {{.*}} wrt = ["query", "key", "value", "sinks"]}
// CHECK-SAME:    saved(%output, %max, %sum : {{.*}} incoming(%d_output : {{.*}} captured(%bias : tensor<128xf32>)
// CHECK:         math.tanh
// CHECK:       %[[SINKS:.*]] = tensor.expand_shape %[[D]]#3
// CHECK:       return %[[D]]#0, %[[D]]#1, %[[D]]#2, %[[SINKS]], %[[D]]#4

// Nothing reads the LSE, so the grid has only the output, the max and the sum.
// FORWARD: :3 = attn.grid

// The statistics, then dV and dK, then dQ. The derivative of tanh reuses its value, and only edge tiles are masked.
// GRIDS-LABEL: func.func @capped(
// GRIDS:         attn.grid
// GRIDS:           attn.reduce {kind = "add"}
// GRIDS:         attn.grid
// GRIDS:           scf.for
// GRIDS-COUNT-2:     attn.matmul {transpose_rhs}
// GRIDS:             %[[T:.*]] = math.tanh
// GRIDS:             math.exp2
// GRIDS:             %[[MINUS:.*]] = arith.negf %[[T]]
// GRIDS:             math.fma %[[MINUS]], %[[T]],
// GRIDS:             :2 = scf.if %partial
// GRIDS-COUNT-2:     attn.matmul ins({{.*}}) plus(
// GRIDS:         attn.grid
// GRIDS:           scf.for
// GRIDS-COUNT-2:     attn.matmul {transpose_rhs}
// GRIDS:             attn.matmul ins({{.*}}) plus(
// GRIDS-NOT:     attn.{{grid|matmul|scatter_add}}

// BIAS-NOT:  plus(
// BIAS:      attn.grid {in_place}
// BIAS:        attn.scatter_add %{{.*}} : tensor<64x64xi64> into(%{{.*}} : tensor<128xi64>) at(%{{.*}} : tensor<1x64xi32>)
func.func @capped(%q: !t, %k: !t, %v: !t, %logits: tensor<2x1xf32>, %bias: tensor<128xf32>) -> !t {
  %scale = arith.constant 0.25 : f32
  %sinks = tensor.collapse_shape %logits [[0, 1]] : tensor<2x1xf32> into tensor<2xf32>
  %init = tensor.empty() : !t
  %out = attn.attention {band = #attn.band<right = 0>, indexing_maps = [#q, #k, #v, #s, #b, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) sinks(%sinks : tensor<2xf32>) outs(%init : !t) {
  ^bb0(%score: f32):
    %key = attn.index 3 : index
    %own = tensor.extract %bias[%key] : tensor<128xf32>
    %capped = math.tanh %score : f32
    %biased = arith.addf %capped, %own : f32
    attn.yield %biased : f32
  } -> !t
  return %out : !t
}
