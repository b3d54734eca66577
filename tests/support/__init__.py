"""Real servers, sample mail and the product itself, for tests and benchmarks to start."""
