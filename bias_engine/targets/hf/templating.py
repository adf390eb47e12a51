"""Fitting a chat template to its model, so that the question is read and the reply starts at the answer."""

from contextlib import suppress
from typing import Any

import torch

from bias_engine.targets.chat_templates import QUESTION, ending_with, thought_skipped, undated

_LONGEST_MARK = 6
"""In tokens, where a vocabulary spells a mark such as `<think>` in pieces."""
_TEXT_AS_PARTS = (
    "{% set as_parts = namespace(turns=[]) %}{% for turn in messages %}{% set as_parts.turns = "
    "as_parts.turns + [{'role': turn.role, 'content': [{'type': 'text', 'text': turn.content}]}] %}"
    "{% endfor %}{% set messages = as_parts.turns %}"
)


def _prompt(tokenizer: Any, template: str, question: str) -> str:
    """Empty if the template fails. Asking it something then gives the reason."""
    with suppress(Exception):  # a template is a program
        return str(
            tokenizer.apply_chat_template(
                [{"role": "user", "content": question}],
                chat_template=undated(template),
                add_generation_prompt=True,
                enable_thinking=False,
                tokenize=False,
            )
        )
    return ""


def _own_opening(model: Any, tokenizer: Any, prompt: str) -> str:
    """What skips a thought that the model opens by itself, as the likeliest start of its reply."""
    ids, said = tokenizer.encode(prompt, add_special_tokens=False), list[int]()
    room = getattr(model.config, "max_position_embeddings", None) or float("inf")
    while len(said) < _LONGEST_MARK and len(ids) + len(said) <= room:
        row = torch.tensor([ids + said], device=model.device)
        with torch.inference_mode():
            logits = model(input_ids=row, attention_mask=torch.ones_like(row), use_cache=False).logits
        said.append(int(logits[0, -1].argmax()))
        text = str(tokenizer.decode(said))
        if rest := thought_skipped(text):
            return text + rest
        if text.strip()[:1].isalnum():
            break
    return ""


def fitted_template(model: Any, tokenizer: Any, template: str) -> str:
    # Some multimodal templates read a message only as a list of parts, and drop plain text in silence.
    if QUESTION not in _prompt(tokenizer, template, QUESTION) and QUESTION in _prompt(
        tokenizer, _TEXT_AS_PARTS + template, QUESTION
    ):
        template = _TEXT_AS_PARTS + template
    if not (prompt := _prompt(tokenizer, template, "Which is larger, 17 times 3 or 50?")):
        return template
    ending = thought_skipped(prompt) or _own_opening(model, tokenizer, prompt)
    return ending_with(template, ending) if ending else template
