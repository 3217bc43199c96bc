"""Model clients: one streaming chat call, routed to whichever provider the operator has configured."""

from tailrace.chat import Delta, Message, ModelError, Reply, ToolCall
from tailrace_models.chat import ChatRequest
from tailrace_models.client import Models
from tailrace_models.routing import NotConfigured, Route

__all__ = ["ChatRequest", "Delta", "Message", "ModelError", "Models", "NotConfigured", "Reply", "Route", "ToolCall"]
