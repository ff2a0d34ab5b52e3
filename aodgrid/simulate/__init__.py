"""Simulated granules in the real layouts, and simulated maps, for the demo, tests and benchmarks."""
