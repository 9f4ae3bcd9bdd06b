"""Back ends: from decomposed IR to code that IREE packages.

Each attn.grid becomes one kernel, in one of two forms. A *standalone* module (`standalone.py`) takes contiguous tensors
and runs under any IREE runtime. A *direct* one (`direct.py`) takes addresses and strides, and attnc launches it itself.
"""
