"""Public addresses, and what the operator lists. Ask about the address that is really connected to."""

from __future__ import annotations

from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

# IPv6 ranges whose last 32 bits are an IPv4 address: mapped, compatible, translated and NAT64.
_CARRIERS = [IPv6Network(prefix) for prefix in ("::ffff:0:0/96", "::/96", "::ffff:0:0:0/96", "64:ff9b::/96")]
# Not public, though `is_global` says so on some or all versions of Python. The last is Azure's host agent.
_NOT_PUBLIC = [
    ip_network(prefix) for prefix in ("192.0.0.0/24", "64:ff9b:1::/48", "2002::/16", "fec0::/10", "168.63.129.16")
]


class EgressDenied(OSError):
    """The message names the host and the fix."""


class Policy:
    def __init__(self, allowed: str) -> None:
        """`allowed` lists addresses, networks and host names, with commas between. A name may hold `*`."""
        self._networks: list[IPv4Network | IPv6Network] = []
        self._names: list[str] = []
        for entry in allowed.lower().replace(",", " ").split():
            try:
                self._networks.append(ip_network(entry, strict=False))
            except ValueError:
                self._names.append(entry)

    def allows(self, host: str, address: str) -> bool:
        """`host` is what the app asked for, and `address` what that resolved to."""
        ip = _unwrapped(ip_address(address.partition("%")[0]))
        return (
            (ip.is_global and not ip.is_multicast and not any(ip in network for network in _NOT_PUBLIC))
            or any(ip in network for network in self._networks)
            or any(fnmatchcase(host.lower().rstrip("."), name) for name in self._names)
        )

    def check(self, host: str, address: str) -> None:
        if not self.allows(host, address):
            where = host if host == address else f"{host} ({address})"
            raise EgressDenied(f"{where} is not a public address. To allow it, add it to TAILRACE_EGRESS_ALLOW.")


def _unwrapped(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if int(ip) > 1 and any(ip in carrier for carrier in _CARRIERS):
        return IPv4Address(ip.packed[-4:])
    return ip
