"""cuDNN's FP8 attention, which only its own front end reaches. Its weights and its output are FP8 too."""

from typing import Any

import cudnn  # type: ignore[import-not-found]
import torch

from attn_tools.bench.case import DenseCase, Entry, Unsupported

# They bring the weights and the outputs of random normal inputs into the range of FP8.
_WEIGHT_SCALE = 256
_OUTPUT_SCALE = 64


def cudnn_fp8(case: DenseCase) -> Entry:
    w = case.workload
    case.accept_only("fp8")
    if w.dtype != "fp8" or (w.causal and w.q_len != w.kv_len):
        raise Unsupported("only FP8, and no causal mask aligned at the last key")
    fp8, f32 = cudnn.data_type.FP8_E4M3, cudnn.data_type.FLOAT
    handle = cudnn.create_handle()
    graph = cudnn.pygraph(io_data_type=fp8, intermediate_data_type=f32, compute_data_type=f32, handle=handle)

    def scalar(value: float) -> Any:
        return torch.full((1, 1, 1, 1), value, dtype=torch.float32, device=case.q.device)

    def described(array: Any) -> tuple[list[int], list[int], Any]:
        return list(array.shape), list(array.stride()), f32 if array.dtype == torch.float32 else fp8

    inputs = {name: array.transpose(1, 2) for name, array in zip("qkv", case.by_token(), strict=True)}
    inputs |= {f"descale_{name}": scalar(1) for name in "qkv"}
    inputs |= {"scale_s": scalar(_WEIGHT_SCALE), "descale_s": scalar(1 / _WEIGHT_SCALE)}
    inputs |= {"scale_o": scalar(_OUTPUT_SCALE)}
    nodes = {name: graph.tensor(*described(array)) for name, array in inputs.items()}
    options = {"attn_scale": w.head_dim**-0.5, "use_causal_mask": bool(w.causal), "generate_stats": False}
    out_node, _, *maxima = graph.sdpa_fp8(**nodes, **options)
    out = torch.empty_like(inputs["q"])
    outputs = {out_node: out} | {node: scalar(0) for node in maxima}
    for node, array in outputs.items():
        shape, strides, data_type = described(array)
        node.set_output(True).set_dim(shape).set_stride(strides).set_data_type(data_type)
    graph.build([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
    buffers = {nodes[name]: array for name, array in inputs.items()} | outputs
    workspace = torch.empty(max(graph.get_workspace_size(), 1), dtype=torch.uint8, device=out.device)

    def call() -> Any:
        cudnn.set_stream(handle=handle, stream=torch.cuda.current_stream().cuda_stream)
        graph.execute(buffers, workspace, handle=handle)
        return out

    return Entry(call, lambda scaled: scaled.bfloat16() / _OUTPUT_SCALE, "with an FP8 output")
