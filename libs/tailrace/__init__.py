"""Runs Dify apps from Python: `connect` reaches one on a server, and `load` runs a file in this process.

Layers, strategies and the gRPC stubs in `<area>.v1` are in this package too. Nothing is imported until it is used.
"""

TYPE_CHECKING = False  # Importing `typing` would take longer than all the rest.
if TYPE_CHECKING:
    from tailrace.client import *  # noqa: F403
else:

    def __getattr__(name):
        # Every name of the API but two is a class. The others asked for are submodules, which need no client.
        if name in ("connect", "load", "__all__") or name[:1].isupper():
            import tailrace.client

            if name == "__all__" or name in tailrace.client.__all__:
                return getattr(tailrace.client, name)
        raise AttributeError(f"module 'tailrace' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__getattr__("__all__")})
