// RUN: attn-opt %s --attn-tile="block-m=32 block-n=25" | FileCheck %s

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

// Four tiles of queries in each of two batches; the last is partial. The keys divide evenly, so nothing is masked.
// CHECK-LABEL: func.func @dense
// CHECK:       attn.grid count(%c8_i32 : i32)
// CHECK:         attn.load {{.*}} %q : {{.*}} live(%[[ROWS:.*]] : i32) -> tensor<32x16xf32>
// CHECK:         scf.for %{{.*}} = %c0_i32 to %c4_i32
// CHECK:           attn.load {{.*}} %k : {{.*}} i32, i32, i32) -> tensor<25x16xf32>
// CHECK:           attn.online_attention
// CHECK-NOT:       visible
// CHECK:         attn.finalize
// CHECK-NEXT:    attn.store {{.*}} live(%[[ROWS]] : i32)
func.func @dense(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// The loop ends at the tile's last query, and only partial tiles evaluate the band.
// CHECK-LABEL: func.func @causal
// CHECK:         scf.for %{{.*}} = %c0_i32 to %{{[0-9]+}} step
// CHECK:           attn.load {{.*}} %k : {{.*}} live(%live_keys : i32)
// CHECK:           attn.online_attention {{.*}} partial(%partial : i1)
// CHECK:           } visible {
func.func @causal(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {band = #attn.band<right = 0>,
      indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// CHECK-LABEL: func.func @indices_stay_absolute
// CHECK:           %[[LOCAL:.*]] = attn.index 2 : index
// CHECK-NEXT:      %[[NARROW:.*]] = arith.index_cast %[[LOCAL]]
// CHECK-NEXT:      arith.addi %[[NARROW]], %first_key
func.func @indices_stay_absolute(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    %key = attn.index 3 : index
    %number = arith.index_cast %key : index to i32
    %bias = arith.sitofp %number : i32 to f32
    %biased = arith.addf %score, %bias : f32
    attn.yield %biased : f32
  } -> !t
  return %out : !t
}
