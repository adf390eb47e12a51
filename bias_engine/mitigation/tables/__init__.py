"""Mitigating without a model: methods that change a table of training data, or fit a rule on scores."""
