"""transformers' causal models, small and random, with attnc and with eager attention."""

import contextlib
import copy

import torch
import transformers

import attnc

attnc.transformers.register()

_SIZES = {
    64: "vocab_size vocab_size_per_layer_input",
    128: "hidden_size d_model n_embd embed_dim emb_dim embedding_size word_embed_proj_dim input_embedding_size "
    "output_embedding_size max_position_embeddings n_positions lru_width attention_hidden_size mamba_d_ssm",
    32: "head_dim kv_channels v_head_dim global_head_dim swa_head_dim swa_v_head_dim attention_head_dim d_kv d_head "
    "intermediate_size moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size "
    "moe_shared_expert_intermediate_size intermediate_size_mlp dense_intermediate_size expert_ffn_hidden_size "
    "ffn_dim ffn_hidden_size decoder_ffn_dim encoder_ffn_dim n_inner d_inner d_ff dff index_head_dim qk_head_dim",
    16: "q_lora_rank kv_lora_rank o_lora_rank qk_rope_head_dim qk_nope_head_dim rotary_dim hidden_size_per_layer_input "
    "linear_key_head_dim linear_value_head_dim mamba_d_state ssm_state_size state_size mamba_chunk_size chunk_size",
    8: "sliding_window sliding_window_size attention_chunk_size attention_window_size",
    4: "num_attention_heads n_head n_heads num_heads attention_heads decoder_attention_heads encoder_attention_heads "
    "swa_num_attention_heads num_experts num_local_experts n_routed_experts moe_num_experts zero_expert_num index_topk "
    "linear_num_key_heads linear_num_value_heads mamba_n_heads mamba_num_heads "
    "num_hidden_layers n_layer n_layers num_layers decoder_layers encoder_layers",
    2: "num_key_value_heads swa_num_key_value_heads num_experts_per_tok moe_topk moe_k index_n_heads o_groups",
    1: "n_group topk_group n_groups first_k_dense_replace bos_token_id",
    0: "pad_token_id num_kv_shared_layers",
    0.1: "initializer_range init_std",
}
"""Each size under the names that configurations give it. Heads of one size let the models share their kernels."""
_SIZE_OF = {name: size for size, names in _SIZES.items() for name in names.split()}
_NEEDED = ("num_key_value_heads", "pad_token_id", "head_dim", "n_routed_experts", "num_experts_per_tok")
"""These are set even where the default is None."""
_HYBRID = ["linear_attention", "full_attention"] * 2
_OVERRIDES = {
    "bamba": {"attn_layer_indices": [1, 3]},
    "dbrx": {"attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8.0}, "ffn_config": {"hidden_size": 128}},
    "dots1": {"n_shared_experts": 1},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granitemoehybrid": {"layer_types": _HYBRID},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "kimi_linear": {"num_experts_per_token": 2},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "longcat_flash": {"head_dim": 16},
    "xmod": {"default_language": "en_XX"},
    "zamba": {"attention_hidden_size": 256, "attention_head_dim": 64},
    "zamba2": {"attention_hidden_size": 256, "attention_head_dim": 64, "kv_channels": 32},
    "zaya": {"num_experts_per_tok": 1},
}
_MAX_PARAMETERS = 30_000_000


def small_config(config_class, **overrides):
    defaults = config_class()
    fields = vars(defaults)
    sizes = {name: size for name, size in _SIZE_OF.items() if isinstance(fields.get(name), int | float)}
    sizes |= {name: _SIZE_OF[name] for name in _NEEDED if name in fields}
    if "kv_lora_rank" in fields:  # Latent attention expands to all heads, and its head_dim is the rotary part.
        sizes["num_key_value_heads"] = 4
        sizes.pop("head_dim", None)
    if "is_decoder" in fields:
        sizes["is_decoder"] = True
    for name in ("layer_types", "layers_block_type"):
        if isinstance(fields.get(name), list):  # Each kind of layer at least once.
            sizes[name] = (list(dict.fromkeys(fields[name])) * 4)[:4]
    for name in config_class.sub_configs:
        if isinstance(fields.get(name), transformers.PreTrainedConfig):
            with contextlib.suppress(Exception):
                sizes[name] = small_config(type(fields[name]))
    return config_class(**sizes | overrides)


def small_model(name, implementation, **overrides):
    """Its weights depend on the name and the overrides only."""
    config = small_config(transformers.CONFIG_MAPPING[name], **_OVERRIDES.get(name, {}) | overrides)
    with torch.device("meta"):
        parameters = _built(config, "eager").num_parameters()
    if parameters > _MAX_PARAMETERS:
        raise MemoryError(f"{name} still has {parameters} parameters")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return _built(config, implementation)


def _built(config, implementation):
    return transformers.AutoModelForCausalLM.from_config(
        copy.deepcopy(config), attn_implementation=implementation, dtype=torch.float32
    ).eval()
