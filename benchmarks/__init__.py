"""Scripts that measure speed and accuracy. Run them with `python -m benchmarks.NAME`."""
