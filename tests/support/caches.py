"""Tiny stand-ins for downloaded models, laid out as the Hub's cache and Ollama's folder lay them out."""

import json


def add_hub_model(cache, name, files=("model.safetensors",)):
    folder, commit = cache / f"models--{name.replace('/', '--')}", "a" * 40
    for part in ("blobs", "refs"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "refs" / "main").write_text(commit)
    for file in files:
        blob, link = folder / "blobs" / file.replace("/", "-"), folder / "snapshots" / commit / file
        blob.write_text(f"The weights of {name}")
        link.parent.mkdir(parents=True, exist_ok=True)
        try:
            link.symlink_to(blob)
        except OSError:  # Windows, where the Hub does the same
            blob.rename(link)


def add_ollama_model(home, name):
    manifest = home / "manifests" / "registry.ollama.ai" / "library" / name / "latest"
    manifest.parent.mkdir(parents=True)
    (home / "blobs").mkdir(exist_ok=True)
    for part in ("config", "weights"):
        (home / "blobs" / f"sha256-{name}-{part}").write_text(f"The {part} of {name}. " * 10)
    layers = [{"digest": f"sha256:{name}-weights", "mediaType": "application/vnd.ollama.image.model"}]
    manifest.write_text(json.dumps({"config": {"digest": f"sha256:{name}-config"}, "layers": layers}))
