"""A user's own application as the target: a Python callable, or any HTTP endpoint."""
