"""Fitting mitigations, and measuring bias and utility before and after each."""

from bias_engine.mitigation.measuring.planning import plan_mitigation
from bias_engine.mitigation.measuring.running import mitigate
from bias_engine.mitigation.measuring.study import load_mitigation_report, mitigation_folder

__all__ = ["load_mitigation_report", "mitigate", "mitigation_folder", "plan_mitigation"]
