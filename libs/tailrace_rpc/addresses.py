"""Where a service is: a Unix socket, one host, a list of replicas, or a name that resolves to them."""

from __future__ import annotations

import asyncio
import re
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

from tailrace_settings import SettingsError


class Place(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        with suppress(ValueError):
            return ip_address(self.host).is_loopback
        return self.host == "localhost"


def is_socket(address: str) -> bool:
    return address.startswith(("unix:", "unix-abstract:"))


def is_changing(address: str) -> bool:
    """Replicas come and go under it, so one that is not listed now may be back soon."""
    return address.startswith("dns:")


def places_in(address: str) -> list[Place]:
    """Of any address but a socket's. Raises SettingsError."""
    places = []
    for part in re.sub(r"^(dns:(///)?|ipv[46]:)", "", address.strip()).split(","):
        if not (found := re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]+)):(\d{1,5})", part.strip())):
            forms = "HOST:PORT, dns:///NAME:PORT, ipv4:IP:PORT,IP:PORT or unix:PATH"
            raise SettingsError(f"{address!r} is not the address of a service. Write {forms}.")
        places.append(Place(found[1] or found[2], int(found[3])))
    return places


def own_place(address: str, host: str) -> Place:
    """Where one replica listens. If the address stands for many, that is their port on `host`."""
    first, *others = places_in(address)
    if any(other.port != first.port for other in others):
        raise SettingsError(f"The replicas in {address} have different ports. Give this one its own address.")
    return Place(host, first.port) if others or is_changing(address) else first


async def resolve(address: str) -> list[Place]:
    """The replicas that there are now, sorted. None, if the name is not known."""
    found: set[Place] = set()
    for host, port in places_in(address):
        with suppress(OSError, UnicodeError):
            answers = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
            found |= {Place(str(answer[4][0]), port) for answer in answers}
    # A replica that has both kinds of address must count once.
    return sorted([place for place in found if ":" not in place.host] or found)
