"""Shell workspaces, leased from sandbox-runtime."""

from tailrace_agents.shell.errors import ShellError, WorkspaceLost
from tailrace_agents.shell.leases import Lease, Workspaces

__all__ = ["Lease", "ShellError", "WorkspaceLost", "Workspaces"]
