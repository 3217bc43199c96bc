"""Metrics for Prometheus: of one process on its `metrics_port`, or of all that one supervisor runs."""

from __future__ import annotations

import asyncio
import hmac
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from itertools import accumulate
from pathlib import Path

import msgspec

from tailrace_rpc.metrics import Gauge, Reading, read_all
from tailrace_rpc.serving import StartError
from tailrace_settings import Settings

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# Short, as the path of a socket has about 100 characters.
_SUFFIX = ".m"
_PATIENCE_SECONDS = 3
_TASKS = Gauge("tailrace.tasks", "{task}", "The asyncio tasks of the process.")

ByService = Mapping[str, list[Reading]]


@asynccontextmanager
async def scrapable(service: str, settings: Settings, supervised: bool) -> AsyncIterator[None]:
    """Raises StartError. The services of a supervisor share their settings, so only its gateway takes the port."""

    def tell(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            writer.write(msgspec.json.encode(read_all()))

    async def scrape() -> bytes:
        return await of_all(folder) if folder else await asyncio.to_thread(_exposition, {service: read_all()})

    loop = asyncio.get_running_loop()
    _TASKS.follow((), lambda: len(asyncio.all_tasks(loop)))
    folder = shared_folder(settings) if supervised else None
    async with AsyncExitStack() as stack:
        if folder:
            stack.enter_context(closing(await asyncio.start_unix_server(tell, folder / f"{service}{_SUFFIX}")))
        if settings.metrics_port and (service == "gateway" or not supervised):
            await stack.enter_async_context(_listening(settings, settings.metrics_port, scrape))
        yield


def shared_folder(settings: Settings) -> Path | None:
    """Of the private sockets, if the services are on one machine."""
    scheme, _, path = settings.engine_address.partition(":")
    return Path(path).parent if scheme == "unix" else None


async def of_all(folder: Path) -> bytes:
    paths = await asyncio.to_thread(lambda: sorted(folder.glob(f"*{_SUFFIX}")))
    readings = await asyncio.gather(*map(_ask, paths))
    return await asyncio.to_thread(_exposition, {path.stem: told for path, told in zip(paths, readings, strict=True)})


async def _ask(path: Path) -> list[Reading]:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            reader, writer = await asyncio.open_unix_connection(path)
            with closing(writer):
                told = msgspec.json.decode(await reader.read(), type=list[Reading])
    except (OSError, msgspec.DecodeError):
        told = []
    return [
        *told,
        Reading("tailrace.service.up", "gauge", "", "Whether the service answered.", (), [({}, [bool(told)])]),
    ]


@asynccontextmanager
async def _listening(settings: Settings, port: int, scrape: Callable[[], Awaitable[bytes]]) -> AsyncIterator[None]:
    from aiohttp import web

    required = f"Bearer {settings.secret('metrics_token')}".encode() if settings.metrics_token else None

    async def respond(request: web.Request) -> web.Response:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if required and not hmac.compare_digest(given, required):
            raise web.HTTPUnauthorized(text="Send the header 'Authorization: Bearer METRICS_TOKEN'.")
        return web.Response(body=await scrape(), headers={"Content-Type": CONTENT_TYPE})

    application = web.Application()
    application.router.add_get("/metrics", respond)
    await (runner := web.AppRunner(application, access_log=None, shutdown_timeout=0.1)).setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, port).start()
        except OSError as error:
            raise StartError(f"Cannot listen on {settings.with_port(port)} (metrics_port): {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()


def _exposition(readings: ByService) -> bytes:
    from prometheus_client import Metric, generate_latest

    class Families(dict[str, Metric]):
        def collect(self) -> Iterable[Metric]:
            return self.values()

    families = Families()
    for service, told in readings.items():
        for reading in told:
            name = reading.name.replace(".", "_") + ("_seconds" if reading.unit == "s" else "")
            family = families.setdefault(name, Metric(name, reading.description, reading.kind))
            for suffix, labels, value in _samples(reading):
                family.add_sample(name + suffix, {"service": service, **labels}, value)
    return generate_latest(families)


def _samples(reading: Reading) -> Iterator[tuple[str, dict[str, str], float]]:
    for attributes, (*counts, value) in reading.series:
        labels = {name.replace(".", "_"): label for name, label in attributes.items()}
        if reading.kind == "histogram":
            for bound, count in zip([*map(float, reading.bounds), "+Inf"], accumulate(counts), strict=True):
                yield "_bucket", labels | {"le": str(bound)}, count
            yield "_count", labels, sum(counts)
        yield {"counter": "_total", "gauge": "", "histogram": "_sum"}[reading.kind], labels, value
