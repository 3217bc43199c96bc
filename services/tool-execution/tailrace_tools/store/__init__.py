"""What tool-execution keeps. Several processes may share it."""
