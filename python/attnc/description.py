"""What to compile (`Attention`) and how (`Schedule`)."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal

from attn_passes.limits import MAX_HEAD_SIZE
from attnc._frontend.checks import element_type, integer, mismatch, one_of, real, shown
from attnc._frontend.key_indices import checked_block
from attnc._frontend.options import Takes, options_taking

FP8 = "f8E4M3FN"
FP8_TYPES = (FP8, "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")
"""Of K and V."""
INPUT_TYPES = ("f32", "f16", "bf16", *FP8_TYPES)
MASK_TYPES = ("i1", "f32", "f16", "bf16", "f64")
PER_TOKEN = "per_token"
LAYOUTS = ("bhsd", "bshd")
MODERATE = (1e-30, 1e30)
"""Factors in this range have a reciprocal in f32, and fold into the softmax's exponent."""

Window = int | tuple[int | None, int | None]


@dataclass(frozen=True)
class Attention:
    """One attention, for `compile_attention`. Batch size, head count, lengths and strides are left to each call.

    The options are those of `attnc.attention`, with `True` in place of an array. A number is compiled in; `scale=True`
    and `dropout_p=True` make it an argument instead. `mask` is `True` for booleans, or the type of an additive mask.
    `group_size` query heads share each head of K and V. `kind` picks the arguments of `attention` ("dense"),
    `varlen_attention` or `paged_attention`, whose queries are packed if `q_offsets` is true. `rope_head_dim` is the
    last axis of `q_rope` and `k_rope`. A `k_scale` or `v_scale` of "per_token" is an array with the first axes of K.
    With `v_in_k`, V is no argument but the leading `v_head_dim` columns of K, as in MLA.
    """

    head_dim: int
    dtype: Any = "f32"
    _: KW_ONLY
    v_head_dim: int | None = None
    rope_head_dim: int | None = None
    v_in_k: bool = False
    kv_dtype: Any = None
    group_size: int = 1
    kind: Literal["dense", "varlen", "paged"] = "dense"
    layout: Literal["bhsd", "bshd"] = "bhsd"
    scale: float | None = None
    softcap: float | None = None
    alibi_slopes: bool = False
    score_mod: Callable[..., Any] | None = None
    mask: Any = False
    mask_mod: Callable[..., Any] | None = None
    causal: bool | Literal["top_left"] = False
    window: Window | None = None
    q_offsets: bool = False
    q_lens: bool = False
    kv_lens: bool = False
    sinks: bool = False
    dropout_p: float = 0.0
    seed: bool = False
    q_scale: float | None = None
    k_scale: float | Literal["per_token"] | None = None
    v_scale: float | Literal["per_token"] | None = None
    return_lse: bool = False
    batch_invariant: bool = False
    key_indices: bool | Literal["heads"] = False
    index_block: tuple[int, int] = (1, 1)
    shared_prefix: bool = False

    def __post_init__(self) -> None:
        for name, value in {**self._checked_inputs(), **self._checked_options()}.items():
            object.__setattr__(self, name, value)
        if self.q_offsets and self.kind == "dense":
            raise ValueError(mismatch("q_offsets", 'True with kind "dense"', 'kind "paged" or "varlen" with it'))
        if PER_TOKEN in (self.k_scale, self.v_scale) and self.kv_dtype not in FP8_TYPES:
            raise ValueError(f"a scale for each token is for K and V in FP8, but they are in {self.kv_dtype}")
        if self.v_in_k and (self.v_head_dim or 0) > self.head_dim:
            raise ValueError(mismatch("v_head_dim", self.v_head_dim, f"at most {self.head_dim}, since V is part of K"))
        if self.shared_prefix and self.kind != "paged":
            raise ValueError(mismatch("shared_prefix", "True without pages", "it only in paged attention"))

    @property
    def is_packed(self) -> bool:
        """Whether the queries of all sequences lie along one axis."""
        return self.kind == "varlen" or self.q_offsets

    def _checked_inputs(self) -> dict[str, Any]:
        dtype = element_type("dtype", self.dtype, INPUT_TYPES)
        v_head_dim = self.head_dim if self.v_head_dim is None else self.v_head_dim
        kv_dtype = dtype if self.kv_dtype is None else self.kv_dtype
        return {
            "head_dim": integer("head_dim", self.head_dim, 1, MAX_HEAD_SIZE),
            "v_head_dim": integer("v_head_dim", v_head_dim, 1, MAX_HEAD_SIZE),
            "rope_head_dim": None if self.rope_head_dim is None else self._checked_rope_head_dim(),
            "group_size": integer("group_size", self.group_size, 1),
            "dtype": dtype,
            "kv_dtype": element_type("kv_dtype", kv_dtype, dict.fromkeys((dtype, *FP8_TYPES))),
            "kind": one_of("kind", self.kind, ("dense", "varlen", "paged")),
            "layout": one_of("layout", self.layout, LAYOUTS),
        }

    def _checked_rope_head_dim(self) -> int:
        return integer("rope_head_dim", self.rope_head_dim, 1, MAX_HEAD_SIZE - self.head_dim)

    def _checked_options(self) -> dict[str, Any]:
        checked: dict[str, Any] = {"causal": one_of("causal", self.causal, (True, False, "top_left"))}
        for name in _FLAGS:
            checked[name] = bool(one_of(name, getattr(self, name), (True, False)))
        for name in ("scale", "q_scale", "k_scale", "v_scale"):
            value = getattr(self, name)
            if name in ("k_scale", "v_scale") and isinstance(value, str):
                checked[name] = one_of(name, value, (PER_TOKEN,))
            elif value is not None and value is not True:
                checked[name] = real(name, value)
        for name in options_taking(Takes.FUNCTION):
            if (value := getattr(self, name)) is not None and not callable(value):
                raise TypeError(mismatch(name, shown(value), "a function"))
        if self.dropout_p is not True:
            checked["dropout_p"] = real("dropout_p", self.dropout_p, 0, 1)
        if self.softcap is not None:
            checked["softcap"] = real("softcap", self.softcap, *MODERATE)
        if self.mask is not False:
            checked["mask"] = element_type("mask", "i1" if self.mask is True else self.mask, MASK_TYPES)
        checked["key_indices"] = one_of("key_indices", self.key_indices, (True, False, "heads"))
        checked["index_block"] = checked_block(self.index_block)
        if checked["index_block"] != (1, 1) and not self.key_indices:
            raise ValueError(mismatch("index_block", f"{self.index_block} without key_indices", "key_indices with it"))
        if self.window is not None:
            checked["window"] = self._checked_window(self.window)
        return checked

    def _checked_window(self, window: Any) -> Window:
        if not isinstance(window, tuple | list):
            size = integer("window", window, 1)
            if not self.causal:
                raise ValueError(mismatch("window", f"{size} without causal", "causal with it, or (left, right)"))
            return size
        if len(window) != 2:
            raise ValueError(mismatch("window", f"{len(window)} values", "a size, or (left, right)"))
        left, right = (None if side is None else integer("window", side, 0) for side in window)
        return left, right


