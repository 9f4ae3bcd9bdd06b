// RUN: attn-opt %s --attn-import-iree --split-input-file --verify-diagnostics

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = memref<2x100x16xf32>

func.func @buffers(%t: !t, %scale: f32) {
  // expected-error @+1 {{works on buffers; import it before bufferization}}
  iree_linalg_ext.attention <indexing_maps = [#q, #k, #v, #s, #o]>
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

func.func @config(%t: !t, %scale: f32) {
  // expected-error @+1 {{unknown decomposition_config key 'z'}}
  %out = iree_linalg_ext.attention <indexing_maps = [#q, #k, #v, #s, #o], decomposition_config = {z}>
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> !t
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

func.func @arguments(%t: !t, %scale: f32) {
  // expected-error @+1 {{must take one score in its region, but takes 2 arguments}}
  %out = iree_linalg_ext.attention <indexing_maps = [#q, #k, #v, #s, #o]>
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32, %other: f32):
    iree_linalg_ext.yield %score : f32
  } -> !t
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

func.func @yields(%t: !t, %scale: f32, %number: i32) {
  // expected-error @+1 {{must yield a float from its region, but yields i32}}
  %out = iree_linalg_ext.attention <indexing_maps = [#q, #k, #v, #s, #o]>
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %number : i32
  } -> !t
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
#mask = affine_map<(b, m, k1, k2, n) -> (m, k2)>
!t = tensor<2x100x16xf32>
!mask = tensor<?x100xi1, #iree_encoding.packed_storage>

func.func @packed(%t: !t, %scale: f32, %mask: !mask) {
  // expected-error @+1 {{has a packed mask, which needs a static shape}}
  %out = iree_linalg_ext.attention <indexing_maps = [#q, #k, #v, #s, #mask, #o]>
      ins(%t, %t, %t, %scale, %mask : !t, !t, !t, f32, !mask) outs(%t : !t) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> !t
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

func.func private @callee(f32) -> f32

func.func @external(%t: !t, %scale: f32) {
  %out = iree_linalg_ext.attention <indexing_maps = [#q, #k, #v, #s, #o]>
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    // expected-error @+1 {{cannot be inlined into a score region: @callee must have a body of one block}}
    %new = func.call @callee(%score) : (f32) -> f32
    iree_linalg_ext.yield %new : f32
  } -> !t
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

func.func private @callee(%score: f32) -> f32 {
  // expected-error @+1 {{calls nest deeper than 16}}
  %again = call @callee(%score) : (f32) -> f32
  return %again : f32
}

func.func @recursive(%t: !t, %scale: f32) {
  %out = iree_linalg_ext.attention <indexing_maps = [#q, #k, #v, #s, #o]>
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f32):
    %new = func.call @callee(%score) : (f32) -> f32
    iree_linalg_ext.yield %new : f32
  } -> !t
  return
}

// -----

#q = affine_map<(m, k1, k2, n) -> (m, k1)>
#k = affine_map<(m, k1, k2, n) -> (k2, k1)>
#v = affine_map<(m, k1, k2, n) -> (k2, n)>
#s = affine_map<(m, k1, k2, n) -> ()>
#mask = affine_map<(m, k1, k2, n) -> (m, k2)>
#o = affine_map<(m, k1, k2, n) -> (m, n)>
!t = tensor<16x16xf32>

func.func @unsigned_mask(%t: !t, %scale: f32, %mask: tensor<16x16xui8>) {
  // expected-error @+1 {{has a mask of ui8, but arith takes only signless integers}}
  %out = iree_linalg_ext.attention <indexing_maps = [#q, #k, #v, #s, #mask, #o]>
      ins(%t, %t, %t, %scale, %mask : !t, !t, !t, f32, tensor<16x16xui8>) outs(%t : !t) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> !t
  return
}
