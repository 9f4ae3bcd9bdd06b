// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @not_a_dictionary(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{decomposition_config must be a dictionary, got 1}}
  %r = attn.attention {decomposition_config = 1, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @unknown_key(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{unknown decomposition_config key 'qk'; the keys are qk_attrs, pv_attrs, use_exp2}}
  %r = attn.attention {decomposition_config = {qk = {}}, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @matmul_attrs(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{pv_attrs must be a dictionary, got}}
  %r = attn.attention {decomposition_config = {pv_attrs = [1]}, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @use_exp2(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{use_exp2 must be true or false}}
  %r = attn.attention {decomposition_config = {use_exp2 = 1}, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @tile_size(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{block_m must be an integer from 1 to 4096, got 0}}
  %r = attn.attention {decomposition_config = {block_m = 0}, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}
