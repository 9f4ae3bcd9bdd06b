"""Turns what IREE's tuner left on an attention into a `tuned_config`, with a remark for each part that is lost.

IREE's lists have a number for each iteration dimension. So they are read before folding renumbers those.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, i64
from xdsl.ir import Attribute

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.config import MATMUL_KEYS, MAX_TILE, WARP_SIZE, Tuning, entries_of
from attn_dialect.attribute_names import CONFIG, IREE_TUNING, TUNED_CONFIG
from attn_passes.backends.requests import Request, ask, instruction_in
from attn_passes.conversion.iree_tuning.entries import Entries, basis_in, entries_in, numbers_in
from attn_passes.conversion.iree_tuning.instructions import VIRTUAL_INSTRUCTIONS
from attn_passes.remarks import remark

_MET_ANYWAY = ("promote_operands", "promotion_types", "padding")
"""K and V always pass through shared memory, and a tile at an edge is always masked."""
_WITHOUT_MATRIX_INSTRUCTIONS = {"lane_basis", "thread_basis", "thread"}
_MATMUL_ENTRIES = ("mma_kind", "subgroup_basis", "subgroup_m_count", "subgroup_n_count")


def read_iree_tuning(op: BaseAttentionOp) -> None:
    found = {name: str(op.attributes.pop(name)) for name in IREE_TUNING if name in op.attributes}
    compilation = entries_in(found.get("compilation_info", ""), "<")
    # As in IREE, compilation_info replaces the op's own config.
    texts = {"the op": compilation.get("lowering_config", found.get("lowering_config")), **_take_matmul_configs(op)}
    if not any(texts.values()):
        return
    configs = {place: entries_in(text or "", "{") for place, text in texts.items()}
    if not all(text.startswith("#iree_gpu.lowering_config<") for text in texts.values() if text):
        remark(op, "the lowering_config is set aside: only #iree_gpu.lowering_config is translated")
    elif any(config.keys() & _WITHOUT_MATRIX_INSTRUCTIONS for config in configs.values()):
        remark(op, "the lowering_config is set aside: it divides the work among lanes, without matrix instructions")
    else:
        _Translation(op, configs, compilation.get("translation_info", "")).write()


def _take_matmul_configs(op: BaseAttentionOp) -> dict[str, str | None]:
    config, taken = entries_of(op), dict[str, str | None].fromkeys(MATMUL_KEYS)
    for key in MATMUL_KEYS:
        attributes = config.get(key)
        if isinstance(attributes, DictionaryAttr) and "lowering_config" in attributes.data:
            tags = dict(attributes.data)
            taken[key] = str(tags.pop("lowering_config"))
            config[key] = DictionaryAttr(tags)
            op.attributes[CONFIG] = DictionaryAttr(config)
    return taken


class _Translation:
    """Each method takes the entries that it understands out of `configs`."""

    def __init__(self, op: BaseAttentionOp, configs: dict[str, Entries], translation_info: str) -> None:
        self.op, self.roles = op, op.roles()
        self.configs, self.translation_info = configs, translation_info
        self.options = entries_in(translation_info, "{")
        # Older configs say once what holds for both matmuls.
        shared = entries_in(self.options.pop("mma_schedule", ""), "{")
        shared |= {key: configs["the op"].pop(key) for key in _MATMUL_ENTRIES if key in configs["the op"]}
        for key in MATMUL_KEYS:
            configs[key] = shared | configs[key]

    def write(self) -> None:
        warp_size, launched = self._launch()
        tuning = replace(self._tiles(), warps=self._warps(launched))
        qk, pv = map(self._request, MATMUL_KEYS)
        for place, config in self.configs.items():
            for key, value in config.items():
                if key not in _MET_ANYWAY:
                    self._lose(f"{key} = {value} on {place}", "attnc has nothing like it")
        entries: dict[str, Attribute] = {WARP_SIZE: IntegerAttr(warp_size, i64)} if warp_size else {}
        for key, size in tuning.chosen().items():
            if size <= MAX_TILE:
                entries[key] = IntegerAttr(size, i64)
            else:
                self._lose(f"{key} = {size}", f"the limit is {MAX_TILE}")
        self.op.attributes[TUNED_CONFIG] = DictionaryAttr(entries)
        ask(self.op, qk, pv, TUNED_CONFIG)

    def _lose(self, part: str, reason: str) -> None:
        remark(self.op, f"{part} is not honoured: {reason}")

    def _tiles(self) -> Tuning:
        query, key = self.op.position_dims()
        column = self.op.column_dim()
        workgroup = self._sizes("workgroup", [*self.roles.m, column])
        reduction = self._sizes("reduction", [key])
        heads = [workgroup[dim] for dim in self.roles.m if dim != query and dim in workgroup]
        return Tuning(
            block_m=workgroup[query] * math.prod(heads) if query in workgroup else None,
            block_n=reduction.get(key),
            block_v=workgroup.get(column),
            pack=math.prod(heads) if heads else None,
        )

    def _sizes(self, level: str, tiled: Collection[int | None]) -> dict[int | None, int]:
        """The tile's size along each of the dimensions in `tiled` that has one. IREE's 0 leaves the choice to us."""
        if (text := self.configs["the op"].pop(level, None)) is None:
            return {}
        sizes = numbers_in(text)
        if sizes is None or len(sizes) > self.op.rank:
            self._lose(f"{level} = {text}", f"it must give a size for each of the op's {self.op.rank} dimensions")
            return {}
        for dim, size in enumerate(sizes):
            ours = self.op.static_size(dim) if dim in self.roles.k1 else 1
            if dim not in tiled and size not in (0, ours):
                spans = "all" if dim in self.roles.k1 else "one position"
                self._lose(f"the {level} tile of {size} along d{dim}", f"a tile spans {spans} of that dimension")
        return {dim: size for dim, size in enumerate(sizes) if size and dim in tiled}

    def _warps(self, launched: int | None) -> int | None:
        first, second = self._row_subgroups("qk_attrs", self.roles.n), self._row_subgroups("pv_attrs", self.roles.k1)
        if first and second and first != second:
            self._lose(f"the count of {second} subgroups in pv_attrs", f"both matmuls run on the {first} of qk_attrs")
        warps = first or second or launched
        if launched and launched != warps:
            self._lose(f"a workgroup_size of {launched} subgroups", f"the rows are divided among {warps}")
        return warps

    def _row_subgroups(self, key: str, lacking: Sequence[int]) -> int | None:
        """How many subgroups divide the rows of a matmul, which has all the op's dimensions but `lacking`."""
        config, rows = self.configs[key], None
        others = "warps divide only a tile's rows"
        if (text := config.pop("subgroup_basis", None)) is not None:
            dims, counts = [dim for dim in range(self.op.rank) if dim not in lacking], basis_in(text)
            if counts is None or len(counts) != len(dims):
                self._lose(f"subgroup_basis = {text} in {key}", f"it must map the matmul's {len(dims)} dimensions")
            else:
                along = dict(zip(dims, counts, strict=True))
                rows = math.prod(along.pop(dim) for dim in self.roles.m)
                for dim in (dim for dim, count in along.items() if count != 1):
                    self._lose(f"the count of {along[dim]} subgroups along d{dim} in {key}", others)
        if counts := numbers_in(config.get("subgroup_m_count", "")):
            rows = math.prod(counts)
            del config["subgroup_m_count"]
        if numbers_in(text := config.pop("subgroup_n_count", "1")) != [1]:
            self._lose(f"subgroup_n_count = {text} in {key}", others)
        return rows or None

    def _request(self, key: str) -> Request:
        if (name := instruction_in(self.configs[key].get("mma_kind", ""))) is None:
            return Request(None, None)
        del self.configs[key]["mma_kind"]
        instruction, k_pack = VIRTUAL_INSTRUCTIONS.get(name, (name, None))
        if key == "pv_attrs" and k_pack == 2:
            self._lose(f"the wide read of {name} in {key}", f"each {instruction} reads its own part of V")
            return Request(instruction, None)
        return Request(instruction, k_pack)

    def _launch(self) -> tuple[int | None, int | None]:
        """The lanes of a subgroup, and the subgroups of a workgroup."""
        for key, value in self.options.items():
            self._lose(f"{key} = {value}", "attnc sets up its own pipeline and LLVM's options")
        lanes = re.search(r"subgroup_size = ([1-9]\d*)", self.translation_info)
        threads = re.search(r"workgroup_size = (\[.*?\])", self.translation_info)
        if lanes is None:
            return None, None
        subgroups = math.prod(numbers_in(threads[1]) or []) // int(lanes[1]) if threads else 0
        return int(lanes[1]), subgroups or None
