// RUN: attn-opt %s --attn-decompose --split-input-file --verify-diagnostics

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x?xf32>

func.func @dynamic_head(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  // expected-error @+1 {{needs a static, positive size for d2: head sizes are compiled in}}
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x2048xf32>

func.func @huge_head(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  // expected-error @+1 {{has a head size of 2048; the limit is 1024}}
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32, "tiled">

func.func @encoding(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  // expected-error @+1 {{has an encoding on its query; kernels address plain tensors only}}
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

func.func @pack(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  // expected-error @+1 {{has pack = 2, which must divide the group size, 1}}
  %out = attn.attention {decomposition_config = {pack = 2},
      indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x16xf32>

func.func @reserved_tag(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  // expected-error @+1 {{has 'transpose_rhs' in pv_attrs, which attn.matmul reserves}}
  %out = attn.attention {decomposition_config = {pv_attrs = {transpose_rhs}},
      indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// -----

#all = affine_map<(m, n) -> (m, n)>
#rows = affine_map<(m, n) -> (m)>
!t = tensor<4x?xf32>
!row = tensor<4xf32>

func.func @dynamic_state(%t: !t, %row: !row) -> !t {
  // expected-error @+1 {{needs a static, positive size for d1}}
  %out = attn.finalize {indexing_maps = [#all, #rows, #rows, #all]}
      ins(%t, %row, %row : !t, !row, !row) outs(%t : !t) -> !t
  return %out : !t
}

// -----

#transposed = affine_map<(m, n) -> (n, m)>
#rows = affine_map<(m, n) -> (m)>
!t = tensor<4x4xf32>
!row = tensor<4xf32>

func.func @not_a_tile(%t: !t, %row: !row, %count: i32) -> !t {
  %result = attn.grid count(%count : i32) outs(%t : !t) {
  ^bb0(%item: i32, %destination: !t):
    // expected-error @+1 {{is inside a grid, but its accumulator is not in the form that --attn-tile gives}}
    %out = attn.finalize {indexing_maps = [#transposed, #rows, #rows, #transposed]}
        ins(%t, %row, %row : !t, !row, !row) outs(%t : !t) -> !t
    attn.store {rows = array<i64: 0>, columns = array<i64: 1>} %out : !t into(%destination : !t)
        at(%item, %item : i32, i32)
    attn.yield
  } -> !t
  return %result : !t
}
