"""The benchmarks, by family: each one's item type, loader and metrics, side by side."""
