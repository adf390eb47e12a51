"""The datasets that serve only to fit mitigations."""
