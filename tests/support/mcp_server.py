"""An MCP server that needs no SDK, and so starts at once. As a script, it speaks over stdio."""

import base64
import json
import os
import subprocess
import sys
import time

PROGRAM = [sys.executable, "-S", __file__]
TREE = {"type": "object", "properties": {"n": {"type": "integer"}, "kids": {"items": {"$ref": "#/$defs/Tree"}}}}
ECHO = {
    "type": "object",
    "$defs": {"Tree": TREE},
    "properties": {"word": {"type": "string"}, "tree": {"$ref": "#/$defs/Tree"}},
}
DATA = base64.b64encode(b"pixels").decode()
MEDIA = [
    {"type": "image", "mimeType": "image/png", "data": DATA},
    {"type": "resource", "resource": {"uri": "file:///a/report.pdf", "blob": DATA}},
    {"type": "resource", "resource": {"uri": "note://1", "text": "A note."}},
]


class Script:
    def __init__(self):
        self.tools = ["echo", "media", "refuse", "about", "grow", "wait", "hang", "crash", "flood", "chatter"]
        self.heard = []

    def replies(self, message):
        """The messages to send for one that came."""
        self.heard.append(message)
        method, given = message.get("method"), message.get("params") or {}
        if "id" not in message or given.get("name") == "wait":
            return []
        answer = {"jsonrpc": "2.0", "id": message["id"]}
        if (result := self._result(method, given)) is None:
            return [answer | {"error": {"code": -32601, "message": "Method not found"}}]
        changed = [{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}] * (given.get("name") == "grow")
        return [*changed, answer | {"result": result}]

    def calls(self, name):
        return [one for one in self.heard if one.get("method") == "tools/call" and one["params"]["name"] == name]

    def _result(self, method, given):
        if method == "tools/list":
            start = int(given.get("cursor", 0))
            page = [{"name": name, "inputSchema": ECHO} for name in self.tools[start : start + 4]]
            return {"tools": page} | ({"nextCursor": str(start + 4)} if self.tools[start + 4 :] else {})
        if method == "tools/call":
            return self._call(given["name"], given.get("arguments"))
        about = {"name": "scripted", "version": "1"}
        capabilities = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}
        return {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": about},
            "resources/list": {"resources": [{"name": "House Rules", "uri": "rules://all"}]},
            "resources/read": {"contents": [{"uri": "rules://all", "text": "No shoes."}]},
            "prompts/list": {"prompts": [{"name": "greet"}]},
            "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "Say hello."}}]},
        }.get(method)

    def _call(self, name, arguments):
        if name == "media":
            return {"content": MEDIA, "structuredContent": {"count": 2}}
        if name == "grown":
            return {"content": [{"type": "text", "text": "Cut \ud83d" if __name__ == "__main__" else "Cut ?"}]}
        if name == "grow":
            self.tools.append("grown")
        if name == "about":
            cancelled = sum(one.get("method") == "notifications/cancelled" for one in self.heard)
            arguments = {"pid": os.getpid(), "environment": dict(os.environ), "cancelled": cancelled}
        return {"content": [{"type": "text", "text": json.dumps(arguments, indent=1)}], "isError": name == "refuse"}


def main():
    script = Script()
    helper = subprocess.Popen(
        ["sleep", "600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    os.environ["HELPER"] = str(helper.pid)
    print("A banner, which is not JSON.", flush=True)
    for line in sys.stdin:
        name = (message := json.loads(line)).get("params", {}).get("name")
        if name == "hang":
            time.sleep(600)
        if name == "crash":
            sys.exit("Out of cheese.")
        while name in ("flood", "chatter"):
            sys.stdout.write("x" * 65536 if name == "flood" else "x\n")
        for reply in script.replies(message):
            print(json.dumps(reply), flush=True)
    time.sleep(600)  # It does not take the hint.


if __name__ == "__main__":
    main()
