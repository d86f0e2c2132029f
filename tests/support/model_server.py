"""A scripted model behind Chat Completions and Responses."""

import json
from collections import deque
from dataclasses import dataclass, replace
from itertools import count

from helpers import connect_llm
from tests.support.loopback import LoopbackServer, Response
from tests.support.model_rules import RefusedError, check_request, read_request, require
from tests.support.streams import Stream, StreamingHandler, completion_events, response_events

APIS = {"/v1/chat/completions": "chat", "/v1/responses": "responses"}
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7  # what every reply says that it cost


@dataclass
class Say:
    text: str = ""
    calls: tuple[tuple[str, str], ...] = ()  # each a tool's name, and its arguments as text
    cut_off: bool = False


def call(name, /, **arguments):
    return Say(calls=((name, json.dumps(arguments)),))


def failure(status, message):
    return Response({"error": {"message": message}}, status, {"retry-after-ms": "1"})


def plain_reply(asked):
    return '{"entities": []}' if "entities" in (asked.schema or {}).get("properties", {}) else "OK"


class ModelServer(LoopbackServer):
    """Gives the scripted replies in order, and after them `default(asked)`.

    A reply is text, a dict to say as JSON, a `Say`, a raw `Response` or `Stream`, or a function from the request to
    one of those. It is streamed word by word if the request asks for that.
    """

    def __init__(self):
        super().__init__(self._respond)
        self._server.RequestHandlerClass = StreamingHandler
        self.base_url = f"{self.url}/v1"
        self.models = ["mock"]
        self.listed = {}  # what the list of models says of each, besides its name
        self.window = 128_000
        self.default = plain_reply
        self.requests = []  # of `Asked`
        self.refusals = []  # the rules that requests broke
        self._replies = deque()
        self._ids = count(1)

    def script(self, *replies):
        self._replies.extend(replies)

    def connect(self, context_window=8192, **options):
        """A model on this server, which from now on enforces that window."""
        self.window = context_window
        return connect_llm(self.base_url, "mock", context_window=context_window, **options)

    def _respond(self, received):
        if received.path == "/v1/models":
            return Response({"data": [{"id": name, "object": "model", **self.listed} for name in self.models]})
        if received.path not in APIS:
            return failure(404, "Not found")
        try:
            asked = _read(APIS[received.path], received)
            self.requests.append(asked)
            check_request(asked, self.window)
        except RefusedError as error:
            self.refusals.append(str(error))
            return failure(400, str(error))

        reply = self._replies.popleft() if self._replies else self.default
        reply = reply(asked) if callable(reply) else reply
        if isinstance(reply, Response | Stream):
            return reply
        say = reply if isinstance(reply, Say) else Say(reply if isinstance(reply, str) else json.dumps(reply))
        calls = [(f"call_{next(self._ids)}", {"name": name, "arguments": arguments}) for name, arguments in say.calls]
        whole = _completion(say, calls) if asked.api == "chat" else _response(say, calls, asked)
        if not asked.body.get("stream"):
            return Response(whole)
        with_usage = asked.body.get("stream_options", {}).get("include_usage")
        return Stream(completion_events(whole, with_usage) if asked.api == "chat" else response_events(whole))


def _read(api, received):
    body = dict(received.body)
    stream, options = body.pop("stream", False), body.pop("stream_options", None)
    body.pop("return_progress", None)  # so that it can stand in for the local server
    require(options is None or (stream and api == "chat"), "This option is allowed only in a streamed completion")
    return replace(read_request(api, body, received.headers), body=received.body)


def _completion(say, calls):
    message = {"role": "assistant", "content": say.text or None}
    if calls:
        message["tool_calls"] = [{"id": id, "type": "function", "function": function} for id, function in calls]
    reason = "length" if say.cut_off else "tool_calls" if calls else "stop"
    return {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }


def _response(say, calls, asked):
    output = [{"type": "reasoning", "id": "rs_1", "summary": []}]
    if "reasoning.encrypted_content" in asked.body.get("include", []):
        output[0]["encrypted_content"] = "opaque"
    if say.text:
        output.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": say.text}]})
    output += [{"type": "function_call", "call_id": id, **function} for id, function in calls]
    return {
        "object": "response",
        "status": "incomplete" if say.cut_off else "completed",
        "output": output,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }
