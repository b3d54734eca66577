"""Benchmarks beside the peers. Each module with a `main` is one command: `python -m bench.NAME --help`."""
