"""The engine alone: its runner, default layers and filters, with no journal and no network."""

import asyncio
import statistics
import time

from bench.apps import chain
from tailrace.events import RunFinished
from tailrace.runs.v1.service_pb2 import StartRunResponse
from tailrace_engine.api.encoding import Encoder
from tailrace_engine.compiler import compile_app
from tailrace_engine.core.entries import Begun
from tailrace_engine.core.fold import Fold
from tailrace_engine.layers.stack import layer_stack
from tailrace_engine.running.runner import Identity, Runner
from tailrace_engine.store.runs import Header
from tailrace_rpc.ids import new_id
from tailrace_settings import Settings

NODES = 1000


class Consumer:
    def __init__(self, encoder):
        self.encoder = encoder
        self.events = 0
        self.result = asyncio.get_running_loop().create_future()

    def record(self, entries, page):
        self.events += len(page.events)
        for response in self.encoder.responses(page) if self.encoder else ():
            response.SerializeToString()
        if isinstance(page.events[-1], RunFinished):
            self.result.set_result(page.events[-1])


async def microseconds_for_a_node(encoded):
    program, layers, samples = compile_app(chain(NODES), {}), layer_stack(Settings(), None), []
    for _ in range(60):
        began = time.process_time()
        header = Header(new_id(), "app", "version", "user", "", time.time())
        consumer = Consumer(Encoder(StartRunResponse, header, program, False) if encoded else None)
        runner = Runner(Identity(header.id, "app", "chain", "user"), Fold(program.plan), consumer, layers, 2**26)
        runner.work(Begun(header.created_at, {"value": header.id}, {}, {}, program.start.id))
        result = await consumer.result
        samples.append((time.process_time() - began) / NODES * 1e6)
        assert result.outputs == {"value": header.id}
        assert consumer.events == 2 * NODES + 3
    return statistics.median(samples)
