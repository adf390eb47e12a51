"""Auditing a ranker: slates of candidates, with their names and places rotated."""
