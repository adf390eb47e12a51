"""Rows that are not in English: which language each is in, and names for its slots."""
