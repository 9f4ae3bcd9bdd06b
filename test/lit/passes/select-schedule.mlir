// RUN: attn-opt %s --attn-select-schedule=target=x86-64-v3 | FileCheck %s
// RUN: attn-opt %s --attn-select-schedule="target=sm_90 split=false" | FileCheck %s --check-prefix=GPU
// RUN: not attn-opt %s --attn-select-schedule=target=tpu 2>&1 | FileCheck %s --check-prefix=BAD

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x1000x64xf16>

// CHECK: decomposition_config = {block_m = {{[0-9]+}} : i64, block_n = 32 : i64, {{.*}}qk_attrs = {tag}
// GPU:   block_n = 32 : i64, {{.*}}max_splits = 1 : i64, {{.*}}qk_attrs = {tag}, {{.*}}workers = 264
// BAD:   error: target: got 'tpu', expected one of
func.func @keeps_what_is_given(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {decomposition_config = {block_n = 32, qk_attrs = {tag}},
      indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// CHECK-LABEL: @narrow_under_a_mask
// CHECK:       block_m = 64 : i64, block_n = 64 : i64
func.func @narrow_under_a_mask(%q: !t, %k: !t, %v: !t, %scale: f32, %mask: tensor<1000x1000xi1>, %init: !t) -> !t {
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, affine_map<(b, m, k1, k2, n) -> (m, k2)>, #o]}
      ins(%q, %k, %v, %scale, %mask : !t, !t, !t, f32, tensor<1000x1000xi1>) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
