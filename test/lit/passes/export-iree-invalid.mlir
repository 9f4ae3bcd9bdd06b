// RUN: attn-opt %s --attn-export-iree --split-input-file --verify-diagnostics

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x100x256xf32>

func.func @large_head(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  // expected-error @+1 {{on a CPU, IREE gives wrong values for a head size that is dynamic or over 128; for a GPU, pass for-gpu=true}}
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
!t = tensor<2x100x16xf8E4M3FN>

func.func @eight_bits(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  // expected-error @+1 {{with 8-bit queries, IREE scales the score after its region}}
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    %capped = math.tanh %score : f32
    attn.yield %capped : f32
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

func.func @weight(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  // expected-error @+1 {{IREE's attention has no weight region}}
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } weight {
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

func.func @scaled_by_position(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t) -> !t {
  // expected-error @+1 {{IREE's indices go stale when it tiles, and this score region does more than add a bias by position}}
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    %key = attn.index 3 : index
    %number = arith.index_cast %key : index to i32
    %factor = arith.sitofp %number : i32 to f32
    %scaled = arith.mulf %score, %factor : f32
    attn.yield %scaled : f32
  } -> !t
  return %out : !t
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
#b = affine_map<(b, m, k1, k2, n) -> (b)>
!t = tensor<2x100x16xf32>

func.func @lengths(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !t, %n: tensor<2xi32>) -> !t {
  // expected-error @+1 {{IREE's attention has no key_lengths}}
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #b, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) key_lengths(%n : tensor<2xi32>) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<100x16xf32>
!out = tensor<2x100x16xf32>

func.func @copies(%q: !t, %k: !t, %v: !t, %scale: f32, %init: !out) -> !out {
  // expected-error @+1 {{IREE needs each dimension in Q, K or V, and d0 is only in the output}}
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !out) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !out
  return %out : !out
}

// -----

func.func @tiled() -> tensor<4xi32> {
  // expected-error @+1 {{cannot be exported: export before splitting and tiling}}
  %rows = attn.iota -> tensor<4xi32>
  return %rows : tensor<4xi32>
}
