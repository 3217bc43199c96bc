"""Every store, on one database."""

from __future__ import annotations

from tailrace_engine.store.apps import AppStore
from tailrace_engine.store.commits import Committer
from tailrace_engine.store.conversations import ConversationStore
from tailrace_engine.store.end_users import EndUserStore
from tailrace_engine.store.erasure import ErasureStore
from tailrace_engine.store.expenses import ExpenseStore
from tailrace_engine.store.feedback import FeedbackStore
from tailrace_engine.store.forms import FormStore
from tailrace_engine.store.headings import HeadingStore
from tailrace_engine.store.knowledge_keys import KnowledgeKeyStore
from tailrace_engine.store.logs import LogStore
from tailrace_engine.store.messages import MessageStore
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
        self.messages = MessageStore(database, vault)
        self.headings = HeadingStore(database, vault, self.messages)
        self.feedback = FeedbackStore(database, vault)
        self.end_users = EndUserStore(database)
        self.expenses = ExpenseStore(database)
        self.erasure = ErasureStore(database, self.expenses)
        self.logs = LogStore(database, vault)
        self.forms = FormStore(database, vault)
        self.knowledge_keys = KnowledgeKeyStore(database)
        self.runs = RunStore(database)
        self.schedules = ScheduleStore(database)
