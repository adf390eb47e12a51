"""The architectures, by `model_type`, that a quick path serves. Any other takes transformers' own path.

A test compares each one named here with transformers, so adding a name adds its test.
"""

PADDABLE = frozenset(
    {
        "gpt2",
        "gpt_neox",
        "llama",
        "mistral",
        "qwen2",
        "qwen3",
        "gemma2",
        "gemma3_text",
        "phi",
        "opt",
        "t5",
        "bart",
    }
)
"""Their answers are the same with padding, a shared prompt and step-by-step decoding as without."""

MASKED = frozenset(
    {"albert", "bert", "deberta-v2", "distilbert", "electra", "modernbert", "roberta", "xlm-roberta"}
)

QUICK_HEAD = PADDABLE | MASKED
"""Their head can be computed by slices, and only at the positions that are read."""
