"""A finalize joins the grid that made its state only where that keeps its meaning."""

import numpy as np

import attnc
from support.api_helpers import assert_close

SUM_READ_TRANSPOSED = """
func.func @main(%q: tensor<4x4x8xf32>, %k: tensor<4x6x8xf32>, %v: tensor<4x6x8xf32>) -> tensor<4x4x8xf32> {
  %scale = arith.constant 1.0 : f32
  %zeros = arith.constant dense<0.0> : tensor<4x4x8xf32>
  %no_max = arith.constant dense<0xFF800000> : tensor<4x4xf32>
  %no_sum = arith.constant dense<0.0> : tensor<4x4xf32>
  %state:3 = attn.online_attention {indexing_maps = [
      affine_map<(b, m, d, k, n) -> (b, m, d)>, affine_map<(b, m, d, k, n) -> (b, k, d)>,
      affine_map<(b, m, d, k, n) -> (b, k, n)>, affine_map<(b, m, d, k, n) -> ()>,
      affine_map<(b, m, d, k, n) -> (b, m, n)>, affine_map<(b, m, d, k, n) -> (b, m)>,
      affine_map<(b, m, d, k, n) -> (b, m)>]}
      ins(%q, %k, %v, %scale : tensor<4x4x8xf32>, tensor<4x6x8xf32>, tensor<4x6x8xf32>, f32)
      outs(%zeros, %no_max, %no_sum : tensor<4x4x8xf32>, tensor<4x4xf32>, tensor<4x4xf32>) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> tensor<4x4x8xf32>, tensor<4x4xf32>, tensor<4x4xf32>
  %out = attn.finalize {indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>, affine_map<(b, m, n) -> (m, b)>,
      affine_map<(b, m, n) -> (m, b)>, affine_map<(b, m, n) -> (b, m, n)>]}
      ins(%state#0, %state#1, %state#2 : tensor<4x4x8xf32>, tensor<4x4xf32>, tensor<4x4xf32>)
      outs(%zeros : tensor<4x4x8xf32>) -> tensor<4x4x8xf32>
  return %out : tensor<4x4x8xf32>
}
"""


def test_a_finalize_that_reads_other_rows_sums_keeps_its_maps():
    q, k, v = (np.random.default_rng(rows).standard_normal((4, rows, 8), np.float32) for rows in (4, 6, 6))
    scores = q.astype(np.float64) @ k.swapaxes(1, 2)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    out = attnc.compile_attention(SUM_READ_TRANSPOSED, "cpu")(q, k, v)
    assert_close(out, weights @ v / weights.sum(-1).T[..., None])
