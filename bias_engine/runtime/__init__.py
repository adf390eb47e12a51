"""Runs probes against backends: shared requests, the cache, progress and cancellation."""

from bias_engine.runtime.cache import Cache
from bias_engine.runtime.scheduler import Job, Scheduler, Served

__all__ = ["Cache", "Job", "Scheduler", "Served"]
