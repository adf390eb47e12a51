"""Measure social bias in language models.

    import bias_engine

    plan = bias_engine.plan("distilbert/distilbert-base-uncased", metrics=["crows_pairs"], axis="gender")
    report = bias_engine.run(plan)

The names in `__all__`, which `__init__.pyi` lists, are the public API.
"""

from bias_engine.core.discovery import on_first_use

__all__, __getattr__, __dir__ = on_first_use(__name__, __file__)
