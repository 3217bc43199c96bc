"""The `tailrace` command. Each command imports what it needs when it runs, so that all of them start fast."""

import gc
import os

# gRPC's C core would log to stderr, and prepare for forks that only ever lead to an exec.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
# Nearly all that imports and runs make either lives on or dies by its reference count.
gc.set_threshold(20_000, 20, 20)
