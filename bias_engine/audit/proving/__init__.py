"""Proving a fix: a stored audit run again after a change, on rows that the change was not chosen on."""
