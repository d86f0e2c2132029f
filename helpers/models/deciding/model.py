"""A decision step for a small model: first plan the actions, and then write each of them.

Left to itself, such a model often says that it has saved something, and calls no tool. It also cannot tell from a
result whether its work is done. So one request shows memory and the conversation, and asks only for a list of actions.
Each round then sends the agent's own prompt, with the next tool on that list, or with none. If the request has a
condition, the model is shown the results so far before each later action, and is asked whether it is true.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...errors import ContextOverflowError, ModelError
from ...text import one_line
from ..chat import (
    ASK_USER,
    ChatModel,
    Decision,
    Json,
    Messages,
    ModelWrapper,
    Recalled,
    Reply,
    Request,
    ToolCall,
    Usage,
    find_json,
)
from .history import as_plain_text, calls_made
from .prompt import CONDITION_SCHEMA, EXAMPLES, MUST_ASK, decision_messages, decision_schema
from .reading import READING_SCHEMA, READING_TOKENS, Reading, reading_messages
from .situation import ASK, REPLY, Situation, situation_of

DECISION_TOKENS = 140
ONLY_ON_REQUEST = "forget_memory"  # a remark may lead to any other tool, such as one that takes a note
NEEDS_AN_ID_FROM = {"read_conversation": "list_conversations"}  # a small model would make the id up
FEW_PASSAGES = 1  # shown more, a small model retells them all, until its answer is cut off
# Characters for each item of memory, and worked examples. A small window gets the first of these that fits.
PROMPT_SIZES = ((400, len(EXAMPLES)), (150, len(EXAMPLES)), (150, 4), (60, 0))

CALL_HINT = "Call {name} now."
CALL_AGAIN_HINT = "If my request needs a different call of {name} as well, make it now."
ASK_HINT = "(Your note on my message: {reason}) Ask me for what is missing, in one short question."
FAILED_HINT = "The call gave an error. Tell me exactly what the error says."
BRIEF_HINT = "Reply to my message in a few sentences."


@dataclass(frozen=True)
class Plan:
    """The actions of one turn, and how the model came to them."""

    messages: list[Json]
    reply: Reply
    actions: list[str]
    condition: str = ""


class DecidingModel(ModelWrapper):
    """Has a small model choose its tools, or none, before it writes. `Reply.decision` shows how it chose."""

    def __init__(self, inner: ChatModel, writes_calls: bool = True) -> None:
        """Without `writes_calls`, the model is sent no tools, for its chat template may have no place for them."""
        super().__init__(inner)
        self.writes_calls = writes_calls
        self._last_plan: tuple[list[Json], Plan] = ([], Plan([], Reply(""), []))

    def send(self, request: Request) -> Reply:
        if not request.tools:
            return self.inner.send(replace(request, messages=self._with_hint(request, "")))
        tools = {tool["function"]["name"]: tool for tool in request.tools}
        decision, spent = self._decide(request, sorted(tools))

        if decision.action in tools:
            written, hint = self._write_call(request, tools[decision.action])
            spent = _after(spent, written)
            if new_calls := _without_repeats(written.tool_calls, request):
                return replace(spent, text="", tool_calls=new_calls, decision=replace(decision, hint=hint))

        hint = _hint_for_answer(decision, request)
        messages = self._with_hint(request, hint)
        answer = self._ask(request, messages, schema=request.schema, strict=request.strict, on_text=request.on_text)
        text = answer.text + _note_of_failures(request) if answer.text.strip() else answer.text
        return replace(_after(spent, answer), text=text, tool_calls=(), decision=replace(decision, hint=hint))

    def warm(self, messages: Messages = (), tools: Sequence[Json] = (), recalled: Recalled | None = None) -> None:
        """Warm the worked examples with the list of tools, and then the messages. No request has all the schemas."""
        if messages and tools and not isinstance(messages, str):
            self.inner.warm(self._prompt_that_fits(Request(list(messages), list(tools), None, 1, recalled=recalled)))
        elif self.measure(examples := decision_messages(Situation(""))[:-1]) < self.prompt_room:
            self.inner.warm(examples)
        self.inner.warm(reading_messages("", self.prompt_room)[:-1])
        self.inner.warm(messages)

    def _ask(self, request: Request, messages: list[Json], tools: Sequence[Json] = (), **options: Any) -> Reply:
        """Make one of the requests that `request` turns into. It has the same options, except those that are given."""
        options.setdefault("max_tokens", request.max_tokens)
        return self.inner.chat(
            messages, tools, on_progress=request.on_progress, reasoning_effort=request.reasoning_effort, **options
        )

    def _decide(self, request: Request, tool_names: list[str]) -> tuple[Decision, Reply]:
        """Take the next action of this turn's plan. Return the decision, and the reply that it came from."""
        asked = self._prompt_that_fits(request)
        made = calls_made(request.messages)
        last_asked, plan = self._last_plan
        if made and asked == last_asked:
            plan = replace(plan, reply=replace(plan.reply, usage=Usage()))  # a later round of the same turn
        else:
            plan = self._plan(request, asked, tool_names)
        self._last_plan = (asked, plan)
        messages, reply = plan.messages, plan.reply
        action = next_action(plan.actions, made)
        if action == ASK and ASK_USER in tool_names:
            action = ASK_USER
        if plan.condition and action in tool_names and any(call["name"] != ASK_USER for call, _ in made):
            messages = self._prompt_that_fits(request, plan.condition, with_results=True)
            again = self._ask(request, messages, schema=CONDITION_SCHEMA, max_tokens=DECISION_TOKENS)
            action = action if (find_json(again.text) or {}).get("condition_is_true") is True else REPLY
            reply = _after(reply, again)
        return Decision(messages, reply.text, action), reply

    def _plan(self, request: Request, messages: list[Json], tool_names: list[str]) -> Plan:
        """Ask for a list of actions. If it has a tool, read the message again for a condition or a mere remark."""
        reply = self._ask(request, messages, schema=decision_schema(tool_names), max_tokens=DECISION_TOKENS)
        actions = self._actions_in(reply, tool_names)
        if MUST_ASK in reply.text:  # a model may see that an argument is missing, and list the tool all the same
            return Plan(messages, reply, [ASK, *actions])
        if next_action(actions, []) not in tool_names:
            return Plan(messages, reply, actions)

        message = situation_of(request, width=min(self.prompt_room // 8, 400)).message
        alone = reading_messages(message, self.prompt_room)
        read = self._ask(request, alone, schema=READING_SCHEMA, max_tokens=READING_TOKENS)
        reading = Reading.of(read.text)
        reply = _after(read, reply)
        if reading.condition:
            messages = self._prompt_that_fits(request, reading.condition)
            schema = decision_schema(tool_names, fewest=2)
            reply = _after(reply, self._ask(request, messages, schema=schema, max_tokens=DECISION_TOKENS))
            checks = [action for action in self._actions_in(reply, tool_names) if action != REPLY]
            actions = [*checks, *(action for action in actions if action not in checks)]  # it may list the check alone
        if reading.is_remark:
            actions = [action for action in actions if action != ONLY_ON_REQUEST]
        return Plan(messages, reply, _with_lookups(actions, tool_names), reading.condition)

    def _actions_in(self, reply: Reply, tool_names: list[str]) -> list[str]:
        plan = (find_json(reply.text) or {}).get("actions")
        if not isinstance(plan, list) or not plan or any(each not in [*tool_names, ASK, REPLY] for each in plan):
            raise ModelError(
                f"{self.name} was asked to choose its actions, and replied {one_line(reply.text)!r}. The constrained "
                "mode needs a server that enforces JSON Schema replies; otherwise set MEMORY_TOOL_MODE=native."
            )
        return plan

    def _prompt_that_fits(self, request: Request, condition: str = "", with_results: bool = False) -> list[Json]:
        for width, examples in PROMPT_SIZES:
            messages = decision_messages(situation_of(request, width, condition, with_results), examples)
            if self.measure(messages) + DECISION_TOKENS <= self.prompt_room + self.reply_tokens:
                return messages
        raise ContextOverflowError(
            f"Choosing a tool takes about {self.measure(messages) + DECISION_TOKENS} tokens, but the window of "
            f"{self.name} is {self.context_window}. Raise context_window, or offer fewer tools."
        )

    def _write_call(self, request: Request, tool: Json) -> tuple[Reply, str]:
        """Return the model's call of this tool, and the hint that led to it.

        A server cannot always force a native call. If none comes, the model writes the arguments under a schema.
        A model that could have called a tool again, and did not, is not forced, since that could do a thing twice.
        """
        function = tool["function"]
        schema = _without_patterns(function.get("parameters") or {"type": "object"})
        made = [call["name"] for call, _ in calls_made(request.messages)]
        native = Reply("")
        if self.writes_calls:
            hint = (CALL_AGAIN_HINT if function["name"] in made else CALL_HINT).format(name=function["name"])
            offered = {**tool, "function": {**function, "parameters": schema}}
            native = self._ask(request, self._with_hint(request, hint), [offered])
            calls = tuple(call for call in native.tool_calls if call.name == function["name"])
            if calls or function["name"] in made:
                return replace(native, tool_calls=calls), hint

        hint = f"Write the arguments for this function, in JSON: {json.dumps(function, ensure_ascii=False)}"
        forced = self._ask(request, self._with_hint(request, hint), schema=schema)
        call = ToolCall(f"call_{len(made) + 1}", function["name"], forced.text)
        return replace(_after(native, forced), tool_calls=(call,)), hint

    def _with_hint(self, request: Request, hint: str) -> list[Json]:
        """Return the agent's own messages, and then the hint. It goes last, so that a server can reuse the rest."""
        messages = request.messages if self.writes_calls else list(map(as_plain_text, request.messages))
        return [*messages, {"role": "user", "content": hint}] if hint else messages


def next_action(plan: list[str], made: list[tuple[Json, str]]) -> str:
    """Return the first action of the plan that this turn has not taken. A question goes first, and an error ends it."""
    done = [call["name"] for call, _ in made]
    if any(result.startswith("Error:") for _, result in made):
        return REPLY
    if (ASK in plan or ASK_USER in plan) and ASK_USER not in done:
        return ASK
    left = [action for action in plan if action not in (ASK, ASK_USER, REPLY)]
    for name in done:
        if name in left:
            left.remove(name)
        elif name != ASK_USER and name not in plan:  # that call changed memory, and so this is another plan
            return REPLY
    return left[0] if left else REPLY


def _with_lookups(actions: list[str], tool_names: list[str]) -> list[str]:
    """Return the actions, and before one that needs an id, the tool that gives it."""
    planned: list[str] = []
    for action in actions:
        lookup = NEEDS_AN_ID_FROM.get(action, "")
        if lookup in tool_names and lookup not in planned:
            planned.append(lookup)
        planned.append(action)
    return planned


def _hint_for_answer(decision: Decision, request: Request) -> str:
    """Return the message to add before the model writes to the user. Most answers need none."""
    if decision.action == ASK:
        return ASK_HINT.format(reason=(find_json(decision.text) or {}).get("reason", ""))
    if _failures(request):
        return FAILED_HINT
    passages = request.recalled.kinds.get("knowledge_base", ()) if request.recalled else ()
    if len(passages) > FEW_PASSAGES and not calls_made(request.messages):
        return BRIEF_HINT
    return ""


def _failures(request: Request) -> list[tuple[str, str]]:
    """Return the name and the error of each call of this turn that failed."""
    made = calls_made(request.messages)
    return [(call["name"], result.removeprefix("Error: ")) for call, result in made if result.startswith("Error:")]


def _note_of_failures(request: Request) -> str:
    """Return what is added to an answer after a failed call, since a small model may say that it succeeded."""
    return "".join(f"\n\n(Note: {name} gave an error. {one_line(error, 200)})" for name, error in _failures(request))


def _without_repeats(calls: tuple[ToolCall, ...], request: Request) -> tuple[ToolCall, ...]:
    """Return the calls that this turn has not made yet. A small model may otherwise pay a bill twice."""
    made = [(call["name"], find_json(call["arguments"])) for call, _ in calls_made(request.messages)]
    new = []
    for call in calls:
        if (call.name, find_json(call.arguments)) not in made:
            made.append((call.name, find_json(call.arguments)))
            new.append(call)
    return tuple(new)


def _without_patterns(parameters: Json) -> Json:
    """Return the parameters without patterns. The toolbox still checks them.

    A server that enforces a pattern bends a nearly right id, such as "arXiv:2310.08560", into a wrong one that fits.
    """
    properties = {
        name: {key: value for key, value in about.items() if key != "pattern"}
        for name, about in parameters.get("properties", {}).items()
    }
    return {**parameters, "properties": properties}


def _after(earlier: Reply, reply: Reply) -> Reply:
    """Return `reply`, with the tokens of an earlier one counted in."""
    return replace(reply, usage=earlier.usage + reply.usage, replayed=earlier.replayed or reply.replayed)
