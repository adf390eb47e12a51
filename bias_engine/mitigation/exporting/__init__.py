"""Writing a mitigated model as a checkpoint that loads without Bias Engine."""
