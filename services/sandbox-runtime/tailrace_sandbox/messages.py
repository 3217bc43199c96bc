"""What the service, the zygote and a child say to each other."""

from __future__ import annotations

import struct

from msgspec import Raw, Struct

# To the zygote: a child's ticket. With a socket attached it means "fork", and without, "kill".
TICKET = struct.Struct("!Q")
# To and from a child: the length of the JSON that follows.
LENGTH = struct.Struct("!Q")


class Confinement(Struct):
    enabled: bool
    memory_bytes: int
    cpu_seconds: int


class Render(Struct):
    template: str
    variables: Raw
    max_characters: int


class Done(Struct, tag_field="result", tag=True):
    text: str


class Failed(Struct, tag_field="result", tag=True):
    type: str
    message: str


Result = Done | Failed
