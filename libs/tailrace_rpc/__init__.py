"""What every service needs to serve and to call another: servers, channels, auth, refusals and telemetry."""
