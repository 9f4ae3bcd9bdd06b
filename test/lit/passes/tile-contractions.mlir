// RUN: attn-opt %s --attn-tile-contractions=target=sm_90 | FileCheck %s
// RUN: attn-opt %s --attn-tile-contractions=target=gfx942 | FileCheck %s --check-prefix=AMD

// AMD-NOT: attn.grid

#all = affine_map<(m, n) -> (m, n)>
!x = tensor<512x128xf16>
!sums = tensor<512x256xf32>

// The loads do the transpose. The exponential is the epilogue, and the row sums that follow it are left.
// CHECK-LABEL: func.func @linear
// CHECK-NOT:     linalg.transpose
// CHECK:         attn.grid
// CHECK:           scf.for
// CHECK:             %rhs = attn.load {{.*}} %weight
// CHECK:             attn.matmul {transpose_rhs}
// CHECK:           math.exp
// CHECK:           attn.store
// CHECK:         linalg.reduce
func.func @linear(%x: !x, %weight: tensor<256x128xf16>, %start: !sums, %totals: tensor<512xf32>) -> tensor<512xf32> {
  %empty = tensor.empty() : tensor<128x256xf16>
  %transposed = linalg.transpose ins(%weight : tensor<256x128xf16>) outs(%empty : tensor<128x256xf16>) permutation = [1, 0]
  %sums = linalg.matmul ins(%x, %transposed : !x, tensor<128x256xf16>) outs(%start : !sums) -> !sums
  %out = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%sums : !sums) outs(%start : !sums) {
  ^bb0(%sum: f32, %unused: f32):
    %power = math.exp %sum : f32
    linalg.yield %power : f32
  } -> !sums
  %result = linalg.reduce { arith.addf } ins(%out : !sums) outs(%totals : tensor<512xf32>) dimensions = [1]
  return %result : tensor<512xf32>
}

// CHECK-LABEL: func.func @not_a_sum_of_products
// CHECK-NOT:     attn.grid
func.func @not_a_sum_of_products(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %out = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
      affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}
      ins(%x, %x : tensor<64x64xf32>, tensor<64x64xf32>) outs(%x : tensor<64x64xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %square = arith.mulf %a, %a : f32
    %total = arith.addf %sum, %square : f32
    linalg.yield %total : f32
  } -> tensor<64x64xf32>
  return %out : tensor<64x64xf32>
}
