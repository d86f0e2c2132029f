"""One tool-using turn through each API and tool mode, against the local model's real server.

python -m benchmarks.apis
"""

from itertools import product
from typing import Any

from helpers import Agent, HelpersError, Toolbox, connect_llm, open_memory
from helpers.models.local.catalogue import CONTEXT_WINDOW, DEFAULT_MODEL
from helpers.models.local.process import LocalServer
from helpers.settings import load_settings


def locker_code(locker: int) -> str:
    """Look up the code of a locker."""
    return f"The code of locker {locker} is {locker * 37 % 1000:03}."


def try_one(base_url: str, model: str, **options: Any) -> str:
    with open_memory(":memory:") as memory:
        toolbox = Toolbox(memory)
        toolbox.register_tool(locker_code)
        llm = connect_llm(base_url, model, context_window=CONTEXT_WINDOW, **options)
        agent = Agent(memory, llm, toolbox, system_prompt="You are a helpful assistant.", extract_entities=False)
        try:
            result = agent.call_agent("Look up the code of locker 12.", "apis", max_iterations=3)
        except HelpersError as error:
            return f"error: {error}"
        return f"{result!r}, {result.usage}"


def main() -> None:
    local = LocalServer(load_settings())
    local.start(DEFAULT_MODEL)
    for mode, api in product(("constrained", "native"), ("chat", "responses")):
        outcome = try_one(local.base_url, DEFAULT_MODEL, api=api, tool_mode=mode)
        print(f"{mode}, {api}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
