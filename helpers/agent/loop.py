"""The memory-aware agent loop. Read `Agent.run_turn` first: the methods below it are its steps, in order."""

import asyncio
import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any

from .. import telemetry
from ..checks import check_choice, check_count, check_name, check_text
from ..errors import (
    ForgottenError,
    HelpersError,
    InvalidInputError,
    ModelError,
    ModelTimeoutError,
    NotFoundError,
    OutOfTimeError,
)
from ..memory.checkpoints import Checkpoint
from ..memory.manager import MemoryManager
from ..memory.recalling import MAX_MESSAGES
from ..memory.sections import Section
from ..models.chat import ChatModel, OnProgress, Recalled, Reply, writes_a_call
from ..models.connect import call_openai_chat
from ..retrieval.message import Message
from ..waiting import CANCELLED, Deadline, in_worker_thread
from .compaction import batches_to_compact, summarize_conversation
from .extension import Extension
from .memory_tools import as_tools
from .prompt import ALWAYS_OFFERED, TOOLS_FOR_IDS, Prompt
from .recall import Limits, Recall, cacheable, prompt_for, read_thread_again, recall
from .results import AgentResult, Ending, Listener, Status
from .runner import ToolRunner
from .system_prompt import MEMORY_KINDS, system_prompt_without
from .toolbox import Toolbox, tool_name
from .turn import Turn
from .write_back import learn, store_answer, store_workflow, trash_if_it_forgot

OnText = Callable[[str], object] | None

LISTENERS = ("on_event", "on_text", "on_progress")
FORGOTTEN = Ending("forgotten", "Something that this request relied on was forgotten or edited, so I have stopped.")


