"""The part of a run that waits: on nodes, on the disk and on its readers."""
