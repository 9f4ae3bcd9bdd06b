// RUN: attn-opt %s --attn-recognise --canonicalize | FileCheck %s

#all = affine_map<(b, m, k) -> (b, m, k)>
#keys = affine_map<(b, m, k) -> (k)>

// The factor becomes the scale and the addition the mask. K is read as it lies, without its transpose.
// CHECK-LABEL: func.func @scaled_and_masked(
// CHECK-SAME:    %[[Q:.*]]: tensor<2x8x4xf32>, %[[K:.*]]: tensor<2x6x4xf32>, %[[V:.*]]: tensor<2x6x5xf32>, %[[BIAS:.*]]: tensor<6xf32>)
// CHECK:       %[[SCALE:.*]] = arith.constant 2.500000e-01 : f32
// CHECK-NOT:   linalg
// CHECK:       %[[OUT:.*]] = attn.attention {{.*}} ins(%[[Q]], %[[K]], %[[V]], %[[SCALE]], %[[BIAS]] :
// CHECK-NEXT:  ^bb0(%[[SCORE:.*]]: f32):
// CHECK-NEXT:    attn.yield %[[SCORE]]
// CHECK:       return %[[OUT]]
func.func @scaled_and_masked(%q: tensor<2x8x4xf32>, %k: tensor<2x6x4xf32>, %v: tensor<2x6x5xf32>, %bias: tensor<6xf32>) -> tensor<2x8x5xf32> {
  %four = arith.constant 4.0 : f32
  %no_scores = arith.constant dense<0.0> : tensor<2x8x6xf32>
  %no_output = arith.constant dense<0.0> : tensor<2x8x5xf32>
  %room = tensor.empty() : tensor<2x4x6xf32>
  %kt = linalg.transpose ins(%k : tensor<2x6x4xf32>) outs(%room : tensor<2x4x6xf32>) permutation = [0, 2, 1]
  %product = linalg.batch_matmul ins(%q, %kt : tensor<2x8x4xf32>, tensor<2x4x6xf32>) outs(%no_scores : tensor<2x8x6xf32>) -> tensor<2x8x6xf32>
  %scores = linalg.generic {indexing_maps = [#all, #keys, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%product, %bias : tensor<2x8x6xf32>, tensor<6xf32>) outs(%no_scores : tensor<2x8x6xf32>) {
  ^bb0(%one: f32, %added: f32, %_: f32):
    %scaled = arith.divf %one, %four : f32
    %sum = arith.addf %scaled, %added : f32
    linalg.yield %sum : f32
  } -> tensor<2x8x6xf32>
  %weights = linalg.softmax dimension(2) ins(%scores : tensor<2x8x6xf32>) outs(%no_scores : tensor<2x8x6xf32>) -> tensor<2x8x6xf32>
  %out = linalg.batch_matmul ins(%weights, %v : tensor<2x8x6xf32>, tensor<2x6x5xf32>) outs(%no_output : tensor<2x8x5xf32>) -> tensor<2x8x5xf32>
  return %out : tensor<2x8x5xf32>
}

// A matmul that adds to something is more than attention's.
// CHECK-LABEL: func.func @accumulates(
// CHECK-NOT:   attn.attention
// CHECK:       linalg.softmax
func.func @accumulates(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<8x8xf32>
  %scores = linalg.matmul ins(%x, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
  %weights = linalg.softmax dimension(1) ins(%scores : tensor<8x8xf32>) outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
  %out = linalg.matmul ins(%weights, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %out : tensor<8x8xf32>
}