class Agent:
    """A model, a memory and a toolbox, joined by one loop."""

    def __init__(
        self,
        memory: MemoryManager,
        llm: ChatModel,
        toolbox: Toolbox | None = None,
        *,
        system_prompt: str | None = None,
        tools_per_turn: int | None = None,
        extract_entities: bool = True,
        extensions: Sequence[Extension] = (),
        without: Collection[str] = (),
        on_event: Listener | None = None,
        max_recall_tokens: int | None = None,
        memory_tools: bool = True,
    ) -> None:
        """`without` names kinds of memory to leave out of prompts. `on_event` hears of each stage of a turn.

        With `extract_entities`, the agent learns facts and entities after each turn. With `memory_tools`, the model can
        search, store and forget. `tools_per_turn` has the toolbox searched even if it would fit the prompt whole.
        """
        _check_parts(memory, llm, toolbox, extensions)
        self.memory = memory
        self.llm = llm
        self.toolbox = toolbox or Toolbox(memory, llm)
        self._system_prompt = None if system_prompt is None else check_text(system_prompt, "system_prompt")
        self._learns = {extension.learns for extension in extensions if extension.learns}
        self._learns |= {"facts", "entities"} if extract_entities else set()
        self._extensions = tuple(extensions)
        self._without = _check_kinds(without)
        self._on_event = on_event
        self._limits = Limits(
            None if max_recall_tokens is None else check_count(max_recall_tokens, "max_recall_tokens"),
            None if tools_per_turn is None else check_count(tools_per_turn, "tools_per_turn"),
            ALWAYS_OFFERED if memory_tools else (),
        )
        for extension in extensions:
            for function in extension.tools():
                self.toolbox.register_tool(
                    function, examples=extension.examples.get(getattr(function, "__name__", ""), ())
                )
        for tool in as_tools(memory, [*self._limits.always, *TOOLS_FOR_IDS]):
            self.toolbox.add(tool)

    def call_agent(
        self,
        query: str,
        thread_id: str,
        max_iterations: int = 10,
        *,
        timeout: float | None = 600,
        on_text: OnText = None,
        on_event: Listener | None = None,
        on_progress: OnProgress | None = None,
    ) -> AgentResult:
        """Answer one message in a thread, within `max_iterations` rounds of model and tools, and `timeout` seconds.

        If the thread's turn is waiting, the message is the reply, and that turn goes on. A call that was waiting for
        approval is then denied. `on_text` gets the answer piece by piece, and `on_progress` hears how much of each
        prompt the local model has read. To keep to the time limit, tools run in a worker thread; with `timeout=None`
        they run in the caller's.
        """
        max_iterations = check_count(max_iterations, "max_iterations")
        turn = self._new_turn(query, thread_id, timeout, on_text, on_event, on_progress)
        reply = turn.query
        unfinished = self.memory.checkpoints.all(turn.thread_id)
        runner = None
        if any(map(_is_waiting, unfinished)):
            runner = self._take_over(turn, _is_waiting, lambda runner: runner.take_reply(reply))
        if runner is None:
            overtaken = [checkpoint for checkpoint in unfinished if checkpoint.has_failed and not checkpoint.rounds]
            runner = ToolRunner(turn, self.toolbox, overtaken)
        return self._traced_turn(turn, runner, max_iterations)

    def run_turn(self, turn: Turn, runner: ToolRunner, max_iterations: int) -> AgentResult:
        """Hold one turn from start to end. This is the only loop in the package."""
        # Before the loop: read memory, summarise the thread if the window is nearly full, and store the request.
        recalled = self._read_memory(turn)
        self._store_request(turn, runner, recalled)

        try:
            # The loop: ask the model, and run its tools, until it answers.
            ending = runner.run_calls()  # only a resumed turn has any yet
            while ending is None and turn.iteration < max_iterations:
                turn.iteration += 1
                if turn.steps:  # a tool may have summarised the thread
                    self._build_prompt(turn, read_thread_again(turn, recalled), self._ask_extensions(turn))
                reply = self._ask_model(turn)
                if reply.tool_calls:
                    turn.add_round(reply)
                    ending = runner.run_calls()
                else:
                    ending = Ending("completed", self._check_answer(turn, reply))
        except (OutOfTimeError, ModelTimeoutError) as error:
            ending = _unfinished(turn, "timeout", str(error).rstrip("."))
        except ForgottenError:
            runner.give_up()
            ending = FORGOTTEN
        except (ModelError, KeyboardInterrupt) as error:
            runner.fail()
            turn.set_aside()
            if turn.steps and isinstance(error, ModelError):  # what the tools did has happened, so it is remembered
                store_workflow(turn, str(error), success=False)
            raise
        limit = f"I reached the limit on rounds of tool calls ({max_iterations})"
        ending = ending or _unfinished(turn, "max_iterations", limit)

        # After the loop: store the answer, and learn from the turn.
        has_answer = ending.status in ("completed", "max_iterations", "timeout")
        if has_answer and turn.cancelled.is_set():  # the thread may have moved on, and this answer would land there
            ending = runner.pause()
        elif has_answer:
            self._write_back(turn, runner, ending.text, completed=ending.status == "completed")
        return turn.result(ending.text, ending.status, ending.pending)

    def _traced_turn(self, turn: Turn, runner: ToolRunner, max_iterations: int) -> AgentResult:
        about = {"gen_ai.provider.name": self.llm.provider, "gen_ai.request.model": self.llm.name}
        with telemetry.span("invoke_agent", "", {**about, "gen_ai.conversation.id": turn.thread_id}) as span:
            result = self.run_turn(turn, runner, max_iterations)
            span.set_attribute("memory.turn.status", result.status)
            telemetry.set_usage(span, result.usage.input_tokens, result.usage.output_tokens)
        return result

    # Before the loop

    def _read_memory(self, turn: Turn) -> Recall:
        """Build the turn's first prompt, and return what was recalled."""
        turn.instructions = self._instructions(turn.without)
        recalled = recall(turn, self.toolbox, self._limits)
        extended = self._ask_extensions(turn)
        self._build_prompt(turn, recalled, extended)
        if turn.prompt.demand.needs_compaction and turn.writes:
            self._compact(turn, turn.prompt)
            recalled = recall(turn, self.toolbox, self._limits)  # the summarised messages can now be found
            self._build_prompt(turn, recalled, extended)
        offered = ", ".join(map(tool_name, turn.prompt.tools)) or "none"
        hits = recalled.hits_in(turn.prompt)
        turn.emit("read", f"{turn.prompt.usage}; tools: {offered}", hits=hits, prompt=turn.prompt)
        return recalled

    def _instructions(self, without: Collection[str]) -> str:
        text = self._system_prompt or system_prompt_without(without)
        for extension in self._extensions:
            text = extension.instructions(text)
        return text

    def _ask_extensions(self, turn: Turn) -> list[Section]:
        sections: list[Section] = []
        for extension in self._extensions:
            with turn.as_warning(f"{type(extension).__name__} added nothing to this prompt"):
                sections += extension.sections(turn)
        return sections

    def _build_prompt(self, turn: Turn, recalled: Recall, extended: list[Section]) -> None:
        turn.prompt = prompt_for(turn, self.toolbox, recalled, extended)

    def _compact(self, turn: Turn, prompt: Prompt) -> None:
        messages = self.memory.conversation.recent(turn.thread_id, MAX_MESSAGES)
        history = [] if "conversation" in turn.without else [each for each in messages if each.id not in turn.messages]
        batches = list(batches_to_compact(history, turn.llm))
        if not batches:  # the window is full of something else, such as tools
            return
        turn.emit("compact", f"the context would take {prompt.demand}, so older messages are summarised", prompt=prompt)
        failure = "Older messages were not summarised, and the oldest are left out of this prompt"
        with turn.as_warning(failure, InvalidInputError):  # which means that another turn got there first
            for batch in batches:
                ids = {message.id for message in batch}
                if summary := summarize_conversation(self.memory, turn.llm, turn.thread_id, only=ids):
                    text = f"summary {summary.id}: {summary.description}"
                    turn.emit("write", text, turn.llm.replayed, ids=[summary.id])
                if turn.deadline.share_used() > 0.5:
                    break  # leave time to answer; the next turn goes on from here

    def _store_request(self, turn: Turn, runner: ToolRunner, recalled: Recall) -> None:
        if turn.request_id:  # the turn is being resumed
            return
        with self.memory.stores.transaction():
            turn.request_id = self.memory.write_conversational_memory(turn.query, "user", turn.thread_id)
            turn.messages[turn.request_id] = turn.query
            runner.begin()
            self.memory.facts.mark_used(recalled.hits_in(turn.prompt).get("fact", []))

    # In the loop

    def _ask_model(self, turn: Turn) -> Reply:
        prompt = turn.prompt
        for section in prompt.sections:
            turn.shown |= section.shown()
        turn.emit("model", f"asking {turn.llm.name}, round {turn.iteration}", prompt=prompt)
        on_text = turn.stream if turn.on_text else None
        reply = call_openai_chat(prompt.messages, prompt.tools, turn.llm, on_text=on_text, recalled=self._data(prompt))
        if reply.decision:
            turn.emit("decision", reply.decision.action, reply.replayed, decision=reply.decision)
        return reply

    def _data(self, prompt: Prompt) -> Recalled:
        """Return a prompt's memory as data, for a wrapper that helps a small model to choose its tools."""
        kinds: dict[str, tuple[str, ...]] = {}
        for section in prompt.sections:
            name = section.title.lower() if section.kind in kinds else section.kind
            kinds[name] = kinds.get(name, ()) + section.items
        return Recalled(kinds, {name: self.toolbox.get(name).examples for name in map(tool_name, prompt.tools)})

    def _check_answer(self, turn: Turn, reply: Reply) -> str:
        if not reply.text.strip():
            cause = "used up its tokens before answering" if reply.cut_off else "sent an empty reply"
            raise ModelError(f"{turn.llm.name} {cause}. Your message is stored. Ask again, or use another model.")
        if reply.cut_off:
            turn.warn(f"The answer was cut off at {turn.llm.reply_tokens} tokens. Ask for the rest.")
        if writes_a_call(reply.text, self.toolbox.names):
            turn.warn(
                "The model wrote a tool call as plain text, so it was not run. Check the server's tool-call parser, "
                "or set MEMORY_TOOL_MODE=constrained."
            )
        return reply.text.strip()

    # After the loop

    def _write_back(self, turn: Turn, runner: ToolRunner, answer: str, completed: bool) -> None:
        """Store the answer first, so that no later failure can lose it. Then the workflow, entities and the rest."""
        turn.iteration = 0
        stored = store_answer(turn, runner, answer)
        if stored is None or trash_if_it_forgot(turn):
            return
        if turn.steps or not completed:
            store_workflow(turn, stored, success=completed and not turn.steps[-1].error)
        if not completed:
            return
        if self._learns and turn.learns:
            with turn.as_warning("Nothing was extracted from this turn"):
                learn(turn, self._learns)
        for extension in self._extensions:
            with turn.as_warning(f"{type(extension).__name__} stored nothing from this turn", NotFoundError):
                extension.after_turn(turn, stored)

    # Going on with an unfinished turn

    def pause(self, thread_id: str) -> bool:
        """Have a running turn, in any process, stop before its next step. Returns whether there was one."""
        return self.memory.checkpoints.ask_to_pause(thread_id)

    def resume(
        self,
        thread_id: str,
        max_iterations: int = 10,
        *,
        timeout: float | None = 600,
        on_text: OnText = None,
        on_event: Listener | None = None,
        on_progress: OnProgress | None = None,
    ) -> AgentResult:
        """Go on with the thread's latest turn that was paused, killed or failed. No tool call is made again."""
        max_iterations = check_count(max_iterations, "max_iterations")
        turn = self._new_turn("(resumed)", thread_id, timeout, on_text, on_event, on_progress)
        if runner := self._take_over(turn, lambda checkpoint: True, lambda runner: None):
            return self._traced_turn(turn, runner, max_iterations)
        raise NotFoundError(f"Thread {thread_id!r} has no unfinished turn. start_up(memory) lists those that do.")

    def approve(self, thread_id: str, *, call_id: str | None = None, **options: Any) -> AgentResult:
        """Run the call that the thread's turn is waiting on, once, and go on. It works in any process.

        Pass `result.pending.id` as `call_id`, so that a second click cannot approve the next call. The other options
        are those of `resume`.
        """
        return self._decide(thread_id, call_id, lambda runner: runner.approve(), **options)

    def deny(self, thread_id: str, reason: str = "", *, call_id: str | None = None, **options: Any) -> AgentResult:
        """Refuse the call that the thread's turn is waiting on, tell the model why, and go on. See `approve`."""
        return self._decide(thread_id, call_id, lambda runner: runner.deny(reason), **options)

    def _decide(
        self,
        thread_id: str,
        call_id: str | None,
        decide: Callable[[ToolRunner], None],
        max_iterations: int = 10,
        timeout: float | None = 600,
        on_text: OnText = None,
        on_event: Listener | None = None,
        on_progress: OnProgress | None = None,
    ) -> AgentResult:
        max_iterations = check_count(max_iterations, "max_iterations")
        turn = self._new_turn("(resumed)", thread_id, timeout, on_text, on_event, on_progress)
        if runner := self._take_over(turn, lambda each: each.pending_id and call_id in (None, each.pending_id), decide):
            return self._traced_turn(turn, runner, max_iterations)
        raise NotFoundError(
            f"Thread {thread_id!r} has no such call waiting for approval. It may have been approved or denied already. "
            "start_up(memory) lists the turns that are waiting."
        )

    def _take_over(
        self, turn: Turn, is_wanted: Callable[[Checkpoint], object], then: Callable[[ToolRunner], None]
    ) -> ToolRunner | None:
        """Claim an unfinished turn and act on it, in one transaction. Of two callers, only one finds it waiting."""
        with self.memory.stores.transaction():
            checkpoint = self.memory.checkpoints.take_over(turn.thread_id, is_wanted)
            if checkpoint is None:
                return None
            runner = ToolRunner(turn, self.toolbox)
            runner.restore(checkpoint)
            then(runner)
            return runner

    # Other ways in

    async def acall_agent(self, query: str, thread_id: str, max_iterations: int = 10, **options: Any) -> AgentResult:
        """Run `call_agent` in a worker thread. Async tools run on the caller's event loop.

        If it is cancelled, this turn pauses before its next step, and stores no answer. Other turns go on.
        """
        cancelled = threading.Event()

        def until_cancelled(listener: Callable[[Any], object]) -> Callable[[Any], object]:
            return lambda news: None if cancelled.is_set() else listener(news)

        options |= {name: until_cancelled(options[name]) for name in LISTENERS if options.get(name)}
        token = CANCELLED.set(cancelled)
        try:
            return await in_worker_thread(self.call_agent, query, thread_id, max_iterations, **options)
        except asyncio.CancelledError:
            cancelled.set()
            raise
        finally:
            CANCELLED.reset(token)

    def regenerate(
        self,
        thread_id: str,
        max_iterations: int = 10,
        *,
        timeout: float | None = 600,
        on_text: OnText = None,
        on_event: Listener | None = None,
        on_progress: OnProgress | None = None,
    ) -> AgentResult:
        """Answer the thread's last request again. The old answer goes to the trash, and comes back if the model fails.

        What the tools did has happened, so their calls stay in the log, where the model sees them.
        """
        max_iterations = check_count(max_iterations, "max_iterations")
        memory = self.memory
        turn = self._new_turn("(regenerated)", thread_id, timeout, on_text, on_event, on_progress)
        runner = ToolRunner(turn, self.toolbox)
        with memory.stores.transaction():
            request, answer = _last_exchange(memory, turn.thread_id)
            memory.trash.put(answer.id)
            turn.query = turn.messages[request.id] = request.content
            turn.request_id = request.id
            turn.learns = bool(memory.backlog.unlearnt([request.id]))
            memory.checkpoints.delete(request.id)  # that of an earlier try which failed
            runner.begin()
        try:
            return self._traced_turn(turn, runner, max_iterations)
        except (HelpersError, KeyboardInterrupt):
            if len(turn.messages) == 1 and answer.id in [each.id for each in memory.trash.all()]:
                memory.trash.restore(answer.id)
                runner.give_up()
            raise

    def warm(self, thread_id: str) -> None:
        """Have the local model read the start of this thread's next prompts. Call it in a thread, as the user types."""
        turn = self._new_turn("Hello.", thread_id, None, None, None, None)
        if not self.llm.needs_warming:
            return
        turn.instructions = self._instructions(turn.without)
        recalled = recall(turn, self.toolbox, self._limits)
        self._build_prompt(turn, cacheable(recalled), [])
        self.llm.warm(turn.prompt.messages, turn.prompt.tools, self._data(turn.prompt))

    def what_if(
        self,
        query: str,
        thread_id: str,
        without: Collection[str] = (),
        *,
        timeout: float | None = 600,
        on_text: OnText = None,
        on_event: Listener | None = None,
        on_progress: OnProgress | None = None,
    ) -> AgentResult:
        """Answer as a dry run, with some kinds of memory switched off. No tool is offered, and nothing is stored."""
        without = _check_kinds(without)
        turn = self._new_turn(query, thread_id, timeout, on_text, on_event, on_progress)
        turn.without |= without
        turn.writes = False
        last = self.memory.conversation.recent(turn.thread_id, 2)
        if last and last[0].role == "user" and last[0].content == turn.query:  # that turn's answer would give it away
            turn.messages = {message.id: message.content for message in last}
        self._read_memory(turn)
        turn.iteration = 1
        answer = self._check_answer(turn, self._ask_model(turn))
        turn.emit("answer", answer, turn.llm.replayed, ids=[])
        return turn.result(answer, "completed")

    def _new_turn(
        self,
        query: str,
        thread_id: str,
        timeout: float | None,
        on_text: OnText,
        on_event: Listener | None,
        on_progress: OnProgress | None,
    ) -> Turn:
        """Check a caller's arguments, and start the clock of a turn."""
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise InvalidInputError(f"timeout is {timeout!r}. Use a positive number of seconds, or None for no limit.")
        query = check_text(query, "The query")
        thread_id = check_name(thread_id, "thread_id")
        listeners = [listener for listener in (self._on_event, on_event) if listener]
        turn = Turn(self.memory, self.llm, query, thread_id, Deadline(timeout), self._without, listeners, on_text)
        turn.llm.on_progress = on_progress
        turn.barred_tools = set(ALWAYS_OFFERED) - {*self._limits.always, *self.toolbox.registered}
        return turn


