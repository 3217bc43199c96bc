"""Dify plugins, unchanged: their packages, environments and processes, and what they ask of their host."""
