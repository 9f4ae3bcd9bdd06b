"""Architectures of transformers with one small layer, and the three ways to export them."""

import torch
import transformers

_ENCODER = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 96}
_TEXT = _ENCODER | {"vocab_size": 100, "pad_token_id": 1, "bos_token_id": 2, "eos_token_id": 3, "use_cache": False}
_GROUPED = _TEXT | {"num_key_value_heads": 2, "head_dim": 16}
_IMAGE = _ENCODER | {"image_size": 32, "patch_size": 8}
CONFIGS = {
    "bert": _TEXT,
    "roberta": _TEXT,
    "distilbert": _TEXT | {"hidden_dim": 96},
    "mpnet": _TEXT,
    "deberta-v2": _TEXT | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8},
    "modernbert": _TEXT | {"num_hidden_layers": 2, "local_attention": 8, "cls_token_id": 2, "sep_token_id": 3},
    "gpt2": _TEXT,
    "gpt_neox": _TEXT,
    "gptj": _TEXT | {"rotary_dim": 8},
    "opt": _TEXT | {"ffn_dim": 96, "word_embed_proj_dim": 64},
    "bloom": _TEXT,
    "falcon": _TEXT,
    "llama": _GROUPED,
    "mistral": _GROUPED | {"sliding_window": 6},
    "qwen3": _GROUPED,
    "gemma2": _GROUPED | {"sliding_window": 6},
    "phi3": _TEXT,
    "t5": _TEXT | {"d_kv": 16, "d_ff": 96, "num_decoder_layers": 1},
    "bart": _TEXT | {"decoder_layers": 1, "decoder_attention_heads": 4, "encoder_ffn_dim": 96, "decoder_ffn_dim": 96},
    "vit": _IMAGE,
    "clip_vision_model": _IMAGE,
    "dinov2": _IMAGE,
}


class HiddenStates(torch.nn.Module):
    """A model as a function from tensors to a tensor, which each exporter takes."""

    def __init__(self, name):
        super().__init__()
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(name, **CONFIGS[name])
        config.initializer_range = config.init_std = 0.2  # With the usual 0.02, attention is nearly uniform.
        self.model = transformers.AutoModel.from_config(config)
        self.takes_images = CONFIGS[name] is _IMAGE
        self.eval()

    def forward(self, x, mask=None):
        others = {} if mask is None else {"attention_mask": mask}
        if self.model.config.is_encoder_decoder:
            others["decoder_input_ids"] = x
        return self.model(x, **others).last_hidden_state

    def inputs(self, batch, length):
        if self.takes_images:
            return (torch.randn(batch, 3, 32, 32),)
        is_token = torch.arange(length) < length - 2 * torch.arange(batch)[:, None]
        return torch.randint(4, 100, (batch, length)), is_token.long()

    @torch.no_grad()
    def export(self, exporter, path, **options):
        """With any batch and length. The ONNX exporters write to `path`."""
        inputs = self.inputs(2, 11)
        axes = {0: "batch"} if self.takes_images else {0: "batch", 1: "length"}
        sizes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC)] * len(inputs)
        if exporter == "torch.export":
            return torch.export.export(self, inputs, dynamic_shapes=sizes)
        names = ["x", "mask"][: len(inputs)]
        if exporter == "dynamo":
            options |= {"dynamic_shapes": sizes, "verbose": False}
        else:
            options |= {"dynamo": False, "dynamic_axes": dict.fromkeys(names, axes)}
        torch.onnx.export(self, inputs, path, input_names=names, **options)
        return path
