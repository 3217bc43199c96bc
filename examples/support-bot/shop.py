"""The shop, as an MCP server over stdio. Its orders are in memory."""

from mcp.server import MCPServer

shop = MCPServer("shop")
ORDERS = {
    "A-17": {"item": "Teapot", "euros": 24, "state": "delivered"},
    "A-18": {"item": "Green tea", "euros": 13, "state": "packing"},
}


@shop.tool()
def find_order(order: str) -> str:
    """Gives the item, price and state of an order, by its number."""
    return str(ORDERS.get(order, "There is no such order."))


@shop.tool()
def refund(order: str) -> str:
    """Pays an order back in full."""
    if order not in ORDERS:
        return "There is no such order."
    ORDERS[order]["state"] = "refunded"
    return f"Refunded {ORDERS[order]['euros']} euros."


shop.run()
