"""A durable queue of work to do after the reply. It lives in the database, so it outlasts any process."""

import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from ..checks import check_choice, check_count, check_metadata, check_name, check_time
from ..errors import NotFoundError
from ..stamps import content_id
from .origins import Sources, ids_in
from .state import State, StateKind

JobStatus = Literal["queued", "running", "failed"]  # a finished job is deleted


@dataclass(frozen=True)
class Job:
    """One piece of work in the queue."""

    id: str
    kind: str
    payload: dict[str, Any]
    thread_id: str | None  # forgetting this thread removes the job
    due_at: datetime  # when a worker may take it: once a retry's pause is over, or a lease has run out
    status: JobStatus = "queued"
    attempts: int = 0
    max_attempts: int = 3
    error: str = ""  # of the latest attempt
    lease_id: str = ""  # tells the worker that holds the job from one that has lost it


class JobQueue(StateKind):
    """One user's jobs. They run one at a time and in order, so that a statement cannot overtake its correction.

    A worker does not remove the job that it takes. It holds a lease on it, and if the worker dies, the lease runs out
    and another takes over. A job may therefore run twice, and must be harmless to repeat.
    """

    name = "job"
    prefix = "job"
    shelf = "jobs"

    def add(
        self, kind: str, payload: Mapping[str, Any] | None = None, thread_id: str | None = None, max_attempts: int = 3
    ) -> str:
        """Queue a job, unless it is there already, and return its id. It goes with any record that it names."""
        kind = check_name(kind, "The kind of job")
        payload = check_metadata(payload)
        thread_id = None if thread_id is None else check_name(thread_id, "thread_id")
        id = content_id(self.prefix, kind, payload, thread_id)
        limit = check_count(max_attempts, "max_attempts")
        job = Job(id, kind, payload, thread_id, self._scope.stamps.now(), max_attempts=limit)
        with self._scope.stores.transaction():
            if not self.find_many([id]):
                self._scope.save(self, [self.new(id, asdict(job), thread_id)], Sources(ids_in(payload), thread_id))
        return id

    def all(self, status: JobStatus | None = None) -> list[Job]:
        """Return the jobs that are not finished, oldest first."""
        if status is not None:
            check_choice(status, ("queued", "running", "failed"), "job status")
        return [job for job in map(_job, self._state.all(self.shelf)) if status in (None, job.status)]

    def retry(self, id: str) -> None:
        """Give a failed job a fresh set of attempts."""
        seen = self._state.get(self.shelf, id)
        if seen is None or (job := _job(seen)).status != "failed":
            raise NotFoundError(f'There is no failed job {id!r}. memory.jobs.all("failed") lists them.')
        self._state.swap(seen, asdict(replace(job, status="queued", attempts=0, due_at=self._scope.stamps.now())))

    def delete(self, id: str) -> bool:
        """Take a job out of the queue, and say whether it was there."""
        with self._scope.stores.transaction():
            self._scope.unlink([id])
            return self._state.delete(self.shelf, id)

    def claim(self, lease: float) -> Job | None:
        """Take the next job for `lease` seconds, if it is due. Of several workers, exactly one gets it."""
        while seen := self._next():
            if (job := _job(seen)).due_at > self._scope.stamps.now():
                return None
            if job.status == "running":
                job = replace(job, error="The worker stopped before it had finished.")
            if job.attempts >= job.max_attempts:  # perhaps it is this job that kills its workers
                self._state.swap(seen, asdict(replace(job, status="failed", lease_id="")))
                continue
            job = replace(job, status="running", attempts=job.attempts + 1, lease_id=secrets.token_hex(8))
            job = replace(job, due_at=self._after(lease))
            if self._state.swap(seen, asdict(job)):
                return job
        return None

    def renew(self, job: Job, lease: float) -> bool:
        """Extend the lease. False means that the job was forgotten, or that another worker has taken it over."""
        return self._change(job, due_at=self._after(lease))

    def finish(self, job: Job) -> bool:
        """Remove a job that is done, unless another worker has taken it over."""
        return self._held(job) is not None and self.delete(job.id)

    def fail(self, job: Job, error: str, pause: float = 0) -> bool:
        """Queue the job again after `pause` seconds or, if that was its last attempt, keep it as failed."""
        status = "queued" if job.attempts < job.max_attempts else "failed"
        return self._change(job, status=status, error=error, due_at=self._after(pause), lease_id="")

    def release(self, job: Job) -> bool:
        """Hand the job back without using up an attempt."""
        return self._change(
            job, status="queued", attempts=job.attempts - 1, due_at=self._scope.stamps.now(), lease_id=""
        )

    def _next(self) -> State | None:
        """The job that is running, or else the oldest that is queued."""
        waiting = [state for state in self._state.all(self.shelf) if state.value["status"] != "failed"]
        return min(waiting, key=lambda state: state.value["status"] != "running", default=None)

    def _held(self, job: Job) -> State | None:
        seen = self._state.get(self.shelf, job.id)
        return seen if seen and job.lease_id and seen.value["lease_id"] == job.lease_id else None

    def _change(self, job: Job, **changes: Any) -> bool:
        while seen := self._held(job):
            if self._state.swap(seen, seen.value | changes):
                return True
        return False

    def _after(self, seconds: float) -> datetime:
        return self._scope.stamps.now() + timedelta(seconds=seconds)


def _job(state: State) -> Job:
    return replace(Job(**state.value), due_at=check_time(state.value["due_at"]))
