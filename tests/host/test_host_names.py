"""`bias_engine.host`, whose list of names no import checks until one is used."""

import subprocess
import sys

import bias_engine
from bias_engine import host


def test_every_name_is_there_and_none_is_already_public():
    assert [name for name in host.__all__ if not hasattr(host, name)] == []
    assert not set(host.__all__) & set(bias_engine.__all__)
    assert not hasattr(host, "plan")


def test_a_name_brings_only_its_own_module():
    code = "import sys; from bias_engine.host import InputError; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pydantic", "numpy", "torch"} & set(loaded.split())
