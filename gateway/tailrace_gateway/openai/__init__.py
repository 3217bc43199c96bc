"""Any app as an OpenAI-compatible model."""
