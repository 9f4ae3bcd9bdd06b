"""What a user asks of one matmul, in `qk_attrs` or `pv_attrs`. Any other name there is a tag that nothing reads."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, StringAttr
from xdsl.ir import Attribute, Operation

from attn_dialect.attn.config import CONFIG, MATMUL_KEYS, entries_of
from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.attribute_names import MATMUL_REQUESTS
from attn_dialect.base import OpError

_INSTRUCTION = re.compile(r'"(\w+)"|#iree_gpu\.(?:virtual_)?mma_layout<(\w+)(?:, col_major = \w+)?>')
_ONLY_MMA_KIND = re.compile(r"#iree_gpu\.lowering_config<\{\s*mma_kind\s*=\s*(.*?)\s*\}>")


def instruction_in(text: str) -> str | None:
    """The name in a string, or in IREE's attribute for an instruction."""
    found = _INSTRUCTION.fullmatch(text)
    return found and (found[1] or found[2])


class Request(NamedTuple):
    instruction: str | None
    k_pack: int | None
    """How many instructions along the reduction share one read of their operands."""

    @staticmethod
    def of(attributes: Mapping[str, Attribute], op: Operation) -> "Request":
        """The instruction is `mma_kind`, by name or as IREE's attribute, alone or in IREE's `lowering_config`."""
        names, k_pack = set(), attributes.get("k_pack")
        for key in {"mma_kind", "lowering_config"} & attributes.keys():
            if not (name := instruction_in(_ONLY_MMA_KIND.sub(r"\1", str(attributes[key])))):
                expected = "a matrix instruction and nothing else; decomposition_config's own keys set tiles and warps"
                raise OpError(op, f"has {key} = {attributes[key]}, which must name {expected}")
            names.add(name)
        if len(names) > 1:
            raise OpError(op, f"asks for two instructions in one matmul: {' and '.join(sorted(names))}")
        if k_pack is not None and not isinstance(k_pack, IntegerAttr):
            raise OpError(op, f"has k_pack = {k_pack}, which must be an integer")
        return Request(min(names, default=None), None if k_pack is None else k_pack.value.data)


def matmul_attributes(op: Operation, key: str, name: str = CONFIG) -> dict[str, Attribute]:
    attributes = entries_of(op, name).get(key)
    return dict(attributes.data) if isinstance(attributes, DictionaryAttr) else {}


def requests_of(op: Operation, name: str = CONFIG) -> dict[str, Request]:
    return {key: Request.of(matmul_attributes(op, key, name), op) for key in MATMUL_KEYS}


def ask(op: Operation, qk: Request, pv: Request, name: str = CONFIG) -> None:
    """Writes to an attention's config, over what was asked before."""
    config = entries_of(op, name)
    for key, request in zip(MATMUL_KEYS, (qk, pv), strict=True):
        new: dict[str, Attribute] = {}
        if request.instruction is not None:
            new["mma_kind"] = StringAttr(request.instruction)
        if request.k_pack is not None:
            new["k_pack"] = IntegerAttr(request.k_pack, 64)
        if new:
            config[key] = DictionaryAttr(matmul_attributes(op, key, name) | new)
    op.attributes[name] = DictionaryAttr(config)


def refuse_requests(grid: Operation, target: str) -> None:
    for op in grid.walk():
        for name in MATMUL_REQUESTS:
            if isinstance(op, MatmulOp) and name in op.attributes:
                raise OpError(
                    op, f"has {name} = {op.attributes[name]}, but {target} has no choice of matrix instructions"
                )
