"""Compiles in a subprocess, so that a crash or a hang in MLIR or LLVM cannot take the caller along.

`job`, `cache` and `process` run in the caller and import no compiler. `worker`, `products` and `build` run in the
subprocess.
"""
