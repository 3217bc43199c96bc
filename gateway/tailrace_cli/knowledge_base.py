"""One knowledge base, through the admin API."""

from __future__ import annotations

import copy
import itertools
import json
import secrets
from typing import Any, NamedTuple

from tailrace_cli.errors import CommandError
from tailrace_cli.remote import Remote
from tailrace_settings import load_settings

Json = dict[str, Any]


class Base(NamedTuple):
    remote: Remote
    id: str

    @staticmethod
    def create(remote: Remote, settings: Json) -> Base:
        return Base(remote, remote.call("POST", "datasets", body=json.dumps(settings).encode())["id"])

    def call(self, method: str, *path: str, **fields: Any) -> Any:
        body = json.dumps(fields).encode() if fields else None
        return self.remote.call(method, "datasets", self.id, *path, body=body)

    def documents(self) -> list[Json]:
        return every(self.remote, "datasets", self.id, "documents")[::-1]

    def upload(self, name: str, file_name: str, content: bytes, replacing: str | None) -> Json:
        boundary, sender = secrets.token_hex(16), copy.copy(self.remote)
        sender.headers = sender.headers | {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        data, part = {"name": name, "document_id": replacing}, f"--{boundary}\r\nContent-Disposition: form-data; name="
        quoted = json.dumps(file_name, ensure_ascii=False)
        head = f'{part}"data"\r\n\r\n{json.dumps(data)}\r\n{part}"file"; filename={quoted}\r\n\r\n'
        body = b"".join([head.encode(errors="replace"), content, f"\r\n--{boundary}--\r\n".encode()])
        try:
            created = sender.call("POST", "datasets", self.id, "document", "create-by-file", body=body)
        except CommandError:
            # A server that refuses a body hangs up while it is still being sent, and its reason is lost.
            if len(body) > (most := load_settings().limits.request_bytes):
                raise CommandError(f"It is larger than {most:,} bytes (limits.request_bytes).") from None
            raise
        document: Json = created["document"]
        return document


def find_base(remote: Remote, name: str) -> Base | None:
    return next(
        (Base(remote, one["id"]) for one in every(remote, "datasets") if name in (one["name"], one["id"])), None
    )


def every(remote: Remote, *path: str) -> list[Json]:
    listed = []
    for page in itertools.count(1):
        response = remote.call("GET", *path, page=page, limit=100)
        listed += response["data"]
        if not response["has_more"]:
            break
    return listed
