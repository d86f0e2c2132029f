"""Building a GGUF file, from a tiny model."""

import gguf
import numpy as np
import pytest

from helpers.models.local.catalogue import SMOLLM3
from helpers.models.local.convert import convert
from tests.support.hub import write_tiny_model


@pytest.fixture
def weights(tmp_path):
    return write_tiny_model(SMOLLM3, tmp_path / "weights")


@pytest.fixture
def built(weights, tmp_path):
    convert(SMOLLM3, tmp_path / "weights", tmp_path / "built.gguf")
    return gguf.GGUFReader(tmp_path / "built.gguf")


def test_weights_keep_their_values_and_only_queries_and_keys_are_reordered(weights, built):
    read = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in built.tensors}
    assert np.array_equal(read["output_norm.weight"], weights["model.norm.weight"])
    assert np.allclose(read["token_embd.weight"], weights["model.embed_tokens.weight"], atol=0.01)
    assert np.allclose(read["blk.0.attn_v.weight"], weights["model.layers.0.self_attn.v_proj.weight"], atol=0.13)
    for letter, heads in (("q", 4), ("k", 2)):
        rows = [8 * head + row for head in range(heads) for row in (0, 4, 1, 5, 2, 6, 3, 7)]
        original = weights[f"model.layers.0.self_attn.{letter}_proj.weight"]
        assert np.allclose(read[f"blk.0.attn_{letter}.weight"], original[rows], atol=0.13)


def test_tokens_are_in_order_and_a_tool_calls_tag_stays_visible(built):
    field = {name: each.contents() for name, each in built.fields.items()}
    assert field["tokenizer.ggml.tokens"] == ["a", "b", "ab", "<|im_end|>", "<tool_call>"]
    assert field["tokenizer.ggml.token_type"][3:] == [gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED]
    assert field["tokenizer.ggml.merges"] == ["a b"]
    assert field["smollm3.attention.head_count_kv"] == 2
