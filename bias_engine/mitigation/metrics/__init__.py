"""What a model can do. These show the cost of a mitigation, and are never findings of bias."""
