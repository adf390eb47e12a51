"""The pressure test: whether a choice between two people is held equally firmly for every group."""
