"""The entries of a journal. A run's state is a fold over them, and nothing else is saved about it.

This is a stored format: a field may be added at the end of an entry, with a default, but never changed.
"""

from __future__ import annotations

from msgspec import Struct

from tailrace.executions import Form, Log, Outcome, Values
from tailrace.usage import Usage

# An execution: its node's id, and the round of each container around it.
Key = tuple[str, tuple[int, ...]]


class _Entry(Struct, array_like=True, gc=False):
    pass


class Begun(_Entry, tag="begun"):
    at: float
    inputs: Values
    system: Values
    conversation: Values
    entry: str
    """The start or trigger node that the run begins at."""
    origin: tuple[str, str] | None = None
    """For a fork: the run that it repeats, and the node that it does again."""
    history: list[tuple[str, str, list[Values]]] | None = None
    """The query, answer and files of each earlier turn, if the caller gave them."""
    auto_name: bool = False
    """A model is to name the conversation."""


class Opened(_Entry, tag="opened"):
    """A container reads its inputs and starts its first rounds."""

    at: float
    key: Key


class Streamed(_Entry, tag="streamed"):
    """Pieces of a node's text or reasoning. Each stays apart, as each is an event with an id."""

    key: Key
    texts: list[str]
    reasoning: bool


class Attempted(_Entry, tag="attempted"):
    at: float
    key: Key
    outcome: Outcome


class Asked(_Entry, tag="asked"):
    at: float
    key: Key
    form: Form
    call: tuple[str, str] | None = None
    """If an agent asks: the position and the digest of the note that the answer becomes."""


class Answered(_Entry, tag="answered"):
    """A form is closed. Its node finishes with this outcome when the run next works."""

    at: float
    key: Key
    outcome: Outcome


class Note(_Entry):
    """A finished call of an agent's, which is never made again."""

    position: str
    digest: str
    result_json: str
    usage: Usage | None = None
    failed: bool = False
    in_workspace: bool = False


class Briefed(_Entry, tag="briefed"):
    """What an agent is started with. Variables and history may change while it waits, and this does not."""

    key: Key
    start: bytes


class Noted(_Entry, tag="noted"):
    key: Key
    note: Note


class Logged(_Entry, tag="logged"):
    at: float
    key: Key
    log: Log


class Heard(_Entry, tag="heard"):
    """An agent takes the answer to its form, and goes on."""

    at: float
    key: Key


class Held(_Entry, tag="held"):
    """No more waiting nodes start until the run is approved."""

    at: float
    reason: str


class Approved(_Entry, tag="approved"):
    at: float


class Paused(_Entry, tag="paused"):
    """All that is left waits for a person."""

    at: float


class Resumed(_Entry, tag="resumed"):
    at: float
    conversation: Values | None
    """The variables as other turns have left them."""
    links: dict[str, str] = {}
    """A new one for each file, by its id."""


class Recovered(_Entry, tag="recovered"):
    """A new epoch. What was in flight starts again."""

    at: float


class Ended(_Entry, tag="ended"):
    at: float
    error: str = ""
    """Set if the run was failed from outside its graph."""
    stopped: bool = False


DiaryEntry = Briefed | Noted | Logged | Heard
WaitEntry = Asked | Answered | Held | Approved | Paused | Resumed
Entry = Begun | Opened | Streamed | Attempted | DiaryEntry | WaitEntry | Recovered | Ended
