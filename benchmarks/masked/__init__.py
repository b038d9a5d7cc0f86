"""The masked layer against its peers: `python -m benchmarks.masked`."""
