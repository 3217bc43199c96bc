"""The engine's end of sandbox-runtime."""

from __future__ import annotations

from typing import Any

import msgspec
from grpc.aio import AioRpcError

from tailrace.executions import Values
from tailrace.sandbox.v1 import service_pb2 as pb
from tailrace.sandbox.v1.service_pb2_grpc import SandboxServiceStub
from tailrace_engine.core.behaviour import Need, NodeError
from tailrace_engine.remote import Remote
from tailrace_rpc.channels import Peer

_outputs = msgspec.json.Decoder(dict[str, Any])
# Well-known modules that are installed under another name.
_DISTRIBUTIONS = {
    "Crypto": "pycryptodome", "Cryptodome": "pycryptodomex", "OpenSSL": "pyopenssl", "PIL": "pillow",
    "attr": "attrs", "bs4": "beautifulsoup4", "cv2": "opencv-python-headless", "dateutil": "python-dateutil",
    "docx": "python-docx", "dotenv": "python-dotenv", "fitz": "pymupdf", "jwt": "pyjwt", "mpl_toolkits": "matplotlib",
    "mysql": "mysql-connector-python", "pptx": "python-pptx", "psycopg2": "psycopg2-binary", "skimage": "scikit-image",
    "sklearn": "scikit-learn", "websocket": "websocket-client", "yaml": "pyyaml",
}  # fmt: skip


class Sandbox:
    def __init__(self, peer: Peer) -> None:
        self._remote = Remote(peer, "sandbox-runtime", "TAILRACE_SANDBOX_ADDRESS", "SandboxError")
        self._stub = SandboxServiceStub(peer.channel)
        self._available = False

    async def fix_for(self, need: Need) -> str:
        """Empty if the need is met. Packages come and go, so those are asked about each time."""
        if need.kind == "sandbox" and self._available:
            return ""
        try:
            description = await self._remote.peer.call(self._stub.Describe, pb.DescribeRequest())
        except AioRpcError as error:
            return self._remote.fix_for(error)
        self._available = not description.unavailable
        if need.kind == "sandbox":
            return description.unavailable
        if need.name in description.modules:
            return ""
        return f"Run: tailrace packages add {_DISTRIBUTIONS.get(need.name, need.name)}"

    async def render(self, template: str, variables: Values) -> str:
        request = pb.RenderTemplateRequest(template=template, variables_json=msgspec.json.encode(variables))
        return (await self._remote.call(self._stub.RenderTemplate, request)).text

    async def run(self, language: pb.Language.ValueType, code: str, arguments: Values, offline: bool = False) -> Values:
        request = pb.RunCodeRequest(language=language, code=code, arguments_json=msgspec.json.encode(arguments))
        request.offline = offline
        response = await self._remote.call(self._stub.RunCode, request)
        try:
            return _outputs.decode(response.outputs_json)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise NodeError(
                "InvalidOutput", "The code's result is not a JSON object, or is nested too deeply."
            ) from None
