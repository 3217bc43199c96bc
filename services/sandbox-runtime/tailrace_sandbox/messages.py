"""What the service, the zygote and a child say to each other."""

from __future__ import annotations

import struct
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw, Struct

# To the zygote: a child's ticket. With a socket attached it means "fork", and without, "kill".
TICKET = struct.Struct("!Q")
# To and from a child: the length of the JSON that follows.
LENGTH = struct.Struct("!Q")

LONGEST_MESSAGE = 10_000
# Passed on to the zygote. A child may read what they name.
CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")


class Confinement(Struct):
    enabled: bool
    memory_bytes: int
    cpu_seconds: int
    scratch_bytes: int
    packages_dir: str


class Tagged(Struct, tag_field="is", tag=True):
    pass


class Render(Tagged):
    template: str
    variables: Raw
    max_characters: int


class Run(Tagged):
    language: Literal["python", "javascript"]
    code: str
    arguments: Raw
    max_bytes: int
    offline: bool = False


class Rendered(Tagged):
    text: str


class Returned(Tagged):
    outputs: Raw


class Failed(Tagged):
    type: str
    message: str


class Connect(Tagged):
    """From a child, before its result. The answer is a Dialled, with the socket attached if there is one."""

    host: Annotated[str, Meta(max_length=255)]
    port: Annotated[int, Meta(ge=0, le=65535)]
    seconds: float | None


class Dialled(Struct):
    errno: int | None = None
    error: str = ""


Job = Render | Run
Result = Rendered | Returned | Failed


def framed(message: Struct) -> bytes:
    body = msgspec.json.encode(message)
    return LENGTH.pack(len(body)) + body
