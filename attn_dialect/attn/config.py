"""The `decomposition_config` dictionary."""

from dataclasses import dataclass, fields, replace

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, i1, i64
from xdsl.ir import Attribute, Operation

from attn_dialect.attribute_names import CONFIG as CONFIG
from attn_dialect.attribute_names import KEY_CONFIG as KEY_CONFIG
from attn_dialect.attribute_names import MATMUL_REQUESTS, TUNED_CONFIG, likely_meant, misplaced_band
from attn_dialect.base import require

MATMUL_KEYS = ("qk_attrs", "pv_attrs")
WARP_SIZE = "warp_size"
"""A key of `tuned_config` alone."""
MAX_TILE = 4096
WIDEN_AHEAD, WIDEN_IN_REGISTERS = 1, 2
SORT_AND_PACK = 2


@dataclass(frozen=True)
class Tuning:
    """The schedule keys of a config. They change the speed, never the meaning. None is not chosen yet."""

    block_m: int | None = None
    """Rows of a tile: queries times `pack`."""
    block_n: int | None = None
    """Keys of a tile."""
    block_v: int | None = None
    """Output columns of a tile."""
    pack: int | None = None
    """How many heads of a group share a tile's rows. It divides the group's size."""
    warps: int | None = None
    """Warps that compute in one GPU workgroup."""
    stages: int | None = None
    """Buffers for each streamed tile on a GPU."""
    cluster: int | None = None
    """GPU workgroups that divide a tile's rows and share its keys."""
    workers: int | None = None
    """Tiles that the machine works on at once; splitting the keys aims to occupy them."""
    max_splits: int | None = None
    """The most parts that the keys are split into; 1 leaves them whole."""
    merge_tree: int | None = None
    """With 1, a GPU merges those parts as a tree. That suits few rows, which have many parts."""
    pool_shares: int | None = None
    """With 1, sequences with `key_lengths` get parts in proportion to their lengths, among eight at a time."""
    cache_kib: int | None = None
    """The cache that the order of tiles tries to keep K and V in; 0 says that each key is read only once."""
    dies: int | None = None
    """Dies that take the workgroups in turn, each with its own cache, as AMD's XCDs do. A head then keeps to one."""
    rescale_slack: int | None = None
    """The running maximum may lag, at most until the weights of a tile add up to 2 to this power; 0 never lags.
    Up to 8 it also moves for a weight that stands out. An op that returns its LSE takes 8 at most."""
    widen: int | None = None
    """Where 8-bit K and V are widened. 0: on their way to shared memory. 1: once, ahead, into global memory. 2: in
    registers, which on NVIDIA takes `mma.sync`."""
    with_dq: int | None = None
    """With 1, the backward pass's grid over keys gives dQ too: five matmuls in place of seven. Only on CPUs."""
    ds_kib: int | None = None
    """Unless 0, that grid keeps dS in a workspace of this size, and dQ is one matmul: five in all. Only on NVIDIA."""
    bf16_split: int | None = None
    """With 1, a CPU's AMX also multiplies f16 and f32, as sums of two or three bf16. Other targets ignore it."""
    last_m: int | None = None
    """Rows of the pieces that the forward pass cuts its last wave's tiles into, if each piece then finds a worker."""
    stage_bias: int | None = None
    """With 0, Hopper keeps a 16-bit mask or table out of shared memory. That suits rows that are not whole 16 bytes."""
    addends: int | None = None
    """With 1, the backward pass's grid over keys subtracts the LSE and δ within its matmuls, where it can. That suits
    small heads on Hopper."""
    sort_mask: int | None = None
    """What is done ahead with a boolean mask. 0: nothing, so every tile is partial. 1, the default: its tiles are
    sorted. 2: they are also packed into bits, which suits a GPU if several heads share them."""

    @staticmethod
    def of(op: Operation, name: str = CONFIG) -> "Tuning":
        entries = entries_of(op, name)
        return Tuning(
            **{k: v.value.data for k, v in entries.items() if k in TUNING_KEYS and isinstance(v, IntegerAttr)}
        )

    def over(self, defaults: "Tuning") -> "Tuning":
        return replace(defaults, **self.chosen())

    def chosen(self) -> dict[str, int]:
        return {key: value for key in TUNING_KEYS if (value := getattr(self, key)) is not None}

    def write_to(self, op: Operation, name: str = CONFIG) -> None:
        chosen = {key: IntegerAttr(value, i64) for key, value in self.chosen().items()}
        op.attributes[name] = DictionaryAttr({**entries_of(op, name), **chosen})


TIGHT_SLACK = 8
TUNING_KEYS = tuple(field.name for field in fields(Tuning))
LIMITS = {
    "workers": (1, 2**16),
    "cache_kib": (0, 2**20),
    "rescale_slack": (0, 30),
    "stages": (1, 16),
    "widen": (0, 2),
    "with_dq": (0, 1),
    "merge_tree": (0, 1),
    "pool_shares": (0, 1),
    "stage_bias": (0, 1),
    "sort_mask": (0, SORT_AND_PACK),
    "addends": (0, 1),
    "ds_kib": (0, 2**24),
    "bf16_split": (0, 1),
}


def entries_of(op: Operation, name: str = CONFIG) -> dict[str, Attribute]:
    config = op.attributes.get(name)
    return dict(config.data) if isinstance(config, DictionaryAttr) else {}


def verify_config(op: Operation, name: str = CONFIG) -> None:
    if name == CONFIG:
        verify_config(op, TUNED_CONFIG)
    config = op.attributes.get(name)
    require(config is None or isinstance(config, DictionaryAttr), f"{name} must be a dictionary, got {config}")
    for key, value in entries_of(op, name).items():
        if key in MATMUL_KEYS:
            _verify_matmul_attributes(key, value)
        elif key == "use_exp2":
            require(isinstance(value, IntegerAttr) and value.type == i1, f"use_exp2 must be true or false, got {value}")
        else:
            known = ", ".join((*MATMUL_KEYS, "use_exp2", *TUNING_KEYS))
            is_known = key in TUNING_KEYS or (name, key) == (TUNED_CONFIG, WARP_SIZE)
            require(is_known, f"unknown {name} key '{key}'; the keys are {known}")
            least, most = LIMITS.get(key, (1, MAX_TILE))
            in_range = isinstance(value, IntegerAttr) and value.type != i1 and least <= value.value.data <= most
            require(in_range, f"{key} must be an integer from {least} to {most}, got {value}")


def _verify_matmul_attributes(key: str, attributes: Attribute) -> None:
    """Any name is a tag there, unless it looks like one that has a meaning."""
    require(isinstance(attributes, DictionaryAttr), f"{key} must be a dictionary, got {attributes}")
    assert isinstance(attributes, DictionaryAttr)
    complaint = misplaced_band((), attributes.data)
    require(not complaint, f"{key} {complaint}")
    for name in attributes.data:
        if name not in MATMUL_REQUESTS and "." not in name:
            require(name not in TUNING_KEYS, f"'{name}' belongs beside {key}, not in it")
            meant = likely_meant(name, MATMUL_REQUESTS)
            require(not meant, f"unknown {key} key '{name}': did you mean '{meant}'?")
