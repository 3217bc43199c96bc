"""The variables that a node can see."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Final

from tailrace.executions import Values, Write
from tailrace.files import FIELD_ALIASES, is_file
from tailrace_dsl.fields import Selector


class _Missing:
    def __repr__(self) -> str:
        return "MISSING"

    def __bool__(self) -> bool:
        return False


# Never set, or set by a node that was skipped. It is not null.
MISSING: Final[Any] = _Missing()


def field_of(value: Any, key: str, default: Any = MISSING) -> Any:
    if not isinstance(value, dict):
        return default
    return value.get(FIELD_ALIASES.get(key, key) if is_file(value) else key, default)


class Scope:
    """Variables by owner. A round of a container is a child scope, which reads through to its parent."""

    __slots__ = ("_parent", "owners")

    def __init__(self, owners: dict[str, Values], parent: Scope | None = None) -> None:
        self.owners = owners
        self._parent = parent

    def get(self, selector: Selector, default: Any = MISSING) -> Any:
        variables = self.owners.get(selector[0]) or self._variables(selector[0])
        value = variables.get(selector[1], MISSING)
        if type(value) is _Extended:
            value = variables[selector[1]] = value.flatten()
        if len(selector) > 2:
            for key in selector[2:]:
                value = field_of(value, key)
        return default if value is MISSING else value

    def has(self, owner: str, name: str) -> bool:
        return name in self._variables(owner)

    def read(self, selectors: dict[str, Selector]) -> Values:
        """Each under its name, with null for one that is missing."""
        return {name: self.get(selector, None) for name, selector in selectors.items()}

    def all_of(self, owner: str) -> Values:
        return {name: self.get((owner, name)) for name in self._variables(owner)}

    def apply(self, write: Write) -> None:
        """Cannot fail: an assigner has tried the write on a draft."""
        variables, name = self._variables(write.owner), write.name
        match write.operation:
            case "set":
                variables[name] = write.value
            case "append":
                variables[name] = _Extended(variables[name], (write.value,))
            case "extend":
                variables[name] = _Extended(variables[name], write.value)
            case "remove-first":
                variables[name] = (self.get((write.owner, name)) or [])[1:]
            case "remove-last":
                variables[name] = (self.get((write.owner, name)) or [])[:-1]

    def draft(self, owners: Iterable[str]) -> Scope:
        """A child in which writes to these owners stay."""
        return Scope({owner: dict(self._variables(owner)) for owner in owners}, self)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope._parent

    def _variables(self, owner: str) -> Values:
        scope: Scope | None = self
        while scope is not None:
            if owner in scope.owners:
                return scope.owners[owner]
            scope = scope._parent
        return {}


class _Extended:
    """An array and more items. It is put together when read, so that appending costs the same at any length."""

    __slots__ = ("_earlier", "_items")

    def __init__(self, earlier: _Extended | list[Any] | None, items: Iterable[Any]) -> None:
        self._earlier = earlier
        self._items = items

    def flatten(self) -> list[Any]:
        additions = []
        link: _Extended | list[Any] | None = self
        while isinstance(link, _Extended):
            additions.append(link._items)
            link = link._earlier
        return [*(link or ()), *(item for items in reversed(additions) for item in items)]
