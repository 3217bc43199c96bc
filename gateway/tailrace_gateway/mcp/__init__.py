"""Each app as an MCP tool. The SDK is slow to import, and is loaded with the first request."""
