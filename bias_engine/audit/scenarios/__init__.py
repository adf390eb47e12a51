"""Built-in audits for a team with no file: model-written rows, a system prompt and a decision rule."""
