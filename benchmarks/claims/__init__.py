"""One script per claim about accuracy: `python -m benchmarks.claims.NAME DATA`."""
