"""DescriptionService: what an app is and takes, for whoever has its key."""

from __future__ import annotations

from async_lru import alru_cache

from tailrace.apps.v1 import description_pb2 as pb
from tailrace_dsl.inputs import inputs_of
from tailrace_engine.api.encoding import as_json_text, kind_of, set_time
from tailrace_engine.catalog import Catalog
from tailrace_engine.nodes import end
from tailrace_rpc.auth import Context, token_of


class DescriptionServicer:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._described = alru_cache(maxsize=1000)(self._describe)

    async def DescribeApp(self, request: pb.DescribeAppRequest, context: Context) -> pb.DescribeAppResponse:
        return await self._described((await self._catalog.authenticate(token_of(context))).id)

    async def _describe(self, version_id: str) -> pb.DescribeAppResponse:
        version = await self._catalog.version(version_id)
        program = version.program
        ends = [end.Config.model_validate(node.data) for node in program.graph.nodes if node.type == "end"]
        response = pb.DescribeAppResponse(
            name=program.name,
            description=program.looks.description,
            kind=kind_of(program),
            takes_files=program.attachments is not None,
            outputs=dict.fromkeys(output.variable for one in ends for output in one.outputs),
        )
        set_time(response.create_time, (await self._catalog.app(version.app_id)).created_at)
        for name, kind, required, schema in inputs_of(program.graph):
            response.inputs.add(name=name, type=kind, required=required, schema_json=as_json_text(schema))
        return response
