// RUN: attn-opt %s --attn-recognise --verify-diagnostics

func.func @too_many_keys(%q: tensor<8x4xf32>, %k: tensor<4x1073741824xf32>, %v: tensor<1073741824x4xf32>) -> tensor<8x4xf32> {
  %no_scores = arith.constant dense<0.0> : tensor<8x1073741824xf32>
  %no_output = arith.constant dense<0.0> : tensor<8x4xf32>
  %scores = linalg.matmul ins(%q, %k : tensor<8x4xf32>, tensor<4x1073741824xf32>) outs(%no_scores : tensor<8x1073741824xf32>) -> tensor<8x1073741824xf32>
  %weights = linalg.softmax dimension(1) ins(%scores : tensor<8x1073741824xf32>) outs(%no_scores : tensor<8x1073741824xf32>) -> tensor<8x1073741824xf32>
  // expected-error @+1 {{has an axis of 1073741824 elements}}
  %out = linalg.matmul ins(%weights, %v : tensor<8x1073741824xf32>, tensor<1073741824x4xf32>) outs(%no_output : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %out : tensor<8x4xf32>
}
