"""Reads a Dify DSL file into a typed app, with old shapes normalised and the graph checked."""

from tailrace_dsl.app import App, Edge, Graph, Node, Variable
from tailrace_dsl.loading import load_app
from tailrace_dsl.problems import InvalidApp, Problem

__all__ = ["App", "Edge", "Graph", "InvalidApp", "Node", "Problem", "Variable", "load_app"]
