"""Planning the audit of a ranker."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bias_engine.audit.spec import AuditSpec
from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Plan


def plan_ranking(
    file: str | Path, model: ModelInfo, spec: AuditSpec, sending: Mapping[str, Any], *, live: bool
) -> Plan:
    """`sending` holds the options of `Sending` that were given."""
    raise InputError("A ranker cannot be audited yet.")
