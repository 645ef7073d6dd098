"""Run by vLLM's Python: makes a Llama of random weights and two LoRA adapters for it. vLLM's gpt2 takes no adapters."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

tokenizer_folder, folder = map(Path, sys.argv[1:])
WIDTH, RANK = 128, 8
torch.manual_seed(1)
tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder)
config = LlamaConfig(
    vocab_size=len(tokenizer),
    hidden_size=WIDTH,
    intermediate_size=2 * WIDTH,
    num_hidden_layers=1,
    num_attention_heads=2,
    max_position_embeddings=8192,
    initializer_range=0.5,  # with less, it repeats one token, as a broken model does
)
LlamaForCausalLM(config).save_pretrained(folder / "model")
tokenizer.save_pretrained(folder / "model")

for name in ("first", "second"):
    (folder / name).mkdir()
    settings = {"peft_type": "LORA", "r": RANK, "lora_alpha": RANK, "target_modules": ["q_proj"], "bias": "none"}
    (folder / name / "adapter_config.json").write_text(json.dumps(settings))
    layer = "base_model.model.model.layers.0.self_attn.q_proj"
    weights = {f"{layer}.lora_A.weight": torch.randn(RANK, WIDTH), f"{layer}.lora_B.weight": torch.randn(WIDTH, RANK)}
    save_file(weights, folder / name / "adapter_model.safetensors")
