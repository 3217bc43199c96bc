"""Server-sent events, as model providers send them."""

from __future__ import annotations

from codecs import BOM_UTF8

_DATA = b"data: "


class EventParser:
    """Gives the same events however the bytes are cut. One that is marked as an error is wrapped as OpenAI's are."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._data: list[bytes] = []
        self._is_error = False

    def feed(self, received: bytes) -> list[bytes]:
        """The data of each event that these bytes complete."""
        self._unfinished.append(received)
        if b"\n" not in received and b"\r" not in received:
            return []
        if len(self._unfinished) == 1 and not (self._data or self._is_error) and (events := _plain_events(received)):
            self._unfinished.clear()
            return events
        lines = b"".join(self._unfinished).splitlines(keepends=True)
        self._unfinished = [] if lines[-1].endswith(b"\n") else [lines.pop()]  # A CR may be half of a CRLF.
        events = []
        for line in lines:
            field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
            if field == b"data":
                self._data.append(value.strip())
            elif field.isspace():
                if data := b"\n".join(self._data):
                    events.append(b'{"error":%s}' % data if self._is_error else data)
                self._data, self._is_error = [], False
            elif field == b"event":
                self._is_error = value.strip() == b"error"
            elif field == b"error":  # As llama.cpp has sent them.
                self._data, self._is_error = [value.strip()], True
        return events

    def finish(self) -> list[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\n\n")


def _plain_events(received: bytes) -> list[bytes]:
    """Nearly every read holds only whole events of one line each. Any other gives none."""
    if not (received.startswith(_DATA) and received.endswith(b"\n\n")) or b"\r" in received:
        return []
    events = received[len(_DATA) : -2].split(b"\n\n" + _DATA)
    return list(filter(None, map(bytes.strip, events))) if received.count(b"\n") == 2 * len(events) else []
