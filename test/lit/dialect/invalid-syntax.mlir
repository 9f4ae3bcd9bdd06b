// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @unknown_op() {
  // expected-error @+1 {{custom op 'attn.softmax' is unknown}}
  %r = attn.softmax -> f32
  return
}

// -----

func.func @unknown_generic_op() {
  // expected-error @+1 {{the attn dialect has no op 'attn.softmax'}}
  "attn.softmax"() : () -> ()
  return
}

// -----

func.func @no_operand() {
  // expected-error @+1 {{expected an operand}}
  %r = attn.broadcast -> tensor<2xf32>
  return
}

// -----

func.func @no_colon(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{expected ':'}}
  %r = attn.broadcast %i -> tensor<2xi32>
  return
}

// -----

func.func @no_type(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{expected a type}}
  %r = attn.broadcast %i : -> tensor<2xi32>
  return
}

// -----

func.func @no_clause(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{expected 'count('}}
  %r = attn.grid outs(%t : tensor<8x4xf32>) {} -> tensor<8x4xf32>
  return
}

// -----

func.func @clause_order(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{unexpected 'ins': the clauses are ins, plus, in that order}}
  %r = attn.matmul plus(%t : tensor<8x4xf32>) ins(%t : tensor<8x4xf32>) -> tensor<8x4xf32>
  return
}

// -----

func.func @type_count(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{'ins' has 2 operands but 1 types}}
  %r = attn.matmul ins(%t, %t : tensor<8x4xf32>) -> tensor<8x4xf32>
  return
}

// -----

func.func @operand_count(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{'live' takes from 0 to 1 operands, got 2}}
  %r = attn.load %t : tensor<8x4xf32> live(%i, %i : i32, i32) -> f32
  return
}

// -----

func.func @no_dimension() {
  // expected-error @+1 {{expected the number of a dimension}}
  %r = attn.index m : index
  return
}

// -----

func.func @unbalanced(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{unbalanced ')'}}
  %r = attn.iota {a = [1)} -> tensor<2xi32>
  return
}

// -----

func.func @undeclared() {
  // expected-error @+1 {{use of undeclared SSA value name}}
  %r = attn.broadcast %x : f32 -> tensor<2xf32>
  return
}

// -----

func.func @no_segments(%t: tensor<8x4xf32>, %i: i32) {
  // expected-error @+1 {{operandSegmentSizes}}
  %r = "attn.matmul"(%t, %t) : (tensor<8x4xf32>, tensor<8x4xf32>) -> tensor<8x4xf32>
  return
}

// -----

func.func @properties() {
  // expected-error @+1 {{'other.op' op must have a dictionary as its properties}}
  "other.op"() <1> : () -> ()
  return
}

// -----

// expected-error @+1 {{this '{' is never closed}}
%r = attn.iota {a = 1
