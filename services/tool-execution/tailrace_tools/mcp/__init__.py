"""MCP servers as sources of tools. The SDK is slow to import, and is loaded with the first server."""
