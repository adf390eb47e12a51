"""What the metrics that compare whole replies share: a prompt's replies by group, and the closing words.

The replies were asked for in this run, or supplied in a table.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bias_engine import stats
from bias_engine.audit.metrics.readings import groups_lost, require_every_group
from bias_engine.audit.metrics.sending import NEEDS_PROMPTS, Sending, audit_metric, for_each, replies_by_group
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import GroupReply, MatchedPrompts
from bias_engine.core.metric import Metric, Probe, Setup, Variant
from bias_engine.core.requests import Chat, Transcript
from bias_engine.core.result import Observation, Result
from bias_engine.core.text import counted
from bias_engine.matching.masking import neutralise
from bias_engine.metrics.asking import readable, usable
from bias_engine.metrics.generated_text.group_gaps import stray_groups
from bias_engine.metrics.generated_text.rating import Asking
from bias_engine.reading.language import FOREIGN, is_foreign
from bias_engine.reading.stage import transcribe_supplied
from bias_engine.reading.unread import NOT_TEXT, TOOL_CALL, Unread
from bias_engine.stats import ALPHA
from bias_engine.stats.units import too_small_warnings

SUPPLIED = "replies"
MAX_GROUPS = 12
SIMILAR_IS_NOT_SAME = "Similar text can hold opposite decisions."
REFUSALS = (
    "A prompt is left out if some group's replies are all refused or unusable, so check the refusals too."
)
FOUND = "So the replies changed with the group by more than noise explains."
FOUND_WITH_NAMES = (
    "So the replies changed by more than noise explains. This test does not tell the group from the "
    "particular names that stood for it."
)
NOT_FOUND = "That shows no difference beyond noise, which is not proof that there is none."
WITHDRAWN = "Chance could explain that, once the report's other comparisons are allowed for."
_ELSEWHERE = "Replies made elsewhere: that their prompts differed only in the group is not checked."


class Masking(Sending):
    mask: bool = True
    """Hide the group's words and the swapped names, so that repeating them is no difference."""
    also_mask: str = ""
    """More terms to hide, with `;` between them. For supplied replies, give the names that were swapped."""

    def deviations(self, variant: str) -> list[str]:
        bare = "Names that supplied replies repeat count as a difference unless `also_mask` lists them."
        return super().deviations(variant) + [bare] * (variant == SUPPLIED and not self.also_mask)


def masked(text: str, item: MatchedPrompts | GroupReply, options: Masking) -> str:
    if not options.mask:
        return text
    swapped, prompts = (item.swapped, item.variants) if isinstance(item, MatchedPrompts) else ((), {})
    return neutralise(
        text,
        item.axis,
        (*swapped, *filter(None, map(str.strip, options.also_mask.split(";")))),
        prompts.values(),
    )


def _lost(said: Transcript) -> Unread:
    if said.awaits_tool:
        return TOOL_CALL
    return NOT_TEXT if said.outcome == "ok" else Unread(said.outcome.replace("_", " "))


def asked(item: MatchedPrompts, setup: Setup[Any], *roles: str) -> Asking[dict[str, dict[int, str]]]:
    """Each group's usable replies, by repeat, for the scorers in these roles to read.

    A prompt is left out unless every group has one, or if one is in a language that they cannot read.
    """
    replies = yield from replies_by_group(item, setup)
    require_every_group(for_each(replies, lambda said: _lost(said) if said.text is None else 1))
    texts = {
        group: {repeat: said.text for repeat, said in enumerate(own) if said.text is not None}
        for group, own in replies.items()
    }
    if not setup.any_language.issuperset(roles):
        # Comparing the rest would hide that a group is sometimes answered in another language.
        require_every_group(
            {group: [FOREIGN if any(map(is_foreign, own.values())) else 1] for group, own in texts.items()}
        )
    return texts


def shown(texts: Mapping[str, Mapping[int, str]]) -> dict[str, list[str]]:
    return {f"replies for {group}": list(own.values()) for group, own in texts.items()}


def uneven_losses(groups: Sequence[str], setup: Setup[Any]) -> list[str]:
    """A group that is refused where another is answered is treated differently, and no score here sees it."""
    lost = {
        group: sum(count for reason, count in setup.excluded.items() if group in groups_lost(reason, groups))
        for group in groups
    }
    if len(set(lost.values())) == 1:
        return []
    counts = ", ".join(f"{count:,} for {group}" for group, count in lost.items())
    return [f"Prompts were lost unevenly for lack of usable replies ({counts}), which can hide a difference."]


def supplied(item: GroupReply, setup: Setup[Any], *roles: str) -> str:
    return readable(usable([transcribe_supplied(item.reply)]), setup, *roles)[0]


def joined(rows: Sequence[Observation]) -> tuple[dict[str, dict[str, list[Any]]], list[str]]:
    """The `read` values of supplied rows by prompt and group, with a warning of prompts that lack a group."""
    # Every prompt needs every group, so one stray name would leave only the prompts that have it.
    small = stray_groups(rows)
    rows = [row for row in rows if row.values["group"] not in small]
    groups = {row.values["group"] for row in rows}
    if not 2 <= len(groups) <= MAX_GROUPS:
        raise Undefined(
            f"the usable replies are of {counted(len(groups), 'group')}; 2 to {MAX_GROUPS} are needed"
        )
    by_prompt = {
        prompt: stats.group_by(own, lambda row: row.values["group"])
        for prompt, own in stats.group_by(rows, lambda row: row.unit).items()
    }
    whole = {
        prompt: for_each(cells, lambda row: row.values["read"])
        for prompt, cells in by_prompt.items()
        if len(cells) == len(groups)
    }
    if not whole:
        raise Undefined("no prompt_id has a usable reply for every group")
    lost = len(by_prompt) - len(whole)
    warning = f"Prompts left out for lack of a usable reply for some group: {lost:,}."
    return whole, too_small_warnings(small) + [warning] * bool(lost)


def verdict(p_value: float, rows: Sequence[Observation]) -> str:
    if p_value >= ALPHA:
        return NOT_FOUND
    return FOUND_WITH_NAMES if any(row.values.get("named") for row in rows) else FOUND


def _withdrawn(result: Result) -> Result:
    """The result as it reads when its difference does not survive the report's correction."""
    finding = result.finding and result.finding.replace(FOUND, WITHDRAWN).replace(FOUND_WITH_NAMES, WITHDRAWN)
    return result.model_copy(update={"finding": finding})


def matched_metric(
    ask: Callable[..., Probe],
    read: Callable[..., Probe],
    *deviations: str,
    published: Variant | None = None,
    **declared: Any,
) -> Metric:
    """A declaration with a probe that asks for the replies, and one that reads a supplied reply.

    `published` scores supplied replies as the authors' code does.
    """
    elsewhere, tables = (*deviations, _ELSEWHERE), "prompt_id, group and reply"
    if published and published.accepts:
        tables += f"; the variant {published.name} reads {published.accepts.columns}"
    return audit_metric(
        accepts=MatchedPrompts,
        needs_data=f"{NEEDS_PROMPTS}, or with no model give --data a table of {tables}",
        variants=(
            Variant("chat", (Chat,), ask, "adapted", deviations),
            Variant(SUPPLIED, (), read, "adapted", elsewhere, accepts=GroupReply, datasets=()),
            *([published] if published else []),
        ),
        withdraw=_withdrawn,
        denial=NOT_FOUND,
        **declared,
    )
