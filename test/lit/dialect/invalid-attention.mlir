// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @no_maps(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{attribute 'indexing_maps' expected}}
  %r = attn.attention {}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @too_few_ins(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{expects query, key, value, scale and an optional mask in ins, got 3 operands}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @too_many_outs(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xf32>) {
  // expected-error @+1 {{expects the output and an optional LSE in outs, got 3}}
  %r:3 = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>
  return
}

// -----

func.func @scalar_out(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: f32) {
  // expected-error @+1 {{outs must be ranked tensors}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : f32) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @result_type(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{the result types must be the types of outs}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf16>
  return
}

// -----

func.func @map_count(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{expects 5 indexing maps (query, key, value, scale, output), got 4}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @map_domain(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{the scale map has 1 dimensions, expected 5}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @map_with_sum(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{the key map must list distinct dimensions}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l + m, k)>,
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

func.func @map_with_repeat(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{the query map must list distinct dimensions}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, m)>,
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

func.func @rank(%q: tensor<3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{query has rank 2, but its map has 3 results}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @sizes(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x7x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{dimension d3 has conflicting sizes: 5 in key, 7 in value}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x7x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @integer_scale(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: i32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{scale must be a float, got i32}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, i32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @integer_key(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xi8>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{key must hold floats, got tensor<2x5x4xi8>}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xi8>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @scalar_mask(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %mask: i1, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{mask must be a ranked tensor, got i1}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s, %mask : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32, i1)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @integer_mask(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %mask: tensor<3x5xi8>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{mask must hold i1 or floats}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (m, l)>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s, %mask : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32, tensor<3x5xi8>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @mask_dims(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %mask: tensor<3x4xi1>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{mask may only use batch, M and K2 dimensions, but uses d2}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (m, k)>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s, %mask : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32, tensor<3x4xi1>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @no_role(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x4xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{dimension d2 has no role: it indexes only Q, K, V}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x4xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @unused_dim(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{dimension d5 has no role: it indexes none of Q, K, V and the output}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n, x) -> (b, m, k)>,
      affine_map<(b, m, k, l, n, x) -> (b, l, k)>,
      affine_map<(b, m, k, l, n, x) -> (b, l, n)>,
      affine_map<(b, m, k, l, n, x) -> ()>,
      affine_map<(b, m, k, l, n, x) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @lse_dims(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>, %lse: tensor<2xf32>) {
  // expected-error @+1 {{lse must have exactly the output's batch and M dimensions}}
  %r:2 = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>,
      affine_map<(b, m, k, l, n) -> (b)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o, %lse : tensor<2x3x6xf32>, tensor<2xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>, tensor<2xf32>
  return
}

// -----

func.func @sinks_dims(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %sinks: tensor<5xf32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{sinks may only use batch and M dimensions, but uses d3}}
  %r = attn.attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (l)>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      sinks(%sinks : tensor<5xf32>)
      outs(%o : tensor<2x3x6xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>
  return
}

// -----

func.func @online_outs(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{expects the accumulator, max and sum in outs, got 1 operands}}
  %r = attn.online_attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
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

func.func @online_max(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>, %max: tensor<2xf32>, %sum: tensor<2x3xf32>) {
  // expected-error @+1 {{max must have exactly the output's batch and M dimensions}}
  %r:3 = attn.online_attention {indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>,
      affine_map<(b, m, k, l, n) -> (b)>,
      affine_map<(b, m, k, l, n) -> (b, m)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o, %max, %sum : tensor<2x3x6xf32>, tensor<2xf32>, tensor<2x3xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>, tensor<2xf32>, tensor<2x3xf32>
  return
}

// -----

func.func @split_dim(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %s: f32, %o: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xf32>) {
  // expected-error @+1 {{split_dim must be a dimension of the state alone}}
  %r:3 = attn.online_attention {split_dim = 0, indexing_maps = [affine_map<(b, m, k, l, n) -> (b, m, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, k)>,
      affine_map<(b, m, k, l, n) -> (b, l, n)>,
      affine_map<(b, m, k, l, n) -> ()>,
      affine_map<(b, m, k, l, n) -> (b, m, n)>,
      affine_map<(b, m, k, l, n) -> (b, m)>,
      affine_map<(b, m, k, l, n) -> (b, m)>]}
      ins(%q, %k, %v, %s : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, f32)
      outs(%o, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>) {
  ^bb0(%x: f32):
    attn.yield %x : f32
  } -> tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>
  return
}
