"""Where an app's outbound calls may go."""

from tailrace_egress.policy import EgressDenied, Policy

__all__ = ["EgressDenied", "Policy"]
