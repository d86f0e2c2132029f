"""The model that the course installs itself, and where its files are."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CourseModel:
    """A model on the Hugging Face Hub, both as a ready-made GGUF file and as its publisher's weights."""

    name: str
    gguf_repository: str
    gguf_file: str
    gguf_gigabytes: float
    weights_repository: str
    weights_files: tuple[str, ...]
    weights_gigabytes: float
    architecture: str  # the kind of network, as a GGUF file names it
    pre_tokenizer: str  # llama.cpp's name for the way in which the model splits text into words
    template: Path  # the Jinja template that turns messages into the model's prompt


SMOLLM3 = CourseModel(
    name="smollm3-3b",
    gguf_repository="ggml-org/SmolLM3-3B-GGUF",
    gguf_file="SmolLM3-Q4_K_M.gguf",
    gguf_gigabytes=1.9,
    weights_repository="HuggingFaceTB/SmolLM3-3B",
    weights_files=("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"),
    weights_gigabytes=6.2,
    architecture="smollm3",
    pre_tokenizer="smaug-bpe",
    template=Path(__file__).with_name("smollm3.jinja"),
)
DEFAULT_MODEL = SMOLLM3.name
CONTEXT_WINDOW = 8192  # of the local server, whichever model it runs
