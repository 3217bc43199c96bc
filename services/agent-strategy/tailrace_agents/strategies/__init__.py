"""The built-in strategies. They come in by entry points, and use nothing that another strategy could not."""
