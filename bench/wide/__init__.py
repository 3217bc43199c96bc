"""Every feature through each interface, at a usual size and at ten times that. Every result is checked."""

import asyncio

from bench import servers
from bench.wide import features, histories, stalls, stored
from bench.wide.stage import Stage


async def wide():
    await asyncio.to_thread(measure, features.runs, features.imports, histories.long_runs, histories.turns, stalls.gaps)
    await asyncio.to_thread(stored.lists)


def measure(*tables):
    with servers.scratch() as folder, Stage.serving(folder) as stage:
        for table in tables:
            table(stage)
