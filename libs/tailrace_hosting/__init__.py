"""Finds the installed services, and hosts them in this process for the command and for the Python API."""
