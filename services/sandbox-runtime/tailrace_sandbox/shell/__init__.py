"""Workspaces, the leases on them, and the service's end of each shell job."""
