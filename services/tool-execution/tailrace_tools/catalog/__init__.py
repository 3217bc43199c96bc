"""The tools that tool nodes and agents call, whoever provides them."""
