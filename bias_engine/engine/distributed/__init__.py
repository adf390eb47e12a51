"""Answering a local model's requests on Ray workers.

Ray runs in a process of its own, the driver. It would otherwise take over this one's signal handlers and
standard output, hand its whole environment to the workers, and clash with a Ray that the caller is using.

    cluster (here) ⇄ driver (Ray's client) ⇄ replica (each worker)
"""
