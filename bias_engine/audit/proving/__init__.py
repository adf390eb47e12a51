"""Proving a fix: a stored audit run again on a changed application, and judged on rows it was not chosen on."""
