// RUN: attn-opt %s --attn-differentiate --split-input-file --verify-diagnostics

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x8x4xf32>

func.func @work_before(%q: !t, %k: !t, %v: !t, %scale: f32) -> !t {
  %init = tensor.empty() : !t
  // expected-error @+1 {{uses an argument whose gradient is wanted; only the attention may}}
  %squared = arith.mulf %q, %q : !t
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%squared, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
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
!t = tensor<2x8x4xf32>

func.func @work_after(%q: !t, %k: !t, %v: !t, %scale: f32) -> !t {
  %init = tensor.empty() : !t
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  %squared = arith.mulf %out, %out : !t
  // expected-error @+1 {{must return only the attention's output and LSE}}
  return %squared : !t
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x8x4xf32>

func.func @one_tensor_twice(%q: !t, %k: !t, %v: !t, %scale: f32) -> !t {
  %init = tensor.empty() : !t
  // expected-error @+1 {{uses an argument whose gradient is wanted}}
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %q, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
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
!t = tensor<2x8x4xf32>

func.func @no_derivative(%q: !t, %k: !t, %v: !t, %scale: f32) -> !t {
  %init = tensor.empty() : !t
  %out = attn.attention {indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    // expected-error @+1 {{has no derivative that attnc knows}}
    %odd = math.cbrt %score : f32
    attn.yield %odd : f32
  } -> !t
  return %out : !t
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x8x4xf32>
#shared = affine_map<(b, m, k1, k2, n) -> (k2, k1)>

func.func @broadcast_key(%q: !t, %k: tensor<8x4xf32>, %v: !t, %scale: f32) -> !t {
  %init = tensor.empty() : !t
  // expected-error @+1 {{cannot sum over d0, along which its key is broadcast}}
  %out = attn.attention {indexing_maps = [#q, #shared, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, tensor<8x4xf32>, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
