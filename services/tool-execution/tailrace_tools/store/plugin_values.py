"""What plugins keep for themselves."""

from __future__ import annotations

from sqlalchemy import Connection, delete, func, select

from tailrace_store import Database, Vault
from tailrace_tools.store.schema import plugin_values as values


class PluginValues:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def get(self, plugin: str, key: str) -> bytes | None:
        rows = await self._database.read(select(values.c.value).filter_by(source=plugin, key=key))
        return self._vault.unpack(rows[0].value) if rows else None

    async def set(self, plugin: str, key: str, value: bytes, most_bytes: int) -> bool:
        """False, with nothing changed, if the plugin's values would be larger than that together."""
        sealed = self._vault.pack(value, seal=True)
        plain_bytes = func.length(values.c.value) - (len(sealed) - len(value))
        others = select(func.sum(plain_bytes)).where(values.c.source == plugin, values.c.key != key)

        def work(connection: Connection) -> bool:
            if fits := (connection.scalar(others) or 0) + len(value) <= most_bytes:
                row = {"source": plugin, "key": key, "value": sealed}
                connection.execute(self._database.upsert(values, "value"), row)
            return fits

        return await self._database.write(work, lock=f"plugin {plugin}")

    async def delete(self, plugin: str, key: str) -> None:
        await self._database.execute(delete(values).filter_by(source=plugin, key=key))
