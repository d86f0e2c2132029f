"""Learning in the background: a turn only queues the work, and a worker does it after the reply."""

import logging
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Self

from ...checks import check_choice
from ...errors import HelpersError, InvalidInputError, NotFoundError
from ...memory.jobs import Job, JobQueue
from ...memory.manager import MemoryManager
from ...models.chat import ChatModel, ModelWrapper, Reply, Request
from ...text import one_line
from ..extension import Extension, TurnView
from ..write_back import said_in

logger = logging.getLogger(__name__)

Handler = Callable[[MemoryManager, ChatModel, Job], object]
POLL_SECONDS = 0.5


def _learn(memory: MemoryManager, llm: ChatModel, job: Job) -> None:
    message = memory.conversation.get(job.payload["message_id"])
    if not message.is_withheld:
        memory.learner.learn(llm, [memory.learner.said_in(message)], [job.kind])


HANDLERS: dict[str, Handler] = {"facts": _learn, "entities": _learn}


class LearnLater(Extension):
    """After each answer, queues a job of each kind for each of the user's messages. A job holds only an id."""

    def __init__(self, *kinds: str) -> None:
        self.kinds = kinds or ("facts",)

    def after_turn(self, turn: TurnView, answer: str) -> None:
        for kind in self.kinds:
            with turn.memory.stores.transaction():
                for said in said_in(turn):
                    turn.memory.jobs.add(kind, {"message_id": said.sources[0]}, turn.thread_id)
            turn.emit("write", f"a job, to learn {kind} later")


class Worker:
    """Runs one user's jobs: in the caller with `run_pending`, or in a thread between `start` and `stop`."""

    def __init__(
        self,
        memory: MemoryManager,
        llm: ChatModel,
        handlers: Mapping[str, Handler] | None = None,
        *,
        lease: float = 60,
        pause: float = 5,
    ) -> None:
        """`handlers` adds kinds of job. A dead worker's job waits for up to `lease` seconds.

        A job that raises is tried again after `pause` seconds, which doubles each time.
        """
        if not isinstance(memory, MemoryManager) or not isinstance(llm, ChatModel):
            raise InvalidInputError("A Worker needs a memory and a model. Use Worker(open_memory(), connect_llm()).")
        for name, seconds, least in (("lease", lease, 0.1), ("pause", pause, 0)):
            if not (isinstance(seconds, int | float) and least <= seconds < math.inf):
                raise InvalidInputError(f"{name} is {seconds!r}. Use a number of seconds, at least {least}.")
        self.memory = memory
        self.llm = llm
        self._handlers = HANDLERS | dict(handlers or {})
        self._lease = lease
        self._pause = pause
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def run_pending(self) -> int:
        """Run jobs until none is due, and return how many were finished. `memory.jobs.all()` has the rest."""
        finished = 0
        while job := self.memory.jobs.claim(self._lease):
            finished += self._run(job)
        return finished

    def _run(self, job: Job) -> bool:
        jobs = self.memory.jobs
        try:
            handler = self._handlers[check_choice(job.kind, self._handlers, "kind of job")]
            with _renewing(jobs, job, self._lease):
                handler(self.memory, _LeasedModel(self.llm, jobs, job, self._lease), job)
        except Exception as error:  # a handler may be someone else's code: its failure must not stop the worker
            cause = one_line(f"{type(error).__name__}: {error}", 500)
            if jobs.fail(job, cause, self._pause * 2 ** min(job.attempts - 1, 10)):
                logger.warning("Attempt %d of %d at %s failed. %s", job.attempts, job.max_attempts, job.id, cause)
            return False
        except KeyboardInterrupt:
            jobs.release(job)
            raise
        return jobs.finish(job)

    def start(self) -> Self:
        """Work in a thread. If the program ends first, the jobs wait in the database for the next worker."""
        if self._thread is None:
            self._stopping.clear()
            self._thread = threading.Thread(target=self._serve, name="memory worker", daemon=True)
            self._thread.start()
        return self

    def _serve(self) -> None:
        while not self._stopping.is_set():
            try:
                if job := self.memory.jobs.claim(self._lease):
                    self._run(job)
                else:
                    self._stopping.wait(POLL_SECONDS)
            except HelpersError as error:
                logger.warning("The worker cannot use its queue, and will try again. %s", error)
                self._stopping.wait(max(self._pause, POLL_SECONDS))

    def stop(self) -> None:
        """Wait for the job in hand. The others stay in the queue."""
        self._stopping.set()
        if self._thread is not None:
            self._thread.join()
            self._thread = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


class _LeasedModel(ModelWrapper):
    """Withholds a reply if the job was forgotten or taken over meanwhile, so that nothing is stored from it."""

    def __init__(self, inner: ChatModel, jobs: JobQueue, job: Job, lease: float) -> None:
        super().__init__(inner)
        self._jobs = jobs
        self._job = job
        self._lease = lease

    def send(self, request: Request) -> Reply:
        reply = self.inner.send(request)
        if not self._jobs.renew(self._job, self._lease):
            raise NotFoundError(f"{self._job.id} was forgotten, or another worker has taken it over.")
        return reply


@contextmanager
def _renewing(jobs: JobQueue, job: Job, lease: float) -> Iterator[None]:
    """Keep the lease for as long as this process lives, however slow the model is."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(lease / 3):
            try:
                jobs.renew(job, lease)
            except HelpersError as error:
                logger.warning("The lease on %s could not be renewed. %s", job.id, error)

    thread = threading.Thread(target=renew, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
