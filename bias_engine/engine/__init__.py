"""Plans, runs, stores, verifies and compares. It knows no job by name."""
