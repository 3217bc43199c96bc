"""Strategies of Dify plugins. They run in tool-execution, and what they ask of their host is answered here."""
