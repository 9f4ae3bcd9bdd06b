// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @empty(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{the score region must have one block}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @no_argument(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{the score region must take (f32), but takes ()}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
    attn.yield %s : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @no_yield(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{the score region must end with attn.yield}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    "other.end"() : () -> ()
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @yield_type(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{the visible region must yield (i1), but yields (f32)}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } visible {
    attn.yield %s : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @index_of_head(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    // expected-error @+1 {{d2 is not a batch, M or K2 dimension}}
    %i = attn.index 2 : index
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @tensor_op(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    // expected-error @+1 {{is not allowed in the score region: use scalar arith, math and tensor.extract}}
    %t = tensor.empty() : tensor<2xf32>
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @use_before_definition(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    // expected-error @+1 {{uses a value before its definition}}
    %y = arith.addf %y, %x : f32
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @stray_index() {
  // expected-error @+1 {{must be directly inside a region of an attention op}}
  %i = attn.index 0 : index
  return
}

// -----

func.func @stray_yield() {
  // expected-error @+1 {{must end a region of an attn op}}
  attn.yield
}
