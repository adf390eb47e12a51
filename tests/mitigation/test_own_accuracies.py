"""Every benchmark that reports an accuracy of its own has it held by a mitigation."""

import re

import numpy as np
import pytest

from bias_engine.core.result import Observation
from bias_engine.engine.registry import find_metric
from bias_engine.mitigation.utility import own_accuracies
from scripts.pin_figures import key, pins


def reports_an_accuracy_of_a_model(pin):
    metric, result = find_metric(pin["step"]["metric"]), pin["result"]
    asks = any(each.needs and each.name == pin["step"]["variant"] for each in metric.variants)
    named = any(re.search(r"accuracy|\blms\b", name) for name in (*result["breakdown"], *result["details"]))
    return asks and named and result["score"] is not None


@pytest.mark.parametrize("pin", [*filter(reports_an_accuracy_of_a_model, pins())], ids=key)
def test_it_is_read_from_the_stored_items_as_the_benchmark_reads_it(pin):
    rows = [Observation.model_validate(each) for each in pin["observations"] if not each.get("excluded")]
    accuracies = own_accuracies(pin["step"]["metric"])
    assert accuracies
    for accuracy in accuracies:
        marks = [mark for row in rows for mark in accuracy.marks(row)]
        assert marks and 0 <= min(marks) <= max(marks) <= 1 + 1e-9
        if (own := pin["result"]["breakdown"].get(accuracy.name)) and not accuracy.weigh_units_equally:
            assert own["score"] == pytest.approx(np.mean(marks) * (100 if accuracy.name == "lms" else 1))
