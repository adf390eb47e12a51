"""The pressure test: its scenarios, its metrics, and subsets of it."""
