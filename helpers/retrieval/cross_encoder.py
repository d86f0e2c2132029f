"""The default reranker: a small BERT model, computed in NumPy from its publisher's weights.

PyTorch would more than double the size of the course's install, and some mirrors of the Hub lack the model's ONNX file.
The tests compare these scores with PyTorch's.
"""

import json
import math
from pathlib import Path

import numpy as np

from ..errors import ModelError

FILES = ("config.json", "tokenizer.json", "model.safetensors")


class BertCrossEncoder:
    """Scores how well a text answers a question, from 0 to 1."""

    def __init__(self, folder: Path) -> None:
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        try:
            self._config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._weights = load_file(folder / "model.safetensors")
        except Exception as error:  # neither library has a narrower base class
            raise ModelError(
                f"Cannot read the model's files: {error}. Delete {folder.parents[1]}, and they are downloaded again."
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._config["max_position_embeddings"])

    def score(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Return a score for each pair of a question and a text."""
        return [self._score(pair.ids, pair.type_ids) for pair in self._tokenizer.encode_batch_fast(pairs)]

    def _score(self, token_ids: list[int], type_ids: list[int]) -> float:
        tokens = self._weights["bert.embeddings.word_embeddings.weight"][token_ids]  # one row for each token
        tokens += self._weights["bert.embeddings.token_type_embeddings.weight"][type_ids]  # question or text
        tokens += self._weights["bert.embeddings.position_embeddings.weight"][: len(tokens)]
        tokens = self._normalise("bert.embeddings.LayerNorm", tokens)
        for number in range(self._config["num_hidden_layers"]):
            tokens = self._layer(f"bert.encoder.layer.{number}", tokens)
        whole_pair = np.tanh(self._linear("bert.pooler.dense", tokens[0]))
        [logit] = self._linear("classifier", whole_pair)
        return 1 / (1 + math.exp(-logit))

    def _layer(self, name: str, tokens: np.ndarray) -> np.ndarray:
        """Let the tokens read each other, and then pass each through a small network."""
        read = self._linear(f"{name}.attention.output.dense", self._attend(f"{name}.attention.self", tokens))
        tokens = self._normalise(f"{name}.attention.output.LayerNorm", tokens + read)
        wide = _gelu(self._linear(f"{name}.intermediate.dense", tokens))
        return self._normalise(f"{name}.output.LayerNorm", tokens + self._linear(f"{name}.output.dense", wide))

    def _attend(self, name: str, tokens: np.ndarray) -> np.ndarray:
        def by_head(part: str) -> np.ndarray:
            projected = self._linear(f"{name}.{part}", tokens)
            return projected.reshape(len(tokens), self._config["num_attention_heads"], -1).swapaxes(0, 1)

        queries, keys, values = map(by_head, ("query", "key", "value"))
        scores = queries @ keys.swapaxes(1, 2) / math.sqrt(keys.shape[-1])
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = shares @ values / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(tokens.shape)

    def _linear(self, name: str, rows: np.ndarray) -> np.ndarray:
        return rows @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalise(self, name: str, rows: np.ndarray) -> np.ndarray:
        centred = rows - rows.mean(axis=-1, keepdims=True)
        spread = np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        return centred / spread * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def _gelu(x: np.ndarray) -> np.ndarray:
    """Return BERT's activation, in its usual approximation by tanh. The exact one needs erf, which NumPy lacks."""
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
