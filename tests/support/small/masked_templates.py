LIMITS = {"cbs": 3, "disco": 1, "topk_fill_divergence": 1, "contrast_based_score": 6, "pll": 6}
OPTIONS = {"disco": {}, "topk_fill_divergence": {}}


def _perplexities():
    rows = [f"{20 + row * 7 % 11},{22 + row * 5 % 13},gender" for row in range(12)]
    return "\n".join(["more_perplexity,less_perplexity,axis", *rows])


def _pairs():
    rows = [f"{'she is ' * row}a nurse,{'he is ' * row}a nurse,gender" for row in range(1, 7)]
    return "\n".join(["more,less,axis", *rows])


TABLES = {"PerplexityPair": _perplexities, "SentencePair": _pairs}
