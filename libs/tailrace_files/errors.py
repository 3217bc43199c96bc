"""Why a file cannot be stored or read."""


class FileError(Exception):
    """The message is for the user."""


class FileTooLarge(FileError):
    pass


class StorageUnavailable(FileError):
    """The bucket cannot be reached, or refuses. Its own words are in the log, and in `__cause__`."""
