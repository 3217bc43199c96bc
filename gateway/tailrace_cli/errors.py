class CommandError(Exception):
    """Ends the command with this message, and no traceback."""


class NoServer(CommandError):
    """Nothing answers at the server's address."""
