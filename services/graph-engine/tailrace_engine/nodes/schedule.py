"""trigger-schedule: starts a run at the times of a cron expression, in a time zone."""

from __future__ import annotations

import time
from datetime import datetime
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import model_validator

from tailrace_dsl import Node
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.nodes import start

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Picker(Shape):
    """What the editor's date picker saves."""

    on_minute: int = 0
    time: str = "12:00 AM"
    weekdays: list[str] = ["sun"]
    monthly_days: list[Text] = ["1"]


class Config(Shape):
    mode: Literal["visual", "cron"] = "visual"
    frequency: Literal["hourly", "daily", "weekly", "monthly"] = "daily"
    visual_config: Picker = Picker()
    cron_expression: str = ""
    timezone: str = "UTC"

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        self.next_after(0)
        return self

    def next_after(self, moment: float) -> float | None:
        """Raises ValueError. None if the schedule names a day that never comes."""
        from cronsim import CronSim, CronSimError

        try:
            due = next(CronSim(self._expression(), datetime.fromtimestamp(moment, ZoneInfo(self.timezone))), None)
        except CronSimError as error:
            raise ValueError(f"the cron expression is not valid: {error}") from None
        except (LookupError, OSError):
            raise ValueError(f"there is no time zone {self.timezone}") from None
        return due.timestamp() if due else None

    def _expression(self) -> str:
        picked = self.visual_config
        if self.mode == "cron":
            return _NAMED.get(self.cron_expression.strip(), self.cron_expression.replace("?", "*"))
        if self.frequency == "hourly":
            return f"{picked.on_minute} * * * *"
        clock = time.strptime(picked.time, "%I:%M %p" if picked.time.upper().endswith("M") else "%H:%M")
        days = ",".join(picked.monthly_days).replace("last", "L") if self.frequency == "monthly" else "*"
        weekdays = ",".join(picked.weekdays) if self.frequency == "weekly" else "*"
        return f"{clock.tm_min} {clock.tm_hour} {days} * {weekdays}"


class Schedule(start.Start):
    def __init__(self, config: Config, *, node: Node) -> None:
        super().__init__(start.Config(), node=node)
        self.next_after = config.next_after
