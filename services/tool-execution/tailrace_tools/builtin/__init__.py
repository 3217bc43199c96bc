"""The tools that come with Dify, under its names."""
