"""The tools with which the model keeps its own task list, and asks the user when it is stuck."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from ...memory.manager import MemoryManager
from ...memory.task_edits import TaskEdit
from ..extension import Extension
from ..toolbox import ToolContext

TaskId = Annotated[str, Field(pattern=r"^task_[0-9a-f]{16}$")]
TASK_EXAMPLES = {
    "start_task": ["Open a task to renew my passport.", "Let's begin planning the party."],
    "edit_task_notes": ["Note on the task that the office shuts at four.", "Put in the task notes: ask Sam."],
    "record_step": ["That step is done, it cost 40 euros.", "I have done the first part, what is next?"],
    "complete_task": ["Everything is sorted, close the task.", "Mark the task as complete."],
    "ask_user": ["Check with me before you choose.", "Ask me which one I want, then go ahead."],
}


class WorkingMemory(Extension):
    """Gives the model tools to change its tasks, and to ask the user. Open tasks reach the prompt in any case."""

    examples = TASK_EXAMPLES

    def __init__(self, memory: MemoryManager) -> None:
        self.memory = memory
        self._tasks = memory.tasks

    def tools(self) -> Sequence[Callable[..., Any]]:
        return [self.start_task, self.edit_task_notes, self.record_step, self.complete_task, ask_user]

    def start_task(
        self, context: ToolContext, description: str, requirements: Sequence[str] = (), plan: Sequence[str] = ()
    ) -> str:
        """Start a new task. Use it for work that takes several messages.

        Args:
            description: What is to be done.
            requirements: What the result must satisfy.
            plan: The steps, in order.
        """
        id = self._tasks.start(description, list(requirements), list(plan), context.thread_id, context.message_ids)
        return f"Started {id}."

    def edit_task_notes(self, context: ToolContext, task_id: TaskId, note: str, replacing: str | None = None) -> str:
        """Add a note to the task. It can replace an earlier note.

        Args:
            task_id: An id from task memory.
            note: The new note.
            replacing: The earlier note that it corrects, if any.
        """
        known = replacing in self._tasks.get(task_id).notes  # models fill in optional arguments freely
        with self.memory.stores.transaction():
            task = self._tasks.note(task_id, note, replacing if known else None)
            self._record(TaskEdit(task_id, notes=[note]), context)
        return f"The notes are now: {'; '.join(task.notes)}"

    def record_step(
        self, context: ToolContext, task_id: TaskId, observation: str, variables: dict[str, str] | None = None
    ) -> str:
        """Tick off the current step of the plan. It moves the task on to the next step.

        Args:
            task_id: An id from task memory.
            observation: What the step showed.
            variables: Values that later steps will need, by name.
        """
        with self.memory.stores.transaction():
            task = self._tasks.jot(task_id, observation, variables, step_done=True)
            self._record(TaskEdit(task_id, observations=[observation], variables=variables or {}), context)
        return str(task.scratchpad)

    def complete_task(self, context: ToolContext, task_id: TaskId, outcome: str, success: bool = True) -> str:
        """Close the whole task. Use it when the task is finished or given up.

        Args:
            task_id: An id from task memory.
            outcome: How it ended.
            success: Whether it met its requirements.
        """
        task = self._tasks.complete(task_id, outcome, success, sources=context.message_ids)
        return f"Closed the task: {task.description}"

    def _record(self, edit: TaskEdit, context: ToolContext) -> None:
        self._tasks.edits.record(edit, context.message_ids)


def ask_user(question: str) -> str:
    """Ask the user a question first. The work waits for the reply, however long that takes.

    Args:
        question: What you need to know.
    """
    return question.strip() or "Could you tell me more?"
