"""python -m attn_tools.bench.gpu_models: models compiled whole for a GPU, against eager PyTorch and torch.compile."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
import transformers

import attnc

ROUNDS = 20
_CACHED_TOKENS = 900

Arguments = Callable[[], dict[str, Any]]
"""Gives one contestant's own, since a call may change its cache."""


def vit() -> tuple[Any, Arguments]:
    """ViT-base on 16 images, in f16."""
    model = transformers.ViTModel(transformers.ViTConfig(), add_pooling_layer=False).half().eval()
    images = torch.randn(16, 3, 224, 224, dtype=torch.float16)
    return model, lambda: {"pixel_values": images}


def _llama(use_cache: bool) -> Any:
    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_attention_heads": 16, "num_key_value_heads": 4}
    config = transformers.LlamaConfig(num_hidden_layers=8, use_cache=use_cache, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def prefill() -> tuple[Any, Arguments]:
    """Eight Llama layers on 2,048 tokens, in bf16."""
    model = _llama(use_cache=False)
    tokens = torch.randint(model.config.vocab_size, (1, 2048))
    return model, lambda: {"input_ids": tokens}


def decode() -> tuple[Any, Arguments]:
    """One more token for those layers, after 900 in a static cache."""
    model = _llama(use_cache=True)
    tokens = torch.randint(model.config.vocab_size, (1, _CACHED_TOKENS + 1))

    def arguments() -> dict[str, Any]:
        cache = transformers.StaticCache(model.config, 1024)
        model(tokens[:, :-1], past_key_values=cache)
        return {"input_ids": tokens[:, -1:].clone(), "past_key_values": cache}

    return model, arguments


def contestants(load: Callable[[], tuple[Any, Arguments]]) -> dict[str, Callable[[], torch.Tensor]]:
    with torch.device("cuda"):
        model, arguments = load()

    def call_of(module: Any) -> Callable[[], torch.Tensor]:
        own = arguments()
        return lambda: module(**own)[0]

    ours = attnc.compile_attention(model, example_kwargs=arguments())
    return {"attnc": call_of(ours), "eager PyTorch": call_of(model), "torch.compile": call_of(torch.compile(model))}


def report(calls: Mapping[str, Callable[[], torch.Tensor]], firsts: Mapping[str, torch.Tensor]) -> None:
    """Each time is a median, from the call until the GPU has finished."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            call()
            torch.cuda.synchronize()
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in medians.items():
        difference = (firsts[name] - firsts["eager PyTorch"]).abs().max().item()
        ratio = f"{seconds / medians['attnc']:.2f} times attnc's"
        print(f"  {name:16} {seconds * 1000:6.2f} ms, {ratio}; differs from eager by {difference:.1e}", flush=True)


@torch.no_grad()
def main() -> None:
    for load in (vit, prefill, decode):
        print(load.__doc__, flush=True)
        calls = contestants(load)
        report(calls, {name: call() for name, call in calls.items()})


if __name__ == "__main__":
    main()
