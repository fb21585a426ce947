"""The parts of `tests/benchmarks/kill_soak.py`."""
