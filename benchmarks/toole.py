"""How often the toolbox offers the right one of ToolE's 199 tools."""

import csv
import json
import random
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from helpers import MemoryManager, Toolbox, connect_llm, open_memory
from helpers.stores.vectors import Strategy

from .recall import Cache, CachedEmbeddings, data_file, options, print_table

DOWNLOAD = "Download dataset/plugin_des.json and dataset/data/all_clean_data.csv from github.com/HowieHwong/MetaTool."
K, HALF, PER_TOOL = 5, 1000, 20
DEPTHS = (1, 3, 5)
STRATEGIES: dict[str, Strategy] = {"Vector": "vector", "Keyword": "keyword", "Hybrid (the default)": "hybrid"}

Query = tuple[str, str]  # a request, and the name of the tool for it


def load(data: Path) -> tuple[dict[str, str], list[Query]]:
    """A prepared sample if the folder has one, or else a sample of MetaTool's own files."""
    if (prepared := data / "toole-queries.jsonl").exists():
        lines = map(json.loads, prepared.read_text(encoding="utf-8").splitlines())
        tools, queries = "toole-tools.json", [(line["query"], line["tool"]) for line in lines]
    else:
        tools, queries = "plugin_des.json", sample(data_file(data, "all_clean_data.csv", DOWNLOAD))
    return json.loads(data_file(data, tools, DOWNLOAD).read_text(encoding="utf-8")), queries[: 2 * HALF]


def sample(path: Path) -> list[Query]:
    """As many requests for each tool, shuffled. A request that is labelled with two tools is left out."""
    labels, requests = defaultdict(set), defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for request, tool, *_ in list(csv.reader(file))[1:]:
            labels[request.strip()].add(tool)
    for request, (tool, *others) in labels.items():
        if not others:
            requests[tool].append((request, tool))
    chance = random.Random(42)
    queries = [query for each in requests.values() for query in chance.sample(each, min(PER_TOOL, len(each)))]
    return chance.sample(queries, len(queries))


def register(memory: MemoryManager, tools: dict[str, str]) -> None:
    for name, description in tools.items():
        memory.write_toolbox({"type": "function", "function": {"name": name, "description": description}})


def augment(memory: MemoryManager, cache: Cache) -> None:
    """Have the chat model enrich each tool's text, as `register_tool(augment=True)` does."""
    llm, entries = connect_llm(), memory.tools.all()
    for number, entry in enumerate(entries, 1):
        print(f"Augmenting tool {number} of {len(entries)}", file=sys.stderr, flush=True)

        def enrich(_: list[str], function: dict[str, str] = entry.schema["function"]) -> list[str]:
            name = function["name"].replace("&", "_")  # one of ToolE's names is not a legal one
            with open_memory(":memory:", "reader", CachedEmbeddings(cache)) as scratch:
                Toolbox(scratch, llm).register_tool(lambda: None, True, name, function["description"])
                return [scratch.tools.all()[0].text]

        memory.tools.update(entry.id, cache.outputs(llm.name, [entry.text], enrich)[0])


def recall(memory: MemoryManager, queries: list[Query], strategy: Strategy = "hybrid", k: int = K) -> float:
    return fmean(
        tool in [hit.metadata["name"] for hit in memory.search(request, "toolbox", k, strategy=strategy)]
        for request, tool in queries
    )


def compare_strategies(tools: dict[str, str], queries: list[Query], cache: Cache) -> None:
    halves = queries[:HALF], queries[HALF:]  # the weight of keywords was chosen on the second
    with open_memory(":memory:", "reader", CachedEmbeddings(cache)) as memory:
        register(memory, tools)
        rows = {name: [recall(memory, half, strategy) for half in halves] for name, strategy in STRATEGIES.items()}
    print_table([f"ToolE, recall@{K}", f"First {HALF:,} queries", f"Next {HALF:,} (tuning)"], rows)


def compare_augmentation(tools: dict[str, str], queries: list[Query], cache: Cache, count: int) -> None:
    """The toolbox holds the sample alone: among plain tools, a few augmented ones would attract every request."""
    names = random.Random(42).sample(sorted(tools), len(tools))[:count]
    queries = [(request, tool) for request, tool in queries if tool in names]
    with open_memory(":memory:", "reader", CachedEmbeddings(cache)) as memory:
        register(memory, {name: tools[name] for name in names})
        rows = {"As described": [recall(memory, queries, k=k) for k in DEPTHS]}
        augment(memory, cache)
        rows["Augmented"] = [recall(memory, queries, k=k) for k in DEPTHS]
    print_table([f"{len(names)} tools, {len(queries):,} queries", *(f"Recall@{k}" for k in DEPTHS)], rows)


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--augment", type=int, metavar="N", help="also augment a sample of N tools, a model call each")
    arguments = parser.parse_args(argv)
    if arguments.augment is not None and arguments.augment < 1:
        parser.error("--augment needs a number of tools, such as 30")
    (tools, queries), cache = load(arguments.data), Cache(arguments.cache)
    compare_strategies(tools, queries, cache)
    if arguments.augment:
        compare_augmentation(tools, queries, cache, arguments.augment)


if __name__ == "__main__":
    main()
