"""What programs import from Tailrace: the layer protocol, its events, and the gRPC stubs in `<area>.v1`."""
