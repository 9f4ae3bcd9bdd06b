"""Compiles in a subprocess, so that a crash or a hang in MLIR or LLVM cannot take the caller along.

`job`, `cache`, `cubins` and `process` run in the caller and import no compiler. `worker` and `products` run in the
subprocess.
"""
