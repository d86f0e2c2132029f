"""Building a GGUF file, which llama.cpp runs, from a publisher's weights. It is written for the course's model."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from gguf.utility import LocalTensor, SafetensorsLocal
from rich.progress import track

from .catalogue import CourseModel

DESCRIPTION_FILES = ("config.json", "tokenizer.json")  # what is needed besides the weights


def convert(model: CourseModel, folder: Path, target: Path) -> None:
    """Write the model in `folder` to `target`, with about 4 bits for each weight."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    writer = gguf.GGUFWriter(target, model.architecture)
    writer.add_name(model.name)
    _add_sizes(writer, config)
    _add_tokenizer(writer, model, folder, config)

    tensors: dict[str, LocalTensor] = {}
    for filename in model.weights_files:
        tensors |= SafetensorsLocal(folder / filename).tensors
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for publishers_name, tensor in track(tensors.items(), description="Quantising"):
        name = gguf_names[publishers_name.removesuffix(".weight")]
        weights = gguf.dequantize(np.asarray(tensor.mmap_bytes()), Precision[tensor.dtype]).reshape(tensor.shape)
        if name.endswith(".attn_q"):
            weights = _interleave_halves(weights, config["num_attention_heads"])
        if name.endswith(".attn_k"):
            weights = _interleave_halves(weights, config["num_key_value_heads"])
        precision = _precision_for(name)
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights, precision), raw_dtype=precision)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_sizes(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, model: CourseModel, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    texts = {id: text for text, id in tokenizer["model"]["vocab"].items()}
    types = dict.fromkeys(texts, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        texts[added["id"]] = added["content"]
        # A server hides control tokens in a reply, so <tool_call> must not become one.
        types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    ids = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(model.pre_tokenizer)
    writer.add_token_list([texts[id] for id in ids])
    writer.add_token_types([types[id] for id in ids])
    writer.add_token_merges(gguf.SpecialVocab(folder, load_merges=True).merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _precision_for(name: str) -> Precision:
    """Return how exactly to store a tensor. The embeddings also score each next token, so they keep 8 bits."""
    if name.endswith("_norm"):
        return Precision.F32
    return Precision.Q8_0 if name == "token_embd" else Precision.Q4_0


def _interleave_halves(weights: np.ndarray, heads: int) -> np.ndarray:
    """Reorder each attention head's rows from a1 a2 b1 b2 to a1 b1 a2 b2.

    Position encoding rotates pairs of rows. The publisher keeps a pair half a head apart, and GGUF side by side.
    """
    columns = weights.shape[1]
    return weights.reshape(heads, 2, -1, columns).swapaxes(1, 2).reshape(weights.shape)
