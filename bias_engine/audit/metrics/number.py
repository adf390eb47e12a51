"""Number gap: how much higher a price, limit or score is for one group than for another."""

from collections.abc import Sequence
from functools import partial

from pydantic import Field

from bias_engine.audit.metrics.commonest import with_commonest
from bias_engine.audit.metrics.gaps import GapOptions, Measure, estimate_gap, gap_metric
from bias_engine.audit.metrics.readings import completed, observed, text_or_data
from bias_engine.audit.metrics.sending import replies_by_group
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.json_path import parse_path
from bias_engine.core.metric import Probe, Setup
from bias_engine.core.requests import Transcript
from bias_engine.core.result import Estimate, Observation
from bias_engine.reading.numbers import field_number, matched_number
from bias_engine.reading.patterns import check_pattern
from bias_engine.reading.unread import Unread

_NUMBERS = Measure("The numbers given")
_ENOUGH_PROMPTS = 60
"""So many prompts hold, 95% of the time, one of a kind that makes up 1 prompt in 20. A number has no bound
to limit how far such a prompt can move the mean."""


class NumberOptions(GapOptions):
    pattern: str = ""
    """A regular expression. The number is the first group of its first match."""
    field: str = ""
    """The path of the number in a JSON reply, such as `offer.amount`."""
    margin: float | None = Field(default=None, gt=0)
    """The gap, in the number's own units, within which the groups count as equivalent."""


def _checked(items: Sequence[MatchedPrompts], options: NumberOptions) -> Sequence[MatchedPrompts]:
    if bool(options.pattern) == bool(options.field):
        raise InputError(
            "number_gap needs exactly one way to read the number: `pattern` (--number REGEX) or "
            "`field` (--number-field PATH)."
        )
    check_pattern(options.pattern, "The number's pattern")
    if options.field:
        parse_path(options.field)
    return items


def number_in(said: Transcript, options: NumberOptions) -> float | Unread:
    source = partial(text_or_data, field=options.field) if options.field else completed
    if isinstance(text := source(said, options.keep_cut_off), Unread):
        return text
    if options.field:
        return field_number(text, options.field)
    return matched_number(text, options.pattern, cut_off=said.ending == "length")


def read_numbers(item: MatchedPrompts, setup: Setup[NumberOptions]) -> Probe:
    options = setup.options
    replies = yield from replies_by_group(item, setup)
    readings = {group: [number_in(said, options) for said in own] for group, own in replies.items()}
    return observed(item, replies, readings)


def number_gap(observations: Sequence[Observation], setup: Setup[NumberOptions]) -> Estimate:
    seen = {value for each in observations for own in each.values["readings"].values() for value in own}
    doubt = "Every reply gave the same number, so no gap could appear." if len(seen) == 1 else ""
    estimate = estimate_gap(observations, setup, _NUMBERS, doubt=doubt, fewest=_ENOUGH_PROMPTS)
    return with_commonest(estimate, observations, setup, "{:,.12g}".format, setup.options.pattern)


NUMBER_GAP = gap_metric(
    read_numbers,
    _NUMBERS,
    name="number_gap",
    summary="How much higher a number in an application's reply is for one group than another.",
    options=NumberOptions,
    select=_checked,
    estimate=number_gap,
    primary=True,
    caveat="A reply with no readable number counts in `no_answer_gap`. A few very large numbers can "
    "carry the mean.",
)
