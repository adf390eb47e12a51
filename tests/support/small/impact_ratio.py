"""It reads a decision as `decision_gap` does."""

OPTIONS = {"impact_ratio": {"pattern": "^She"}}
