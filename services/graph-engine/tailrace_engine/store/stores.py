"""Every store, on one database."""

from __future__ import annotations

from tailrace_engine.store.apps import AppStore
from tailrace_engine.store.commits import Committer
from tailrace_engine.store.conversations import ConversationStore
from tailrace_engine.store.forms import FormStore
from tailrace_engine.store.runs import RunStore
from tailrace_engine.store.schedules import ScheduleStore
from tailrace_store import Database, Vault


class Stores:
    def __init__(self, database: Database, vault: Vault, owner: str = "") -> None:
        self.database = database
        self.vault = vault
        self.committer = Committer(database, owner)
        self.apps = AppStore(database, vault)
        self.conversations = ConversationStore(database, vault)
        self.forms = FormStore(database, vault)
        self.runs = RunStore(database)
        self.schedules = ScheduleStore(database)
