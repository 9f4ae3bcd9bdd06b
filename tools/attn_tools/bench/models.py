"""python -m attn_tools.bench.models: pretrained models, compiled whole for the CPU, against stock IREE and PyTorch."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers
from iree import compiler

import attnc
from attn_passes.backends.iree import QUOTED_LINKER
from attnc._frontend.models import Example, import_model
from attnc._frontend.models.archive import SCOPE
from attnc._runtime.launch.iree import IreeLauncher, IreeModule

ROUNDS = 5
_STOCK = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    QUOTED_LINKER,
]


def distilgpt2() -> tuple[Any, torch.Tensor]:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", use_cache=False)
    return model, torch.randint(model.config.vocab_size, (1, model.config.n_positions))


def vit() -> tuple[Any, torch.Tensor]:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return model, torch.randn(1, 3, 224, 224)


def _contestants(module: Any, x: torch.Tensor) -> dict[str, Callable[[], Any]]:
    ours = attnc.compile_attention(module, "cpu", example_args=(x,))
    print(f"{module.name_or_path}, input {list(x.shape)}: {ours.attention}", flush=True)
    model = import_model(module, Example((x,)))

    def stock(*flags: str) -> Callable[[], Any]:
        assert model.weights is not None
        vmfb = compiler.compile_str(model.source.data, extra_args=[*_STOCK, *flags])
        run = IreeLauncher(IreeModule(vmfb, None, {SCOPE: model.weights.path}), "main", ours.signature).bind([])
        run(x)  # The first call maps the weights, whose file goes with `model`.
        return lambda: run(x)[0]

    return {
        "attnc": lambda: ours(x).logits,
        "eager PyTorch": lambda: module(x).logits,
        "stock IREE": stock(),
        "stock IREE, data tiling": stock("--iree-opt-data-tiling"),
    }


@torch.no_grad()
def main() -> None:
    for load in (vit, distilgpt2):
        calls = _contestants(*load())
        expected = calls["eager PyTorch"]()
        errors = {name: (call() - expected).abs().max().item() for name, call in calls.items()}
        best = dict.fromkeys(calls, math.inf)
        for _ in range(ROUNDS):
            for name, call in calls.items():
                start = time.perf_counter()
                call()
                best[name] = min(best[name], time.perf_counter() - start)
        for name, seconds in best.items():
            ratio = f"{seconds / best['attnc']:.2f} times attnc's"
            print(f"  {name:24} {seconds * 1000:6.0f} ms, {ratio}; largest error {errors[name]:.1e}", flush=True)


if __name__ == "__main__":
    main()
