"""HTTP APIs as sources of tools, by their OpenAPI documents."""
