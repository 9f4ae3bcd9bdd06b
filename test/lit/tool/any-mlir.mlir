// Whatever attn-opt does not know comes out as it went in.
// RUN: iree-opt --allow-unregistered-dialect %s -o %t.expected
// RUN: attn-opt %s | iree-opt --allow-unregistered-dialect | diff - %t.expected
// RUN: iree-opt --allow-unregistered-dialect --emit-bytecode %s | attn-opt | iree-opt --allow-unregistered-dialect | diff - %t.expected

module @outer attributes {"a.b c" = "attn.yield %x // \22\0A\FF", attn.load = 1, attn.unknown} {
  util.global private @weights = dense_resource<blob> : tensor<2xf32>

  util.func public @loops(%t: tensor<8x?xf32, #iree_encoding.testing<>>, %u: tensor<8xf32>) -> tensor<8xf32> {
    %r = scf.forall (%i) in (8) shared_outs(%o = %u) -> tensor<8xf32> {
      %one = tensor.extract_slice %u[%i] [1] [1] : tensor<8xf32> to tensor<1xf32>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %one into %o[%i] [1] [1] : tensor<1xf32> into tensor<8xf32>
      }
    }
    util.return %r : tensor<8xf32>
  }

  func.func @blocks(%flag: i1) -> i32 {
    cf.br ^define
  ^use:
    return %late : i32
  ^define:
    %late = arith.constant 1 : i32
    cf.cond_br %flag, ^use, ^define
  }

  module @inner {
    "other.op"() <{inherent = #other.attribute<"a > b", [(x) -> y]>}> ({}, {^bb0:}) {
      set = affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 <= 7)>,
      map = affine_map<(d0)[s0] -> (d0 floordiv s0, d0 mod 3 - 1)>,
      numbers = [-0.0 : f32, 0.0 : f32, 0x7FA00001 : f32, 0.1 : f80, 255 : ui8, 0.1 : bf16],
      sparse = sparse<[[0]], [1.0]> : tensor<4xf32>,
      distinct = [distinct[0]<1 : i8>, distinct[1]<1 : i8>, distinct[0]<1 : i8>],
      types = [(i1) -> ((i1) -> i1), vector<[4]xf16>, memref<?xf32, strided<[?], offset: ?>, 3>, !other.type<>]
    } : () -> ()
  }
}

{-#
  dialect_resources: {
    builtin: {
      blob: "0x040000000000803F00000040"
    }
  }
#-}
