"""Runs the parts that are named, or all of them. A whole run also draws docs/performance.svg."""

import os
import platform
import sys

import uvloop

from bench import cluster, engine, features, report, retrieval, served, servers

PARTS = (
    served.runs,
    served.tokens,
    served.streams,
    engine.alone,
    features.tools,
    retrieval.retrieval,
    features.agent,
    features.command,
    cluster.cluster,
)

by_name = {part.__name__: part for part in PARTS}
if unknown := set(sys.argv[1:]) - by_name.keys():
    sys.exit(f"There is no part {min(unknown)}. There are: {', '.join(by_name)}.")
print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}")
for name in sys.argv[1:] or by_name:
    uvloop.run(by_name[name]())
if not sys.argv[1:]:
    (servers.HERE.parent / "docs/performance.svg").write_text(report.chart())
