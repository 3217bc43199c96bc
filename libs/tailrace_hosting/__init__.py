"""Finds the installed services, and hosts them in this process for the command and for the Python API."""

import os

# The services start programs, and uvloop does that by a fork, in which gRPC's handlers log and may abort the child.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
