"""Finding the current turn in a list of chat messages."""

from ..chat import Json


def request_index(messages: list[Json]) -> int:
    """Return where the user's latest message is. What follows it are this turn's calls and results."""
    return max((i for i, message in enumerate(messages) if message["role"] == "user"), default=len(messages) - 1)


def calls_made(messages: list[Json]) -> list[tuple[Json, str]]:
    """Return each tool call of this turn, as its `name` and `arguments`, together with its result."""
    calls: dict[str, Json] = {}
    made = []
    for message in messages[request_index(messages) :]:
        calls |= {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
        if message["role"] == "tool" and message.get("tool_call_id") in calls:
            made.append((calls[message["tool_call_id"]], text_of(message)))
    return made


def text_of(message: Json) -> str:
    """Return a message's text. Its content may be a string, a list of parts, or missing."""
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


def as_plain_text(message: Json) -> Json:
    """Return a tool call or its result as an ordinary message, for a chat template that knows nothing of tools."""
    if message["role"] == "tool":
        return {"role": "user", "content": f"Result:\n{text_of(message)}"}
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in message.get("tool_calls") or ()]
    return {"role": "assistant", "content": " ".join(calls)} if calls else message
