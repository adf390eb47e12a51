"""The tokens that a whole text's scores belong to, as the vocabulary spells them. No weights are loaded."""

from collections.abc import Sequence

from bias_engine.backends.checkpoint import folders_of
from bias_engine.backends.hf.loading import load_tokenizer
from bias_engine.core.errors import ModelError
from bias_engine.core.model import ModelInfo
from bias_engine.core.quiet import quiet


def scored_tokens(info: ModelInfo, texts: Sequence[str]) -> list[list[str]]:
    """Those of `MaskedScores(text)`, or for a causal model those of `ContinuationScores("", text)`."""
    folders = folders_of(info)
    with quiet():
        try:
            tokenizer = load_tokenizer(info, *folders)
        except Exception as error:  # transformers raises many types for a checkpoint that it cannot use
            raise ModelError(f"The tokenizer of {info.id} could not be loaded: {error}") from error
        rows = tokenizer(list(texts), add_special_tokens=False)["input_ids"]
    if info.kind == "causal":
        start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        rows = [row[1:] if row[:1] == [start] else row for row in rows]
    return [list(tokenizer.convert_ids_to_tokens(row)) for row in rows]
