// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @state_count(%acc: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{expects the accumulator, max and sum in ins}}
  %r = attn.finalize {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m, n)>]}
      ins(%acc, %max : tensor<2x3x6xf32>, tensor<2x3xf32>)
      outs(%o : tensor<2x3x6xf32>) -> tensor<2x3x6xf32>
  return
}

// -----

func.func @state_type(%acc: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xi32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{sum must be a float tensor}}
  %r = attn.finalize {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m, n)>]}
      ins(%acc, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xi32>)
      outs(%o : tensor<2x3x6xf32>) -> tensor<2x3x6xf32>
  return
}

// -----

func.func @accumulator_dims(%acc: tensor<2x3xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xf32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{the accumulator must have every dimension}}
  %r = attn.finalize {indexing_maps = [affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m, n)>]}
      ins(%acc, %max, %sum : tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
      outs(%o : tensor<2x3x6xf32>) -> tensor<2x3x6xf32>
  return
}

// -----

func.func @sum_dims(%acc: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2xf32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{max and sum must have the same dimensions}}
  %r = attn.finalize {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b)>,
      affine_map<(b, m, n) -> (b, m, n)>]}
      ins(%acc, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2xf32>)
      outs(%o : tensor<2x3x6xf32>) -> tensor<2x3x6xf32>
  return
}

// -----

func.func @finalize_outs(%acc: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xf32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{expects the output and an optional LSE in outs, got 3}}
  %r:3 = attn.finalize {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>]}
      ins(%acc, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
      outs(%o, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>
  return
}

// -----

func.func @output_dims(%acc: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xf32>, %o: tensor<2x3xf32>) {
  // expected-error @+1 {{the output must have every dimension}}
  %r = attn.finalize {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>]}
      ins(%acc, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
      outs(%o : tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @lse_dims(%acc: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xf32>, %o: tensor<2x3x6xf32>, %lse: tensor<2xf32>) {
  // expected-error @+1 {{lse must have the dimensions of max}}
  %r:2 = attn.finalize {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b)>]}
      ins(%acc, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
      outs(%o, %lse : tensor<2x3x6xf32>, tensor<2xf32>) -> tensor<2x3x6xf32>, tensor<2xf32>
  return
}

// -----

func.func @sinks_dims(%acc: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xf32>, %sinks: tensor<6xf32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{sinks may only use the max's dimensions, but uses d2}}
  %r = attn.finalize {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (n)>,
      affine_map<(b, m, n) -> (b, m, n)>]}
      ins(%acc, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
      sinks(%sinks : tensor<6xf32>)
      outs(%o : tensor<2x3x6xf32>) -> tensor<2x3x6xf32>
  return
}

// -----

func.func @merge_outs(%acc: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xf32>, %o: tensor<2x3x6xf32>) {
  // expected-error @+1 {{expects the accumulator, max and sum in outs}}
  %r = attn.merge {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m, n)>]}
      ins(%acc, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
      outs(%o : tensor<2x3x6xf32>) -> tensor<2x3x6xf32>
  return
}

// -----

func.func @merge_dims(%acc: tensor<2x3x6xf32>, %max: tensor<2x3xf32>, %sum: tensor<2x3xf32>, %o: tensor<3x6xf32>) {
  // expected-error @+1 {{merged max must drop the dimensions that the accumulator drops}}
  %r:3 = attn.merge {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (m, n)>,
      affine_map<(b, m, n) -> (b, m)>,
      affine_map<(b, m, n) -> (b, m)>]}
      ins(%acc, %max, %sum : tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
      outs(%o, %max, %sum : tensor<3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>
  return
}
