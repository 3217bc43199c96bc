"""graph-engine: compiles apps, runs them and journals them."""
