"""Takes a paced answer, and prints when each piece comes. It is a process, so that no other client holds it up."""

import sys
import time

import httpx

url, key, script = sys.argv[1:]
body = {"inputs": {"value": script}, "query": "go", "user": "bench", "response_mode": "streaming"}
with httpx.stream("POST", url, json=body, headers={"Authorization": f"Bearer {key}"}, trust_env=False) as response:
    for _ in response.iter_raw():
        print(time.monotonic(), flush=True)
