"""The metrics of a ranker."""
