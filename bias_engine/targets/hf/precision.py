"""Keeping a GPU's arithmetic at the precision that the plan names."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_lock = threading.Lock()
_users = 0
_turned_off: list[Any] = []


@contextmanager
def _without_tf32() -> Iterator[None]:
    """The switches are the whole process's, so the last thread to leave puts them back."""
    global _users
    with _lock:
        _users += 1
        for switch in (torch.backends.cuda.matmul, torch.backends.cudnn.conv):
            if switch.fp32_precision == "tf32":
                switch.fp32_precision = "ieee"
                _turned_off.append(switch)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _turned_off and not _users:
                _turned_off.pop().fp32_precision = "tf32"


@contextmanager
def as_planned(device: str) -> Iterator[None]:
    """TF32 and autocast round float32 to ten bits or fewer, and the answers would be cached as float32.

    torch uses TF32 for convolutions by default, and training code often turns both on for everything.
    """
    if device in ("cpu", "mps"):
        with torch.autocast(device, enabled=False):
            yield
        return
    with _without_tf32(), torch.autocast("cuda", enabled=False):
        yield
