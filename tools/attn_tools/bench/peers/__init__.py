"""Other attention kernels. Each is a function from a `Case` to an `Entry`, imported only when it is wanted."""

from pkgutil import resolve_name

from attn_tools.bench.contest import Contestant

PEERS = {
    "cuda": {"cudnn": "pytorch:cudnn", "fa2": "pytorch:flash2", "flex": "flex:flex", "fa4": "flash4:flash4"},
    "cpu": {"sdpa": "pytorch:cpu_sdpa", "ort": "onnx_runtime:standard", "ort-mha": "onnx_runtime:multi_head"},
}


def load_peers(device: str, names: list[str] | None) -> dict[str, Contestant]:
    peers, known = {}, PEERS[device]
    for name in known if names is None else names:
        if name not in known:
            raise ValueError(f"--peers: got {name!r}, expected some of {', '.join(known)} on {device}")
        try:
            peers[name] = resolve_name(f"{__name__}.{known[name]}")
        except Exception as error:
            print(f"Left out {name}: {error}")
    return peers
