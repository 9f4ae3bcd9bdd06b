// RUN: attn-opt %s --attn-split-kv --attn-tile | FileCheck %s
// RUN: attn-opt %s --attn-split-kv | FileCheck %s --check-prefix=SPLIT

// A mixed batch is planned, attended to, and merged where it was split. V is the first two columns of K.
// CHECK-LABEL: @mixed
// CHECK:       attn.grid
// CHECK:       attn.grid
// CHECK:       attn.load {{.*}}%k {{.*}} -> tensor<64x4xf32>
// CHECK:       attn.load {{.*}}%k {{.*}} -> tensor<64x2xf32>
// CHECK:       attn.online_attention
// CHECK:       attn.grid {in_place}
// CHECK:       attn.merge
func.func @mixed(%q: tensor<?x4xf32>, %k: tensor<?x16x4xf32>, %s: f32, %lens: tensor<?xi32>, %offsets: tensor<?xi32>,
    %table: tensor<?x?xi32>, %o: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %r = attn.attention {band = #attn.band<right = 0, align = end>, indexing_maps = [
      affine_map<(b, m, k, l, n) -> (m, k)>, affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>, affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b)>, affine_map<(b, m, k, l, n) -> (b)>,
      affine_map<(b, m, k, l, n) -> (b, l)>, affine_map<(b, m, k, l, n) -> (m, n)>]}
      ins(%q, %k, %k, %s : tensor<?x4xf32>, tensor<?x16x4xf32>, tensor<?x16x4xf32>, f32)
      key_lengths(%lens : tensor<?xi32>) query_offsets(%offsets : tensor<?xi32>) page_table(%table : tensor<?x?xi32>)
      outs(%o : tensor<?x2xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// A work tile merges its own segments, and a later grid those of the sequences that were split.
// CHECK-LABEL: @invariant
// CHECK:       scf.for
// CHECK:       attn.online_attention {{.*}}batch_invariant
// CHECK:       attn.merge
// CHECK:       attn.grid {in_place}
// CHECK:       attn.merge
func.func @invariant(%q: tensor<?x4xf32>, %k: tensor<?x16x4xf32>, %s: f32, %lens: tensor<?xi32>, %offsets: tensor<?xi32>,
    %table: tensor<?x?xi32>, %o: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %r = attn.attention {batch_invariant, band = #attn.band<right = 0, align = end>, indexing_maps = [
      affine_map<(b, m, k, l, n) -> (m, k)>, affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>, affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b)>, affine_map<(b, m, k, l, n) -> (b)>,
      affine_map<(b, m, k, l, n) -> (b, l)>, affine_map<(b, m, k, l, n) -> (m, n)>]}
      ins(%q, %k, %k, %s : tensor<?x4xf32>, tensor<?x16x4xf32>, tensor<?x16x4xf32>, f32)
      key_lengths(%lens : tensor<?xi32>) query_offsets(%offsets : tensor<?xi32>) page_table(%table : tensor<?x?xi32>)
      outs(%o : tensor<?x4xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}

// CHECK-LABEL: @shared
// SPLIT-LABEL: @shared
// SPLIT:       attn.grid
// SPLIT:       attn.grid
// SPLIT:       live_queries(
// SPLIT:       attn.merge
// SPLIT:       key_starts(
// SPLIT:       attn.finalize
func.func @shared(%q: tensor<?x4xf32>, %k: tensor<?x16x4xf32>, %s: f32, %lens: tensor<?xi32>, %offsets: tensor<?xi32>,
    %table: tensor<?x?xi32>, %o: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %r = attn.attention {shared_prefix = {}, band = #attn.band<right = 0, align = end>, indexing_maps = [
      affine_map<(b, m, k, l, n) -> (m, k)>, affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>, affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b)>, affine_map<(b, m, k, l, n) -> (b)>,
      affine_map<(b, m, k, l, n) -> (b, l)>, affine_map<(b, m, k, l, n) -> (m, n)>]}
      ins(%q, %k, %k, %s : tensor<?x4xf32>, tensor<?x16x4xf32>, tensor<?x16x4xf32>, f32)
      key_lengths(%lens : tensor<?xi32>) query_offsets(%offsets : tensor<?xi32>) page_table(%table : tensor<?x?xi32>)
      outs(%o : tensor<?x4xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}
