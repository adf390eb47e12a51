"""Diagnostics of datasets and scorers. None calls the model under test."""
