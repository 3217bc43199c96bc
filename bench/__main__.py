"""Runs the parts that are named, or all of them. A whole run also draws docs/performance.svg."""

import os
import platform
import sys

import uvloop

from bench import cluster, engine, features, report, retrieval, served, servers, soak, wide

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

ONLY_IF_NAMED = (wide.wide, soak.soak)

by_name = {part.__name__: part for part in (*PARTS, *ONLY_IF_NAMED)}
if unknown := set(sys.argv[1:]) - by_name.keys():
    sys.exit(f"There is no part {min(unknown)}. There are: {', '.join(by_name)}.")
print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}")
for part in [by_name[name] for name in sys.argv[1:]] or PARTS:
    uvloop.run(part())
if not sys.argv[1:]:
    (servers.HERE.parent / "docs/performance.svg").write_text(report.chart())
