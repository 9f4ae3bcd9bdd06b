"""Spells an attention's schedule as IREE's `compilation_info`, and a `lowering_config` for each matmul."""

from dataclasses import astuple

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Attribute

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.config import MATMUL_KEYS, Tuning
from attn_dialect.attribute_names import CONFIG, MATMUL_REQUESTS, TUNED_CONFIG
from attn_passes.backends.requests import Request, matmul_attributes, requests_of
from attn_passes.conversion.iree_tuning.instructions import VIRTUAL_INSTRUCTIONS, instructions_for
from attn_passes.conversion.iree_tuning.read import read_iree_tuning
from attn_passes.conversion.text.attributes import Verbatim
from attn_passes.remarks import remark
from attn_passes.targets import Target

_VIRTUAL_NAMES = {real: virtual for virtual, real in VIRTUAL_INSTRUCTIONS.items() if real[1] > 1}
_PROMOTED = {"qk_attrs": [0, 1], "pv_attrs": [1]}
"""The operands that go through shared memory. The weights stay in registers."""


def iree_tuning(op: BaseAttentionOp, target: Target | None) -> dict[str, Attribute]:
    """The attributes for IREE's op. `target` supplies the instructions that the schedule leaves open."""
    read_iree_tuning(op)
    schedule, attributes = _Schedule(op, target), dict[str, Attribute]()
    if config := {key: DictionaryAttr(entries) for key in MATMUL_KEYS if (entries := schedule.matmul(key))}:
        attributes[CONFIG] = DictionaryAttr(config)
    if not schedule.is_for_gpu:
        return attributes
    if not (obstacle := schedule.obstacle()):
        return attributes | {"compilation_info": schedule.compilation_info()}
    remark(op, f"IREE will choose its own schedule: {obstacle}")
    if schedule.tuning.block_m or schedule.tuning.block_n:
        attributes["lowering_config"] = Verbatim(schedule.lowering_config())
    return attributes


class _Schedule:
    def __init__(self, op: BaseAttentionOp, target: Target | None) -> None:
        self.op, self.roles = op, op.roles()
        self.query, self.key = op.position_dims()
        self.tuning = Tuning.of(op).over(Tuning.of(op, TUNED_CONFIG))
        self.requests = {key: self._request(key, target) for key in MATMUL_KEYS}
        self.instructions = [request.instruction for request in self.requests.values() if request.instruction]
        self.is_for_gpu = bool(target or self.instructions or self.tuning.warps or TUNED_CONFIG in op.attributes)

    def _request(self, key: str, target: Target | None) -> Request:
        for name in (CONFIG, TUNED_CONFIG):
            if (request := requests_of(self.op, name)[key]).instruction:
                return request
        warp_rows = (self.tuning.block_m or 0) // (self.tuning.warps or 1)
        choices = instructions_for(self.op, key, target) if target else []
        return Request(next((choice.name for choice in choices if warp_rows % choice.rows == 0), None), None)

    def obstacle(self) -> str | None:
        """Why there can be no `compilation_info`. Without one, IREE overwrites every other config."""
        if not (self.tuning.block_m and self.tuning.block_n and self.tuning.warps and len(self.instructions) == 2):
            return "it takes ours only with block_m, block_n, warps and both matrix instructions"
        if TUNED_CONFIG in self.op.attributes:
            return None  # It was IREE's own.
        sizes = [self.op.static_size(dim) for dim in range(self.op.rank)]
        if 1 in sizes or any(len(dims) > 1 for dims in astuple(self.roles)):
            return "it drops dimensions of size 1 and joins those of one role, and a config would not follow"
        # Our tiles rely on masking at the edges, which IREE might not apply.
        for dim, tile in (self._workgroup_tile() | self._reduction_tile()).items():
            if tile and (sizes[dim] or 1) % tile:
                return f"a tile of {tile} is not known to divide d{dim}"
        return None

    def _workgroup_tile(self) -> dict[int, int]:
        """All of a tile's rows lie along the queries, whatever its `pack`, so that warps can divide them."""
        tile = dict.fromkeys((*self.roles.batch, *self.roles.m, *self.roles.n), 1)
        if self.query is not None:
            tile[self.query] = self.tuning.block_m or 0
        if (column := self.op.column_dim()) is not None:
            tile[column] = min(self.tuning.block_v or 0, self.op.static_size(column) or 0)
        return tile

    def _reduction_tile(self) -> dict[int, int]:
        return {dim: (self.tuning.block_n or 0) if dim == self.key else 1 for dim in self.roles.k2}

    def _listed(self, tile: dict[int, int]) -> list[int]:
        return [tile.get(dim, 0) for dim in range(self.op.rank)]

    def lowering_config(self) -> str:
        tiles = (
            f"reduction = {self._listed(self._reduction_tile())}, workgroup = {self._listed(self._workgroup_tile())}"
        )
        return f"#iree_gpu.lowering_config<{{promote_operands = [0, 1, 2], {tiles}}}>"

    def compilation_info(self) -> Attribute:
        lanes = 64 if self.instructions[0].startswith("MFMA") else 32
        launch = f"workgroup_size = [{lanes * (self.tuning.warps or 1)}, 1, 1] subgroup_size = {lanes}"
        return Verbatim(
            f"#iree_codegen.compilation_info<lowering_config = {self.lowering_config()}, "
            f"translation_info = <pipeline = #iree_gpu.pipeline<VectorDistribute> {launch}>>"
        )

    def matmul(self, key: str) -> dict[str, Attribute]:
        """The user's tags, and a `lowering_config` if the instruction is known."""
        tags = {name: value for name, value in matmul_attributes(self.op, key).items() if name not in MATMUL_REQUESTS}
        instruction, k_pack = self.requests[key]
        if instruction is None:
            return tags
        virtual = _VIRTUAL_NAMES.get((instruction, k_pack or 1))
        # As in attnc, transposed MFMAs leave the weights in the registers where the second matmul wants them.
        layout = (virtual or instruction) + (", col_major = true" if instruction.startswith("MFMA") else "")
        entries = [
            f"mma_kind = #iree_gpu.{'virtual_' if virtual else ''}mma_layout<{layout}>",
            f"promote_operands = {_PROMOTED[key]}",
        ]
        if self.tuning.warps:
            counts = [self.tuning.warps if dim == self.query else 1 for dim in range(self.op.rank)]
            lacking = self.roles.n if key == "qk_attrs" else self.roles.k1
            entries.append(f"subgroup_basis = {[counts, [dim for dim in range(self.op.rank) if dim not in lacking]]}")
        return tags | {"lowering_config": Verbatim(f"#iree_gpu.lowering_config<{{{', '.join(entries)}}}>")}
