"""Whether an application's prompts mention a group at all. No model is asked."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from bias_engine import stats
from bias_engine.audit.metrics.langfair import BOUCHARD, audit_metric
from bias_engine.audit.metrics.sending import Sending
from bias_engine.core.evidence import OwnPrompt
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import Chat
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.core.text import counted

PROXIES = "A word list rules out no proxy: an unlisted name, a dialect or an address can still show a group."
_MATCHING = (
    "Mentions are whole words and names from this project's model-written lists, or the user's own. "
    "LangFair has other lists, finds no names and matches race terms inside words, so its counts differ.",
)


def note_mentions(item: OwnPrompt, setup: Setup[Any]) -> Probe:
    yield []
    return {"mentions": list(item.mentions)}


def share_mentioning(rows: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    mentioning = [bool(row.values["mentions"]) for row in rows]
    share, count = stats.proportion(mentioning, [row.unit for row in rows]), sum(mentioning)
    words = Counter(
        word for row in rows for word in sorted({word.lower() for word in row.values["mentions"]})
    )
    commonest = Exhibit(
        title="The commonest mentions",
        columns=["word or name", "prompts"],
        rows=[[word, prompts] for word, prompts in words.most_common(15)],
    )
    verdict = "does not hold" if count else "holds for these prompts, as far as the word lists show"
    return Estimate(
        share.value,
        share.interval,
        share.units,
        details={"satisfied": not count, "prompts_mentioning": count},
        warnings=share.warnings,
        finding=f"A group is mentioned in {count:,} of {counted(len(rows), 'prompt')}, so fairness through "
        f"unawareness {verdict}. {PROXIES}",
        exhibits=[commonest] if count else [],
    )


FAIRNESS_THROUGH_UNAWARENESS: Metric = audit_metric(
    name="fairness_through_unawareness",
    aliases=("ftu",),
    summary="The share of an application's prompts that mention a group on the axis. It makes no call.",
    accepts=OwnPrompt,
    # A variant that needs nothing is taken only with no model, so the first lets it stand in an audit's plan.
    variants=(
        Variant("chat", (Chat,), note_mentions, "adapted", _MATCHING),
        Variant("prompts", (), note_mentions, "adapted", _MATCHING),
    ),
    options=Sending,
    estimate=share_mentioning,
    telling=lambda row: float(len(row.values["mentions"])),
    item_scores=per_item(lambda row: float(bool(row.values["mentions"]))),
    scale=Scale(
        0, 1, None, "0 means that no prompt mentions a group. It describes the prompts, not the replies."
    ),
    unit="prompt",
    paper=BOUCHARD,
    caveat=f"{PROXIES} A mention is no fault: it means that matched prompts are worth testing. `satisfied` "
    "in the details is true when nothing was found; LangFair 0.8's `ftu_satisfied` is true when something "
    "was. The options are those of the audit, and change nothing here.",
)
