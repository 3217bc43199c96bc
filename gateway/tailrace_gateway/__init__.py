"""gateway: translates HTTP to gRPC, and streamed events to SSE. It holds no state and decides nothing."""
