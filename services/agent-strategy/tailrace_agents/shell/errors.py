"""Why a shell could not do what was asked."""


class ShellError(Exception):
    """Its message is fit for the model to read."""


class WorkspaceLost(ShellError):
    """A workspace that should exist has expired, was removed, or has left with its replica."""
