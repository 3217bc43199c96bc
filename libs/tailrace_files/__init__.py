"""File storage. Files travel between services by reference: see `tailrace.files`."""

from tailrace_files.backend import Content
from tailrace_files.copying import copy_files
from tailrace_files.errors import FileError, FileTooLarge, StorageUnavailable
from tailrace_files.marks import Marks
from tailrace_files.storage import Owner, Storage

__all__ = ["Content", "FileError", "FileTooLarge", "Marks", "Owner", "Storage", "StorageUnavailable", "copy_files"]
