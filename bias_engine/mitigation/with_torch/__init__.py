"""The workings of methods that import torch, which listing and planning must not."""
