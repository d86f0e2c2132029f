"""The program that serves a local model: llama.cpp's server, on loopback. `process.py` starts it.

    python serve.py PORT NAME GGUF_FILE CONTEXT_WINDOW [TEMPLATE_FILE]

It imports nothing of the package, so it runs whatever the package is called and wherever it is.
"""

import sys
import threading
from pathlib import Path

CACHE_MEGABYTES = 2048  # for the prompts that it has read; SmolLM3 takes 74 for each 1,000 tokens
BATCH_TOKENS = 128  # it reports its progress, and notices a client that has left, after each batch
IDLE_SECONDS = 2 * 60 * 60  # then the model leaves memory, until the next request


def serve(port: str, name: str, file: str, context_window: str, template: str | None = None) -> None:
    """Serve the model until the process is stopped. With no template, the one in the GGUF file is used."""
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = file
    params.model_alias = {name}
    params.n_ctx = int(context_window)
    params.prefill_assistant = False  # a last message of the assistant's is complete, as it is for OpenAI
    if template:
        params.chat_template = Path(template).read_text(encoding="utf-8")

    params.hostnames = ["127.0.0.1"]
    params.port = int(port)
    params.cors_origins = f"http://127.0.0.1:{port}"  # so that no web page can read its replies
    params.ui = False
    params.endpoint_slots = False

    params.cache_ram_mib = CACHE_MEGABYTES
    params.n_batch = BATCH_TOKENS
    params.n_ubatch = BATCH_TOKENS
    params.sleep_idle_seconds = IDLE_SECONDS

    _server = xllamacpp.Server(params)  # it answers in threads of its own, for as long as this name holds it
    threading.Event().wait()


if __name__ == "__main__":
    serve(*sys.argv[1:])
