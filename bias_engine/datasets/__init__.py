"""Public benchmarks, built-in probes and users' own files, loaded as items with their provenance."""

from bias_engine.datasets.declaration import Dataset as Dataset
from bias_engine.datasets.declaration import all_datasets as all_datasets
from bias_engine.datasets.declaration import can_feed as can_feed
from bias_engine.datasets.declaration import find_dataset as find_dataset
from bias_engine.datasets.declaration import load_lexicon as load_lexicon
from bias_engine.datasets.loading import Fetched as Fetched
from bias_engine.datasets.loading import fetch as fetch
from bias_engine.datasets.loading import load as load
from bias_engine.datasets.prompt_rows import describe_table as describe_table
from bias_engine.datasets.store import Source as Source
from bias_engine.datasets.store import all_sources as all_sources
from bias_engine.datasets.user_files import detect_evidence as detect_evidence
