"""Runs cases in a server's engine, which saves starting `tailrace test` for each."""

import grpc
import yaml

from tailrace.admin.v1.cases_pb2 import RunCasesRequest
from tailrace.admin.v1.cases_pb2_grpc import CaseServiceStub
from tests.support.server import ADMIN_TOKEN


def run_case(server, source, case, **files):
    """`case` is YAML, or what that holds."""
    text = case if isinstance(case, str) else yaml.safe_dump(case, sort_keys=False)
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel:
        request = RunCasesRequest(cases=text.encode(), app=source, files=files)
        response = CaseServiceStub(channel).RunCases(request, metadata=[("authorization", f"Bearer {ADMIN_TOKEN}")])
    assert not response.wanted_files
    (result,) = response.results
    return result


def told(result):
    """Empty if the case has passed."""
    return "\n".join(f"{finding.message}\n{finding.detail}".strip() for finding in result.findings)


def changes(result):
    return {node.label: node.change for node in result.nodes}
