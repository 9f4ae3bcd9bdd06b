"""The GPU back ends.

passes/     from the decomposed IR to the attn_gpu dialect; they make every decision
lowering/   from attn_gpu to LLVM, op by op, as far as all vendors share it
sm90/, sm80/, amd/   each family's own instructions
"""
