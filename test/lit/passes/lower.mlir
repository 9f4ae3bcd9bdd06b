// RUN: attn-opt %s --attn-lower | FileCheck %s
// RUN: attn-opt %s --attn-lower | iree-opt -o /dev/null

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

// CHECK:       hal.executable.source private @[[KERNEL:[a-z_0-9]+]]
// CHECK-LABEL: func.func @one_dispatch
// CHECK:       flow.dispatch @[[KERNEL]]::
// CHECK-NOT:   flow.dispatch
func.func @one_dispatch(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
