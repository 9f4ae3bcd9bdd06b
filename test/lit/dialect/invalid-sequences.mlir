// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @sequence_dims(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{sequence_dims must name an M and then a K2 dimension, got [3, 1]}}
  %r = attn.attention {sequence_dims = array<i64: 3, 1>, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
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

func.func @ambiguous_band(%q: tensor<2x3x4xf32>, %k: tensor<5x4xf32>, %v: tensor<5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{needs sequence_dims to say which dimensions count queries and keys}}
  %r = attn.attention {band = #attn.band<right = 0>, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (l, k)>,
      affine_map<(b, m, k, l, n) -> (l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<5x4xf32>, tensor<5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @band_reach(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{a band's left is from 0 to 1073741823, got -1}}
  %r = attn.attention {band = #attn.band<left = -1>, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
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

func.func @band_align(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{a band's align is 'start' or 'end', got 'middle'}}
  %r = attn.attention {band = #attn.band<align = middle>, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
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

func.func @band_field(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{a band has left, right and align, each at most once; got 'up'}}
  %r = attn.attention {band = #attn.band<up = 1>, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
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

func.func @length_type(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %n: tensor<2xf32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{key_lengths must hold i32 or i64}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b)>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      key_lengths(%n : tensor<2xf32>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @length_dims(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %n: tensor<3xi32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{key_lengths may only use batch dimensions, but uses d1}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (m)>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      key_lengths(%n : tensor<3xi32>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @offsets_in_output(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %n: tensor<3xi32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{query_offsets must have one dimension, which the output does not have}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b)>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      query_offsets(%n : tensor<3xi32>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @offsets_differ(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %n: tensor<3xi32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{key_offsets must have the map of query_offsets}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n, s) -> (b, m, k)>,
      affine_map<(b, m, k, l, n, s) -> (b, l, k)>,
      affine_map<(b, m, k, l, n, s) -> (b, l, n)>,
      affine_map<(b, m, k, l, n, s) -> ()>,
      affine_map<(b, m, k, l, n, s) -> (s)>,
      affine_map<(b, m, k, l, n, s) -> (b)>,
      affine_map<(b, m, k, l, n, s) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      query_offsets(%n : tensor<3xi32>)
      key_offsets(%n : tensor<3xi32>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @offsets_and_pages(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %n: tensor<3xi32>, %t: tensor<2x4xi32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{takes key_offsets or a page_table, not both}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n, s) -> (b, m, k)>,
      affine_map<(b, m, k, l, n, s) -> (b, l, k)>,
      affine_map<(b, m, k, l, n, s) -> (b, l, n)>,
      affine_map<(b, m, k, l, n, s) -> ()>,
      affine_map<(b, m, k, l, n, s) -> (s)>,
      affine_map<(b, m, k, l, n, s) -> (s)>,
      affine_map<(b, m, k, l, n, s) -> (s, l)>,
      affine_map<(b, m, k, l, n, s) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      query_offsets(%n : tensor<3xi32>)
      key_offsets(%n : tensor<3xi32>)
      page_table(%t : tensor<2x4xi32>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @page_table_dims(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %t: tensor<2x4xi32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{page_table must be indexed by a batch and the key dimension of key and value}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m)>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      page_table(%t : tensor<2x4xi32>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @transposed_indices(%q: tensor<3x4xf32>, %k: tensor<5x4xf32>, %s: f32, %i: tensor<3x2xi32>) {
  // expected-error @+1 {{key_indices must be indexed by batch and M dimensions}}
  %r = attn.attention {indexing_maps = [affine_map<(m, k, l, n) -> (m, k)>,
      affine_map<(m, k, l, n) -> (l, k)>,
      affine_map<(m, k, l, n) -> (l, n)>,
      affine_map<(m, k, l, n) -> ()>,
      affine_map<(m, k, l, n) -> (l, m)>,
      affine_map<(m, k, l, n) -> (m, n)>]}
      ins(%q, %k, %k, %s : tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x4xf32>, f32) key_indices(%i : tensor<3x2xi32>)
      outs(%q : tensor<3x4xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<3x4xf32>
  return
}

// -----

func.func @empty_index_block(%q: tensor<3x4xf32>, %k: tensor<5x4xf32>, %s: f32, %i: tensor<3x2xi32>) {
  // expected-error @+1 {{index_block must be two sizes from 1 to 1048576, got [1, 0]}}
  %r = attn.attention {index_block = array<i64: 1, 0>, indexing_maps = [affine_map<(m, k, l, n) -> (m, k)>,
      affine_map<(m, k, l, n) -> (l, k)>,
      affine_map<(m, k, l, n) -> (l, n)>,
      affine_map<(m, k, l, n) -> ()>,
      affine_map<(m, k, l, n) -> (m, l)>,
      affine_map<(m, k, l, n) -> (m, n)>]}
      ins(%q, %k, %k, %s : tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x4xf32>, f32) key_indices(%i : tensor<3x2xi32>)
      outs(%q : tensor<3x4xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<3x4xf32>
  return
}
