"""Caps the tokens and the cost of each run, and of each app in a day or month."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

import msgspec
from grpc import StatusCode

from tailrace.executions import Execution
from tailrace.layers import Layer, Run
from tailrace.usage import Usage, plain
from tailrace_engine.store.runs import RunStore
from tailrace_rpc.refusals import Refusal, retry_after
from tailrace_settings import Settings
from tailrace_settings.schema import Quota

if TYPE_CHECKING:
    from tailrace_engine.running.others import Others


@dataclass
class Spent:
    tokens: int = 0
    cost: Decimal = Decimal(0)
    since: float = 0.0

    def add(self, usage: Usage) -> None:
        self.tokens += usage.tokens
        self.cost += usage.price


def quota_of(settings: Settings, app_id: str, app_name: str) -> Quota:
    own = settings.of_app(app_id, app_name)
    return settings.quota.model_copy(update=own.quota.model_dump(exclude_unset=True)) if own else settings.quota


class Ledger:
    """What each app has spent in the present period: its stored runs, and then each model call as it ends."""

    def __init__(self, settings: Settings, store: RunStore, others: Others) -> None:
        self._others = others
        others.listeners["usage"] = self._hear
        self.settings = settings
        self._store = store
        self._spent: dict[str, Spent] = {}
        self._doubtful: set[str] = set()
        """Other engines may have spent for these apps unheard."""

    async def admit(self, app_id: str, app_name: str) -> None:
        quota = await self.load(app_id, app_name)
        if quota.tokens_per_app is None and quota.cost_per_app is None:
            return
        spent = self.spent(app_id, quota)
        if spent.tokens >= (quota.tokens_per_app or float("inf")) or _reached(spent.cost, quota.cost_per_app):
            message = f"The app has used its quota for this {quota.period}, which ends at midnight UTC."
            raise Refusal(
                StatusCode.RESOURCE_EXHAUSTED, "rate_limit_error", message, [retry_after(_left(quota.period))]
            )

    async def load(self, app_id: str, app_name: str) -> Quota:
        quota = quota_of(self.settings, app_id, app_name)
        is_known = app_id in self._spent and app_id not in self._doubtful
        if not is_known and (quota.tokens_per_app is not None or quota.cost_per_app is not None):
            self._doubtful.discard(app_id)
            since = period_start(quota.period)
            tokens, cost = await self._store.spent(app_id, since)
            self._spent.setdefault(app_id, Spent(since=since))
            spent = self.spent(app_id, quota)
            spent.tokens, spent.cost = max(spent.tokens, tokens), max(spent.cost, cost)
        return quota

    def spent(self, app_id: str, quota: Quota) -> Spent:
        since = period_start(quota.period)
        spent = self._spent.get(app_id, Spent(since=since))
        if spent.since != since:
            spent = self._spent[app_id] = Spent(since=since)
        return spent

    def add(self, app_id: str, quota: Quota, usage: Usage) -> Spent:
        spent = self.spent(app_id, quota)
        spent.add(usage)
        if app_id in self._spent:
            self._others.tell("usage", msgspec.json.encode((app_id, usage)))
        return spent

    def _hear(self, news: bytes | None) -> None:
        if news is None:
            self._doubtful = set(self._spent)
            return
        app_id, usage = msgspec.json.decode(news, type=tuple[str, Usage])
        if app_id in self._spent:
            self._spent[app_id].add(usage)


class QuotaLayer(Layer):
    """A call's cost is known only when it ends, so the call that passes a quota is paid for.

    Then the run fails, or pauses."""

    def __init__(self, run: Run, ledger: Ledger) -> None:
        super().__init__(run)
        self._ledger = ledger
        self._quota = quota_of(ledger.settings, run.app_id, run.app_name)

    def before_run(self) -> None:
        self._own = Spent()
        self._own.add(self.run.usage)  # Not zero after a pause or a crash.
        self._check_run()

    def on_usage(self, execution: Execution, usage: Usage) -> None:
        quota, app = self._quota, self._ledger.add(self.run.app_id, self._quota, usage)
        self._own.add(usage)
        self._check_run()
        if not self.run.approvals:
            self._check("app", app, quota.tokens_per_app, quota.cost_per_app, 1)

    def _check_run(self) -> None:
        """Each approval grants the run's quota once more."""
        self._check("run", self._own, self._quota.tokens_per_run, self._quota.cost_per_run, 1 + self.run.approvals)

    def _check(self, who: str, spent: Spent, tokens: int | None, cost: Decimal | None, times: int) -> None:
        halt = self.run.pause if self._quota.when_passed == "pause" else self.run.fail
        if tokens is not None and spent.tokens > tokens * times:
            halt(f"The {who} passed its quota of {tokens * times:,} tokens (quota.tokens_per_{who}).")
        if cost is not None and spent.cost > cost * times:
            halt(f"The {who} passed its quota of ${plain(cost * times)} (quota.cost_per_{who}).")


def _reached(cost: Decimal, limit: Decimal | None) -> bool:
    return limit is not None and cost >= limit and cost > 0


def _left(period: str) -> float:
    """Seconds."""
    later = datetime.fromtimestamp(period_start(period), UTC) + timedelta(days=32 if period == "month" else 1)
    return ((later.replace(day=1) if period == "month" else later) - datetime.now(UTC)).total_seconds()


def period_start(period: str) -> float:
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return (midnight.replace(day=1) if period == "month" else midnight).timestamp()
