"""Generates text with a compiled language model, and times a step beside eager PyTorch's."""

import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

import attnc


@torch.no_grad()
def generate(model, tokens, count):
    """The most likely tokens, and the median time of a step."""
    cache, generated, seconds = DynamicCache(), [], []
    for _ in range(count):
        start = time.perf_counter()
        logits = model(tokens, past_key_values=cache, logits_to_keep=1).logits
        seconds.append(time.perf_counter() - start)
        tokens = logits.argmax(-1)
        generated.append(tokens.item())
    return generated, sorted(seconds)[count // 2]


def main(name="distilbert/distilgpt2", prompt="The best way to learn a language is"):
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokens = tokenizer(prompt, return_tensors="pt").input_ids

    # One module takes both the prompt and the single tokens after it.
    options = {"past_key_values": DynamicCache(), "logits_to_keep": 1}
    compiled = attnc.compile_attention(model, "cpu", example_args=(tokens,), example_kwargs=options)

    (ours, our_step), (eager, eager_step) = (generate(run, tokens, 24) for run in (compiled, model))
    print(prompt + tokenizer.decode(ours))
    print(f"a step takes {our_step * 1000:.1f} ms, and {eager_step * 1000:.1f} ms in eager PyTorch")
    assert ours == eager


if __name__ == "__main__":
    main()