def _check_kinds(kinds: Collection[str]) -> frozenset[str]:
    names = [kinds] if isinstance(kinds, str) else kinds
    return frozenset(check_choice(name, MEMORY_KINDS, "kind of memory") for name in names)


def _last_exchange(memory: MemoryManager, thread_id: str) -> tuple[Message, Message]:
    for answer in memory.conversation.all(thread_id)[-1:]:
        request = memory.find(str(answer.metadata.get("to"))) or memory.conversation.before(answer)
        is_answer = answer.role == "assistant" and not any(map(_is_waiting, memory.checkpoints.all(thread_id)))
        if is_answer and request and request.role == "user" and not request.is_withheld:
            return request, answer
    raise NotFoundError(f"Thread {thread_id!r} does not end with an answer. Use call_agent, or resume.")


def _is_waiting(checkpoint: Checkpoint) -> bool:
    return checkpoint.status == "waiting"


def _unfinished(turn: Turn, status: Status, reason: str) -> Ending:
    tried = ", ".join(dict.fromkeys(step.name for step in turn.steps))
    return Ending(status, f"I could not finish this request: {reason}." + (f" I had called {tried}." if tried else ""))


def _check_parts(memory: MemoryManager, llm: ChatModel, toolbox: Toolbox | None, extensions: Sequence[object]) -> None:
    if not isinstance(memory, MemoryManager) or not isinstance(llm, ChatModel):
        raise InvalidInputError(
            f"Agent needs a MemoryManager and a ChatModel, not a {type(memory).__name__} and a "
            f"{type(llm).__name__}. Use Agent(open_memory(), connect_llm(), toolbox)."
        )
    if not isinstance(extensions, list | tuple) or not all(isinstance(each, Extension) for each in extensions):
        raise InvalidInputError(f"extensions is {extensions!r}. Pass a list, such as [WorkingMemory(memory)].")
    for part in (toolbox, *extensions):
        its_memory = getattr(part, "memory", None)
        if isinstance(its_memory, MemoryManager) and its_memory.user_id != memory.user_id:
            raise InvalidInputError(
                f"The {type(part).__name__} belongs to {its_memory.user_id!r} and the memory to {memory.user_id!r}, "
                "so it would reach the wrong user's records. Make one for each user."
            )
