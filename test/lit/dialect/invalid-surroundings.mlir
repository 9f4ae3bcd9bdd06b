// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @no_return() {
  // expected-error @+1 {{cannot end a block of func.func: a terminator is missing}}
  %rows = attn.iota -> tensor<4xi32>
}

// -----

func.func @no_such_axis(%t: tensor<?x4xf32>) -> index {
  %axis = arith.constant -1 : index
  // expected-error @+1 {{asks for axis -1 of a tensor of rank 2}}
  %size = tensor.dim %t, %axis : tensor<?x4xf32>
  return %size : index
}
