"""agent-strategy: assembles an agent from layers, and runs a strategy's loop. The caller's journal is its memory."""
