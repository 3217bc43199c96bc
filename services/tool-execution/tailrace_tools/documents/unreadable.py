"""Why a document has no text."""

ENCRYPTED = "it is protected by a password."


class Unreadable(Exception):
    """The message follows the file's name."""
