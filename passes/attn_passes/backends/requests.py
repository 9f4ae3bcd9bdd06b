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

_INSTRUCTION = r'(?:"(\w+)"|#iree_gpu\.mma_layout<(\w+)>)'


class Request(NamedTuple):
    instruction: str | None
    k_pack: int | None
    """How many instructions along the reduction share one read of their operands."""

    @staticmethod
    def of(attributes: Mapping[str, Attribute], op: Operation) -> "Request":
        """The instruction is `mma_kind`, by name or as IREE's attribute, alone or in IREE's `lowering_config`."""
        names, k_pack = set(), attributes.get("k_pack")
        forms = {"mma_kind": "{}", "lowering_config": r"#iree_gpu\.lowering_config<\{{\s*mma_kind\s*=\s*{}\s*\}}>"}
        for key in forms.keys() & attributes.keys():
            if not (found := re.fullmatch(forms[key].format(_INSTRUCTION), str(attributes[key]))):
                expected = "a matrix instruction and nothing else; decomposition_config's own keys set tiles and warps"
                raise OpError(op, f"has {key} = {attributes[key]}, which must name {expected}")
            names.add(found[1] or found[2])
        if len(names) > 1:
            raise OpError(op, f"asks for two instructions in one matmul: {' and '.join(sorted(names))}")
        if k_pack is not None and not isinstance(k_pack, IntegerAttr):
            raise OpError(op, f"has k_pack = {k_pack}, which must be an integer")
        return Request(min(names, default=None), None if k_pack is None else k_pack.value.data)


def ask(op: Operation, qk: Request, pv: Request) -> None:
    """Writes to an attention's config, over what was asked before."""
    config = entries_of(op)
    for key, request in zip(MATMUL_KEYS, (qk, pv), strict=True):
        old, new = config.get(key), dict[str, Attribute]()
        if request.instruction is not None:
            new["mma_kind"] = StringAttr(request.instruction)
        if request.k_pack is not None:
            new["k_pack"] = IntegerAttr(request.k_pack, 64)
        if new:
            config[key] = DictionaryAttr({**(old.data if isinstance(old, DictionaryAttr) else {}), **new})
    op.attributes[CONFIG] = DictionaryAttr(config)


def refuse_requests(grid: Operation, target: str) -> None:
    for op in grid.walk():
        for name in MATMUL_REQUESTS:
            if isinstance(op, MatmulOp) and name in op.attributes:
                raise OpError(
                    op, f"has {name} = {op.attributes[name]}, but {target} has no choice of matrix instructions"
                )
