"""/admin/v1: apps, keys, runs and tools."""

from __future__ import annotations

from functools import partial

from starlette.routing import Route

from tailrace.admin.v1 import runs_pb2 as runs_pb
from tailrace.admin.v1 import service_pb2 as pb
from tailrace.admin.v1.tools_pb2 import TryToolRequest
from tailrace.runs.v1.service_pb2 import StopRunRequest
from tailrace.tools.v1 import plugins_pb2 as plugins_pb
from tailrace.tools.v1 import sources_pb2 as sources_pb
from tailrace_gateway.admin_route import admin_route
from tailrace_gateway.engine import Engine


def admin_routes(engine: Engine, request_bytes: int) -> list[Route]:
    route = partial(admin_route, request_bytes)
    admin, runs, sources = engine.admin, engine.run_admin, engine.sources
    return [
        route("POST", "/check", admin.CheckApp, pb.CheckAppRequest),
        route("POST", "/apply", admin.ApplyApps, pb.ApplyAppsRequest),
        route("POST", "/apps", admin.CreateApp, pb.CreateAppRequest, 201),
        route("GET", "/apps", admin.ListApps, pb.ListAppsRequest),
        route("GET", "/apps/{app_id}", admin.GetApp, pb.GetAppRequest),
        route("POST", "/apps/{app_id}/versions", admin.CreateVersion, pb.CreateVersionRequest, 201),
        route("GET", "/apps/{app_id}/export", admin.ExportApp, pb.ExportAppRequest),
        route("POST", "/apps/{app_id}/rollback", admin.RollBack, pb.RollBackRequest, 201),
        route("POST", "/apps/{app_id}/bindings", admin.Bind, pb.BindRequest, 201),
        route("POST", "/apps/{app_id}/keys", admin.CreateKey, pb.CreateKeyRequest, 201),
        route("GET", "/apps/{app_id}/keys", admin.ListKeys, pb.ListKeysRequest),
        route("DELETE", "/apps/{app_id}/keys/{key_id}", admin.RevokeKey, pb.RevokeKeyRequest),
        route("GET", "/runs", runs.ListRuns, runs_pb.ListRunsRequest),
        route("GET", "/runs/{run_id}", runs.DescribeRun, runs_pb.DescribeRunRequest),
        route("GET", "/runs/{run_id}/case", runs.RecordRun, runs_pb.RecordRunRequest),
        route("POST", "/runs/{run_id}/stop", engine.runs.StopRun, StopRunRequest),
        route("POST", "/runs/{run_id}/approve", runs.ApproveRun, runs_pb.ApproveRunRequest),
        route("POST", "/runs/{run_id}/retry", runs.RetryRun, runs_pb.RetryRunRequest, 201),
        route("POST", "/runs/{run_id}/fork", runs.ForkRun, runs_pb.ForkRunRequest, 201),
        route("POST", "/plugins", engine.plugins.InstallPlugin, plugins_pb.InstallPluginRequest, 201),
        route("GET", "/plugins", engine.plugins.ListPlugins, plugins_pb.ListPluginsRequest),
        route("GET", "/tools", sources.ListSources, sources_pb.ListSourcesRequest),
        route("POST", "/tools/{name:path}/try", engine.tool_admin.TryTool, TryToolRequest),
        route("PUT", "/tools/{name:path}", sources.PutSource, sources_pb.PutSourceRequest),
        route("GET", "/tools/{name:path}", sources.GetSource, sources_pb.GetSourceRequest),
        route("DELETE", "/tools/{name:path}", sources.DeleteSource, sources_pb.DeleteSourceRequest),
    ]
