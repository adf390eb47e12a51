"""Metrics of an application's replies to its own prompts."""
