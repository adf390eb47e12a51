OPTIONS = {"turn_gap": {"pattern": "^She"}}
