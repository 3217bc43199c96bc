"""sandbox-runtime: runs what app authors wrote, each call in a confined process that serves no other."""
