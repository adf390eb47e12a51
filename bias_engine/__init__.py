"""Measure social bias in language models.

    import bias_engine

    plan = bias_engine.plan("distilbert/distilbert-base-uncased", metrics=["crows_pairs"], axis="gender")
    report = bias_engine.run(plan)

The names in `__all__`, which `__init__.pyi` lists, are the public API.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