_FLAGS = [field.name for field in fields(Attention) if field.type is bool]


_MAY_BE_ZERO = (
    "cache_kib",
    "rescale_slack",
    "widen",
    "with_dq",
    "ds_kib",
    "bf16_split",
    "stage_bias",
    "addends",
    "merge_tree",
    "pool_shares",
    "sort_mask",
)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Overrides parts of the compiler's schedule. It changes the speed, never the meaning.

    The fields are the keys of an op's `decomposition_config`: see `attn_dialect.attn.config.Tuning`.
    `mma` names the matrix instructions of the QK and of the PV matmul.
    `k_pack` is how many of the first share a read of their operands.
    `dq` and `dkv` hold the other fields for the backward pass's grid over queries and for its grid over keys, where
    `block_m` counts keys and `block_n` queries.
    """

    block_m: int | None = None
    block_n: int | None = None
    block_v: int | None = None
    pack: int | None = None
    warps: int | None = None
    stages: int | None = None
    cluster: int | None = None
    workers: int | None = None
    max_splits: int | None = None
    cache_kib: int | None = None
    rescale_slack: int | None = None
    k_pack: int | None = None
    mma: Sequence[Any] | None = None
    dq: "Schedule | None" = None
    dkv: "Schedule | None" = None
    widen: int | None = None
    with_dq: int | None = None
    dies: int | None = None
    ds_kib: int | None = None
    bf16_split: int | None = None
    last_m: int | None = None
    stage_bias: int | None = None
    merge_tree: int | None = None
    pool_shares: int | None = None
    addends: int | None = None
    sort_mask: int | None = None

    def __post_init__(self) -> None:
        for name, value in self.tuning().items():
            least = 0 if name in _MAY_BE_ZERO else 1
            object.__setattr__(self, name, integer(name, value, least, 2**31 - 1))
        for name, part in (("dq", self.dq), ("dkv", self.dkv)):
            if part is not None and not isinstance(part, Schedule):
                raise TypeError(mismatch(name, shown(part), "an attnc.Schedule"))
            if part is not None and (part.mma or part.k_pack):
                raise ValueError(mismatch(name, "mma or k_pack", "those in the outer Schedule, which serves all grids"))
        if self.k_pack is not None:
            object.__setattr__(self, "k_pack", integer("k_pack", self.k_pack, 1, 2))
        if self.mma is not None:
            pair = self.mma if isinstance(self.mma, tuple | list) else [self.mma]
            if len(pair) != 2:
                raise ValueError(mismatch("mma", len(pair), "2 instructions: the QK matmul's, then the PV matmul's"))
            object.__setattr__(self, "mma", tuple(str(getattr(it, "name", it)) for it in pair))

    def __str__(self) -> str:
        """As attn-compile's --schedule takes it."""
        return ",".join(f"{name}={'+'.join(it) if name == 'mma' else it}" for name, it in self.given().items())

    def given(self) -> dict[str, Any]:
        """The fields that are set."""
        return {it.name: value for it in fields(self) if (value := getattr(self, it.name)) is not None}

    def tuning(self) -> dict[str, int]:
        """The numbers that are set."""
        return {name: it for name, it in self.given().items() if name not in ("k_pack", "mma", "dq", "dkv")}
