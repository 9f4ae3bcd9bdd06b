"""A model's own matmuls as grids of tile ops, which the back ends compile as they do attention."""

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
    and 16 or more. For NVIDIA, a convolution without groups becomes a matmul of its patches first. For a CPU, it takes
    only a dynamic number of rows, where IREE spends as long on one as on sixteen. For AMD, it does nothing.
    """

    name = "attn-tile-contractions"

    target: str = "sm_90"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = target_named(self.target)
        if target.backend == "amd":
            return
        for candidate in [] if target.cpu else list(op.walk()):
            convolution_to_matmul(candidate)
        order = {candidate: place for place, candidate in enumerate(op.walk())}
        for candidate in order:
            contraction = Contraction.of(candidate) if candidate.parent else None
            if contraction and (not target.cpu or contraction.has_dynamic_rows()):
                operands = set(candidate.operands)
                tile_contraction(contraction, Epilogue(candidate, order), target)
                for operand in operands:
                    _erase_if_unused(operand.owner)
        tidy(op)


def _erase_if_unused(op: Operation | Block) -> None:
    """The fill that a matmul started from, or a transpose that its loads now do."""
    if isinstance(op, Operation) and name_of(op).startswith("linalg.") and not any(it.first_use for it in op.results):
        Rewriter.erase_op(op)
