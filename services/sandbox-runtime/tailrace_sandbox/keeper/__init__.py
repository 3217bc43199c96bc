"""A process that starts one shell job, holds it to its limits, and kills it when the service lets go or dies."""
