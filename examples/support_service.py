"""A made-up shop's support assistant, as a web service: python support_service.py HANDBOOK_FILE_OR_FOLDER

It has NO AUTHENTICATION. Whoever can reach it can be any user and approve any refund, so it listens on loopback only.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from helpers import Agent, AgentResult, ChatModel, Event, MemoryManager, connect_llm, connect_memory
from helpers.errors import HelpersError, InvalidInputError, NotFoundError
from helpers.memory.client import MemoryClient


def summary(result: AgentResult) -> dict[str, Any]:
    sources = [{"id": each.id, "source": each.source, "page": each.page} for each in result.sources]
    pending = vars(result.pending) if result.pending else None
    return {"status": result.status, "answer": result.answer, "sources": sources, "pending": pending}


def agent_with_tools(memory: MemoryManager, llm: ChatModel) -> Agent:
    def refund(order: str) -> str:
        """Pay the customer back for an order."""
        memory.remember(f"Order {order} was refunded.", source="shop")  # a real shop would move money here
        return f"Refunded order {order}."

    agent = Agent(memory, llm)
    agent.toolbox.register_tool(refund, approval=True)
    return agent


def create_app(client: MemoryClient, llm: ChatModel) -> Starlette:
    turns = ThreadPoolExecutor(32)  # further messages wait for one of these threads

    def agent_for(request: Request) -> Agent:
        return agent_with_tools(client.user(request.path_params["user"], shared=["handbook"]), llm)

    async def send_message(request: Request) -> Response:
        """Take a message as plain text. Stream lines of JSON: pieces of text, asides, and a result or an error."""
        text = (await request.body()).decode()
        lines: SimpleQueue[dict[str, Any] | None] = SimpleQueue()

        def on_event(event: Event) -> None:
            if event.kind == "aside":
                lines.put({"aside": event.text})

        def hold_turn() -> None:
            options: dict[str, Any] = {"on_text": lambda piece: lines.put({"text": piece}), "on_event": on_event}
            try:
                lines.put(summary(agent_for(request).call_agent(text, request.path_params["thread"], **options)))
            except Exception as error:  # the status code has already been sent
                lines.put({"error": f"{type(error).__name__}: {error}"})
            lines.put(None)

        turns.submit(hold_turn)
        body = (json.dumps(line) + "\n" for line in iter(lines.get, None))
        return StreamingResponse(body, media_type="application/x-ndjson")

    def decide(request: Request, is_approved: bool) -> Response:
        agent = agent_for(request)
        act = agent.approve if is_approved else agent.deny
        return JSONResponse(summary(act(request.path_params["thread"], call_id=request.path_params["call"])))

    def list_threads(request: Request) -> Response:
        memory = client.user(request.path_params["user"])
        waiting = {each.thread_id: vars(each.pending) for each in memory.checkpoints.all() if each.pending}
        threads = [vars(each) | {"updated_at": each.updated_at.isoformat()} for each in memory.list_threads(100)]
        return JSONResponse([thread | {"pending": waiting.get(thread["id"])} for thread in threads])

    def refuse(request: Request, error: Exception, status: int) -> Response:
        return JSONResponse({"error": str(error)}, status)

    app = Starlette()
    for kind, status in [(ValueError, 400), (InvalidInputError, 400), (NotFoundError, 404), (HelpersError, 503)]:
        app.add_exception_handler(kind, partial(refuse, status=status))
    app.add_route("/users/{user}/threads", list_threads)
    app.add_route("/users/{user}/threads/{thread}", send_message, ["POST"])
    app.add_route("/users/{user}/threads/{thread}/calls/{call}/approve", partial(decide, is_approved=True), ["POST"])
    app.add_route("/users/{user}/threads/{thread}/calls/{call}/deny", partial(decide, is_approved=False), ["POST"])
    return app


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with connect_memory() as client:
        print(client.shared("handbook").ingest(sys.argv[1]))
        uvicorn.run(create_app(client, connect_llm()), host="127.0.0.1", port=8000)
