// RUN: attn-opt %s --split-input-file --verify-diagnostics

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x8x4xf32>
#r = affine_map<(b, m, k1, k2, n) -> (b, m)>
!r = tensor<2x8xf32>

func.func @unknown_operand(%t: !t, %k: !t, %r: !r, %scale: f32) {
  // expected-error @+1 {{wrt must name distinct operands among query, key, value; got sinks}}
  %d = attn.attention_backward {indexing_maps = [#q, #k, #v, #s, #o, #r, #r, #o], wrt = ["sinks"]}
      ins(%t, %k, %t, %scale : !t, !t, !t, f32) saved(%t, %r, %r : !t, !r, !r) incoming(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x8x4xf32>
#r = affine_map<(b, m, k1, k2, n) -> (b, m)>
!r = tensor<2x8xf32>

func.func @result_type(%t: !t, %k: !t, %r: !r, %scale: f32) {
  // expected-error @+1 {{each result must have its operand's type}}
  %d = attn.attention_backward {indexing_maps = [#q, #k, #v, #s, #o, #r, #r, #o], wrt = ["query"]}
      ins(%t, %k, %t, %scale : !t, !t, !t, f32) saved(%t, %r, %r : !t, !r, !r) incoming(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !r
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x8x4xf32>
#r = affine_map<(b, m, k1, k2, n) -> (b, m)>
!r = tensor<2x8xf32>

func.func @no_sum(%t: !t, %k: !t, %r: !r, %scale: f32) {
  // expected-error @+1 {{expects the output, max and sum in saved, got 2 operands}}
  %d = attn.attention_backward {indexing_maps = [#q, #k, #v, #s, #o, #r, #o], wrt = ["query"]}
      ins(%t, %k, %t, %scale : !t, !t, !t, f32) saved(%t, %r : !t, !r) incoming(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x8x4xf32>
#r = affine_map<(b, m, k1, k2, n) -> (b, m)>
!r = tensor<2x8xf32>

func.func @wide_max(%t: !t, %k: !t, %r: !r, %scale: f32) {
  // expected-error @+1 {{saved_max must have exactly the output's batch and M dimensions}}
  %d = attn.attention_backward {indexing_maps = [#q, #k, #v, #s, #o, #o, #r, #o], wrt = ["query"]}
      ins(%t, %k, %t, %scale : !t, !t, !t, f32) saved(%t, %t, %r : !t, !t, !r) incoming(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x8x4xf32>
#r = affine_map<(b, m, k1, k2, n) -> (b, m)>
!r = tensor<2x8xf32>

func.func @key_config(%t: !t, %k: !t, %r: !r, %scale: f32) {
  // expected-error @+1 {{unknown key_config key 'block'}}
  %d = attn.attention_backward {indexing_maps = [#q, #k, #v, #s, #o, #r, #r, #o], wrt = ["query"], key_config = {block = 1}}
      ins(%t, %k, %t, %scale : !t, !t, !t, f32) saved(%t, %r, %r : !t, !r, !r) incoming(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return
}

// -----

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<2x8x4xf32>
#r = affine_map<(b, m, k1, k2, n) -> (b, m)>
!r = tensor<2x8xf32>

func.func @fp8(%t: !t, %k: tensor<2x8x4xf8E4M3FN>, %r: !r, %scale: f32) {
  // expected-error @+1 {{cannot differentiate through 8-bit floats, as in its key}}
  %d = attn.attention_backward {indexing_maps = [#q, #k, #v, #s, #o, #r, #r, #o], wrt = ["query"]}
      ins(%t, %k, %t, %scale : !t, tensor<2x8x4xf8E4M3FN>, !t, f32) saved(%t, %r, %r : !t, !r, !r) incoming(%t : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return
}

// -----

func.func @in_place_argument(%t: tensor<8xi64>, %i: i32) {
  // expected-error @+1 {{with in_place, outs must be results of grids that nothing else reads}}
  %r = attn.grid {in_place} count(%i : i32) outs(%t : tensor<8xi64>) {
  ^bb0(%item: i32, %out: tensor<8xi64>):
    attn.yield
  } -> tensor<8xi64>
  return
}

// -----

func.func @scatter_of_floats(%t: tensor<8xf32>, %i: i32) {
  %r = attn.grid count(%i : i32) outs(%t : tensor<8xf32>) {
  ^bb0(%item: i32, %out: tensor<8xf32>):
    %ones = arith.constant dense<1.0> : tensor<4xf32>
    // expected-error @+1 {{adds i64 only}}
    attn.scatter_add %ones : tensor<4xf32> into(%out : tensor<8xf32>) at(%item : i32)
    attn.yield
  } -> tensor<8xf32>
  return
}
