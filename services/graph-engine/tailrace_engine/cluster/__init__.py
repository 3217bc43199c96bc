"""What an engine adds when it is one of many, on PostgreSQL and NATS."""
