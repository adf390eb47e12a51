"""Checking an audit's reader against a person's labels."""
