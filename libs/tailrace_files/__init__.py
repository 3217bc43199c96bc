"""File storage. Files travel between services by reference: see `tailrace.files`."""

from tailrace_files.storage import FileError, FileTooLarge, Owner, Storage

__all__ = ["FileError", "FileTooLarge", "Owner", "Storage"]
