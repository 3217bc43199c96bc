"""The built-in layers, and the onion that holds them."""
