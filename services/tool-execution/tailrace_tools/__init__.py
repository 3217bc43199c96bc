"""tool-execution: what apps do in the world outside."""
