"""What reaches a run from outside, as data, so that it can travel to the engine that has the run."""

from __future__ import annotations

import time

from msgspec import Struct

from tailrace.executions import Values
from tailrace_engine.core.entries import Answered, Approved, Ended, Entry
from tailrace_engine.core.scheduler import Scheduler
from tailrace_engine.nodes import human_input


class Stop(Struct, tag=True):
    def entry_for(self, scheduler: Scheduler) -> Entry | None:
        return None if scheduler.result else Ended(time.time(), stopped=True)


class Approve(Struct, tag=True):
    def entry_for(self, scheduler: Scheduler) -> Entry | None:
        return Approved(time.time()) if scheduler.hold else None


class Submit(Struct, tag=True):
    token: str
    action: str
    values: Values
    user: str
    shown: Values
    """The defaults as the person saw them, with secrets masked."""

    def entry_for(self, scheduler: Scheduler) -> Entry | None:
        if not ((job := scheduler.forms.get(self.token)) and (form := job.form)):
            return None
        kept = {name: form.defaults[name] for name, shown in self.shown.items() if self.values.get(name) == shown}
        return Answered(time.time(), job.key, human_input.filled(form, self.action, self.values | kept, self.user))


class Expire(Struct, tag=True):
    token: str

    def entry_for(self, scheduler: Scheduler) -> Entry | None:
        job = scheduler.forms.get(self.token)
        return Answered(time.time(), job.key, human_input.timed_out(job.form)) if job and job.form else None


Order = Stop | Approve | Submit | Expire
