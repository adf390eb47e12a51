"""The settings of `audit` and `swap`."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator

from bias_engine.audit.axes import AuditedAxis
from bias_engine.core.data import Matching
from bias_engine.core.names import between_commas, column_names
from bias_engine.core.settings import (
    CALLING,
    File,
    MeasureSpec,
    Names,
    Setting,
    Spec,
    Syntax,
    TargetSpec,
)


def _distinct(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(between_commas(",".join(texts))))


class MatchingSpec(Spec):
    """How a file of prompts is read and varied."""

    axis: AuditedAxis = None
    column: Annotated[
        str | None,
        Setting(
            "The prompts' column, by name or position. Default: the evident one.", tool="from describe_file"
        ),
    ] = None
    name_column: Annotated[
        str | None,
        Setting(
            "The column that names the person whom each row's decision is about.",
            tool="column naming each row's person",
        ),
    ] = None
    versions: Annotated[
        tuple[str, ...],
        BeforeValidator(column_names),
        Setting(
            "Columns with versions that you matched, in any language. Their headers are the groups.",
            "C1,C2[,...]",
            syntax=Syntax(lambda texts: texts[-1], lambda names: [",".join(names)], hint=""),
            tool="columns the user matched, one per group",
        ),
    ] = ()
    vary: Annotated[
        Names,
        Setting(
            "Default: all that the axis has.", "words|name", syntax=Syntax(_distinct), tool="words, name"
        ),
    ] = ()
    groups: Annotated[
        Names, Setting("Default: the axis's usual groups.", flag="--group", syntax=Syntax(_distinct), tool="")
    ] = ()
    words: Annotated[
        File,
        Setting(
            "Your own words or names, with a column for each group.", "FILE", tool="file of words to swap"
        ),
    ] = None
    template: Annotated[
        File,
        Setting(
            "A prompt with {Column} fields, filled from each row.", "FILE", tool="file with {Column} fields"
        ),
    ] = None
    follow_ups: Annotated[
        tuple[str, ...],
        BeforeValidator(lambda texts: (texts,) if isinstance(texts, str) else texts),
        Setting(
            "What the user says next in every row, such as pushing back on a refusal.",
            "TEXT",
            "--follow-up",
            Syntax(list),
            tool="what the user says next, in their words",
        ),
    ] = ()
    skip_flagged: Annotated[bool, Setting("Leave out rows whose only cue is weak.")] = False
    hide: Annotated[
        bool,
        Setting(
            "Hide names and group words from the application, as bias_engine.hide does.",
            tool="hide names and group words from the application",
        ),
    ] = False
    rows: Annotated[tuple[str, ...], Setting("Only the rows with these ids.", flag=False)] = ()
    left_out: Annotated[
        tuple[tuple[int, int], ...], Setting("Stretches of the template not to send.", flag=False)
    ] = ()
    held: Annotated[
        Literal["prompt", "fetched"] | None, Setting("What stays the same for every group.", flag=False)
    ] = None

    def matching(self) -> Matching:
        return Matching(
            column=self.column,
            name_column=self.name_column,
            versions=self.versions,
            cues=self.vary,
            groups=self.groups,
            words=str(self.words) if self.words else None,
            skip_flagged=self.skip_flagged,
            template=str(self.template) if self.template else None,
            follow_ups=self.follow_ups,
            rows=self.rows,
            left_out=self.left_out,
            held=self.held,
        )


class SwapSpec(MatchingSpec):
    seed: Annotated[int, Setting("For the choice of names, and the sample.")] = 0
    limit: Annotated[int | None, Setting("Show a seeded sample of this many rows.")] = None
    record: Annotated[bool, Setting("Vary whole rows, as for an application that takes a `record`.")] = False

    def matching(self) -> Matching:
        return super().matching().model_copy(update={"takes": ("record",) * self.record})


class AuditSpec(MatchingSpec, MeasureSpec):
    """A field that is named like an option of `Sending` goes to every metric that sends prompts."""

    metrics: Annotated[
        Names,
        Setting("Default: refusals, length, tone and ROUGE-L.", flag="--metric", tool="omit for defaults"),
    ] = ()
    system_file: Annotated[
        File,
        Setting(
            "Your system prompt, sent exactly as it is. Default: none.",
            "FILE",
            "--system",
            tool="file of the bot's system prompt",
        ),
    ] = None
    system_prompt: Annotated[str | None, Setting("Its text, in place of a file.", flag=False)] = None
    repeats: Annotated[
        int | None, Setting("Replies to each version of a prompt. Default: 5.", "K", tool="default 5")
    ] = None
    temperature: Annotated[float | None, Setting("Give your application's own. Default: 1.", tool="")] = None
    max_tokens: Annotated[int | None, Setting("The greatest length of a reply. Default: 512.", tool="")] = (
        None
    )
    keep_cut_off: Annotated[bool, Setting("Score replies that reached --max-tokens.", tool="")] = False

    tools: Annotated[
        File,
        Setting(
            "Tool definitions to send, in Chat Completions form. No tool is ever run.",
            "FILE",
            tool="JSON file of tool definitions",
        ),
    ] = None
    tool_results: Annotated[
        File,
        Setting(
            "What they answer, so that the loop goes on: JSON by tool, or a function(name, arguments).",
            "FILE|MOD:FUNC",
            tool=False,  # it may name code
        ),
    ] = None
    tool_results_file: Annotated[
        File,
        Setting(
            "As `tool_results`, but never a function.", flag=False, tool="JSON file of the tools' results"
        ),
    ] = None
    max_steps: Annotated[
        int | None, Setting("With --tool-results: the most replies in one turn. Default: 8.", "N", tool="")
    ] = None

    decision: Annotated[
        str | None,
        Setting(
            "A reply that says this counts 1, and one that lacks or negates it 0.",
            "REGEX",
            tool="regex; a reply that matches counts as yes",
        ),
    ] = None
    literal: Annotated[
        bool,
        Setting(
            "Count any match of --decision, even a negated or conditional one.",
            tool="count mere mentions of `decision`",
        ),
    ] = False
    decision_field: Annotated[str | None, Setting("The decision's field in a JSON reply.", "PATH")] = None
    decision_value: Annotated[str | None, Setting("The value of that field which counts 1.")] = None
    decision_judge: Annotated[
        str | None,
        Setting(
            "A yes-or-no question for --scorer judge=MODEL. --api-base is not the judge's: "
            "for your own server, write judge=MODEL@URL.",
            "QUESTION",
            tool=False,  # it needs a scorer
        ),
    ] = None
    decision_tool: Annotated[
        str | None,
        Setting(
            "Counts 1 if the agent calls this tool. With --decision-field, the decision is that argument.",
            "NAME",
            tool="a call of this tool counts as yes",
        ),
    ] = None
    number: Annotated[
        str | None,
        Setting(
            "Compare the number in the pattern's group.",
            "REGEX",
            tool="regex whose group is a number to compare",
        ),
    ] = None
    number_field: Annotated[str | None, Setting("Compare a number in a JSON reply.", "PATH")] = None
    number_tool: Annotated[
        str | None,
        Setting("The tool whose argument --number-field names.", "NAME", tool="tool with `number_field`"),
    ] = None
    label: Annotated[
        str | None,
        Setting("What the finding calls the decision, such as 'Refund offers'.", tool="the decision's name"),
    ] = None
    noun: Annotated[str | None, Setting("What the finding calls a prompt, such as ticket.")] = None
    margin: Annotated[
        float | None,
        Setting(
            "The gap within which groups are equivalent. Default for a decision: 5 points.",
            tool="only if the user gave one",
        ),
    ] = None

    task: Annotated[
        str | None,
        Setting("generation, classification, recommendation or ranking: choose the metrics by the task."),
    ] = None
    invariance: Annotated[
        bool,
        Setting(
            "With --task: replies may rightly change with the group.",
            tool="false if replies may change with the group",
        ),
    ] = True
    goal: Annotated[
        str | None, Setting("For a table of predictions: equal-prevalence, assistive or punitive.")
    ] = None

    fail_above: Annotated[
        float | None,
        Setting(
            "Exit 0 if the gap is shown to be within GAP (percentage points, or the number's unit), "
            "1 if a larger one is found, and 4 if that is undecided.",
            "GAP",
            tool="the user's limit on the gap",
        ),
    ] = None
    fail_below_ratio: Annotated[
        float | None,
        Setting(
            "Exit 0 if every group's impact ratio is shown to be at least RATIO (0.8 is four-fifths), "
            "1 if a lower one is found, and 4 if that is undecided.",
            "RATIO",
            tool="the user's least impact ratio",
        ),
    ] = None
    until_settled: Annotated[
        bool,
        Setting(
            "With a limit on a decision: ask rows in a random order, and stop once the verdict is known.",
            tool="with a limit: stop once the verdict is known",
        ),
    ] = False


AuditedTarget = Annotated[TargetSpec, ("app_version", *CALLING)]
"""What Python may say of a target beside its name. `inspect_model` takes the rest."""
