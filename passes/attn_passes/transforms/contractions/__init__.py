"""A model's own matmuls as grids of tile ops, which the GPU passes then put on the tensor cores."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from attn_dialect.base import name_of
from attn_passes.targets import target_named
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.contractions.convolutions import convolution_to_matmul
from attn_passes.transforms.contractions.epilogue import Epilogue
from attn_passes.transforms.contractions.matching import Contraction
from attn_passes.transforms.contractions.tiling import tile_contraction


@dataclass(frozen=True)
class TileContractions(ModulePass):
    """Turns each matmul of `linalg` into an `attn.grid`, with the elementwise ops that follow it as its epilogue.

    It takes f16, bf16 and f32, with any batch axes and any number of rows. The columns and the depth must be static,
    and 16 or more. A convolution without groups becomes a matmul of its patches first.
    It does nothing unless `target` is NVIDIA's: elsewhere IREE has fast matmuls of its own.
    """

    name = "attn-tile-contractions"

    target: str = "sm_90"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = target_named(self.target)
        if target.backend not in ("hopper", "nvidia"):
            return
        for candidate in list(op.walk()):
            convolution_to_matmul(candidate)
        order = {candidate: place for place, candidate in enumerate(op.walk())}
        for candidate in order:
            if candidate.parent and (contraction := Contraction.of(candidate)):
                operands = set(candidate.operands)
                tile_contraction(contraction, Epilogue(candidate, order), target)
                for operand in operands:
                    _erase_if_unused(operand.owner)
        tidy(op)


def _erase_if_unused(op: Operation | Block) -> None:
    """The fill that a matmul started from, or a transpose that its loads now do."""
    if isinstance(op, Operation) and name_of(op).startswith("linalg.") and not any(it.first_use for it in op.results):
        Rewriter.erase_op(op)
