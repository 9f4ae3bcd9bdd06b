// RUN: not attn-opt %s --split-input-file 2>&1 >/dev/null | FileCheck %s --strict-whitespace
// RUN: not attn-opt %s --split-input-file --verify-diagnostics 2>&1 >/dev/null | FileCheck %s --check-prefix=VERIFY

// The column is the user's, although MLIR saw the op in generic form.
// CHECK:      diagnostics.mlir:9:26: error: use of undeclared SSA value name
// CHECK-NEXT: {{^}}  %wide = attn.broadcast %missing : f32 -> tensor<4xf32>
// CHECK-NEXT: {{^}}                         ^
func.func @undeclared() {
  %wide = attn.broadcast %missing : f32 -> tensor<4xf32>
  return
}

// -----

// CHECK: diagnostics.mlir:20:3: error: 'func.return' op has 0 operands
// VERIFY: diagnostics.mlir:9:26: error: unexpected error: use of undeclared
// VERIFY-NOT: diagnostics.mlir:20:3
func.func @matched() -> f32 {
  // expected-error-re @below {{has {{[0-9]+}} operands}}
  return
}

// -----

// VERIFY: diagnostics.mlir:26:4: error: expected error "nothing" was not produced
// expected-error {{nothing}}

// -----

// IREE's verifier reads the score without checking that there is one.
// CHECK: diagnostics.mlir:28:1: error: the compiler crashed ({{.*}}) while reading the input
func.func @crash(%t: tensor<4x4xf32>, %scale: f32) {
  %out = iree_linalg_ext.attention <indexing_maps = [
      affine_map<(m, k1, k2, n) -> (m, k1)>, affine_map<(m, k1, k2, n) -> (k2, k1)>,
      affine_map<(m, k1, k2, n) -> (k2, n)>, affine_map<(m, k1, k2, n) -> ()>, affine_map<(m, k1, k2, n) -> (m, n)>]>
      ins(%t, %t, %t, %scale : tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, f32) outs(%t : tensor<4x4xf32>) {
    iree_linalg_ext.yield %scale : f32
  } -> tensor<4x4xf32>
  return
}
