"""Other attention kernels. Each is a function from a `Case` to an `Entry`, imported only when it is wanted."""

from collections.abc import Callable
from pkgutil import resolve_name

from attn_tools.bench.case import Case, Entry

PEERS = {
    "cuda": {
        "cudnn": "pytorch:cudnn",
        "cudnn-fp8": "cudnn_fp8:cudnn_fp8",
        "efficient": "pytorch:efficient",
        "fa2": "pytorch:flash2",
        "flex": "flex:flex",
        "fa3": "flash3:flash3",
        "fa4": "flash4:flash4",
        "fa4-det": "flash4:flash4_deterministic",
        "flashmla": "flash_mla:flash_mla",
        "flashinfer": "flash_infer:flash_infer",
    },
    "cpu": {"sdpa": "pytorch:cpu_sdpa", "ort": "onnx_runtime:standard", "ort-mha": "onnx_runtime:multi_head"},
}


def load_peer(device: str, name: str) -> Callable[[Case], Entry]:
    return resolve_name(f"{__name__}.{PEERS[device][name]}")


def installed_peers(device: str, names: list[str] | None) -> list[str]:
    installed, known = [], PEERS[device]
    for name in dict.fromkeys(known if names is None else names):
        if name not in known:
            raise ValueError(f"--peers: got {name!r}, expected some of {', '.join(known)} on {device}")
        try:
            load_peer(device, name)
            installed.append(name)
        except Exception as error:
            print(f"Left out {name}: {error}")
    return installed
