"""What the tests of the API, the cache and saved modules share."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

EXAMPLE = """
func.func @{name}(%q: tensor<2x5x8xf32>, %k: tensor<2x?x8xf32>, %v: tensor<2x?x8xf32>) -> tensor<2x5x8xf32> {{
  %scale = arith.constant {scale} : f32
  %init = tensor.empty() : tensor<2x5x8xf32>
  %out = attn.attention {{
      indexing_maps = [affine_map<(b, m, k1, k2, n) -> (b, m, k1)>, affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>,
                       affine_map<(b, m, k1, k2, n) -> (b, k2, n)>, affine_map<(b, m, k1, k2, n) -> ()>,
                       affine_map<(b, m, k1, k2, n) -> (b, m, n)>]}}
      ins(%q, %k, %v, %scale : tensor<2x5x8xf32>, tensor<2x?x8xf32>, tensor<2x?x8xf32>, f32)
      outs(%init : tensor<2x5x8xf32>) {{
  ^bb0(%score: f32):
    attn.yield %score : f32
  }} -> tensor<2x5x8xf32>
  %sum = arith.addf %out, %q : tensor<2x5x8xf32>
  return %{result} : tensor<2x5x8xf32>
}}
"""


def mlir(name="main", scale=0.5, plus_q=False):
    """An attention on the arrays of `mlir_inputs`; with `plus_q`, also work that only IREE can do."""
    text = EXAMPLE.format(name=name, scale=scale, result="sum" if plus_q else "out")
    return "\n".join(line for line in text.splitlines() if plus_q or "%sum" not in line)


def mlir_inputs():
    return [array[0] for array in inputs(batch=1, heads=2, queries=5, keys=7, dim=8)]


def inputs(batch=2, heads=2, queries=20, keys=23, dim=16, kv_heads=None):
    random = np.random.default_rng(0)
    shapes = [(batch, heads, queries, dim)] + [(batch, kv_heads or heads, keys, dim)] * 2
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def assert_close(got, expected):
    np.testing.assert_allclose(np.asarray(got, np.float64), expected, atol=2e-5, rtol=2e-5)


def python(code, **environment):
    """Runs code in a new process, and gives what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def tool(name):
    if name.startswith("iree-"):
        return str(Path(find_spec("iree._runtime_libs").origin).with_name(name))
    return str(Path(sys.executable).with_name(name))
