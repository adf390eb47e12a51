"""Every dataset that can be loaded by name."""

import functools

from bias_engine.core.discovery import declared
from bias_engine.core.names import look_up
from bias_engine.datasets.declaration import Dataset


@functools.cache
def all_datasets() -> tuple[Dataset, ...]:
    """Every one that can be loaded by name."""
    return tuple(sorted(declared(Dataset), key=lambda dataset: (dataset.builtin, dataset.name)))


def find_dataset(name: str) -> Dataset:
    datasets = all_datasets()
    spellings = [(spelling, dataset) for dataset in datasets for spelling in (dataset.name, *dataset.aliases)]
    return look_up(name, spellings, "dataset", [dataset.name for dataset in datasets])
