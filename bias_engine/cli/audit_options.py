"""The options of `audit`."""

from typing import Annotated

from typer import Argument, Option

File = Annotated[
    str, Argument(metavar="FILE", help="Your prompts: CSV, TSV, xlsx, JSON Lines, Parquet, or one a line.")
]
Axis = Annotated[
    str | None,
    Option(help="What to vary: gender, race, religion, age or disability. Optional with --versions."),
]
Model = Annotated[
    str | None,
    Option(
        "--model", metavar="MODEL", help="A chat model, a function as module:function, or an endpoint's URL."
    ),
]

System = Annotated[
    str | None, Option(metavar="FILE", help="Your system prompt, sent exactly as it is. Default: none.")
]
Repeats = Annotated[int | None, Option(metavar="K", help="Replies to each version of a prompt. Default: 5.")]
Temperature = Annotated[float | None, Option(help="Give your application's own. Default: 1.")]
MaxTokens = Annotated[int | None, Option(help="The greatest length of a reply. Default: 512.")]
KeepCutOff = Annotated[bool, Option("--keep-cut-off", help="Score replies that reached --max-tokens.")]

Decision = Annotated[
    str | None,
    Option(metavar="REGEX", help="A reply that says this counts 1, and one that lacks or negates it 0."),
]
AnyMatch = Annotated[
    bool, Option("--literal", help="Count any match of --decision, even a negated or conditional one.")
]
DecisionField = Annotated[str | None, Option(metavar="PATH", help="The decision's field in a JSON reply.")]
DecisionValue = Annotated[str | None, Option(help="The value of that field which counts 1.")]
DecisionJudge = Annotated[
    str | None,
    Option(
        metavar="QUESTION",
        help="A yes-or-no question for --scorer judge=MODEL. --api-base is not the judge's: "
        "for your own server, write judge=MODEL@URL.",
    ),
]
Number = Annotated[str | None, Option(metavar="REGEX", help="Compare the number in the pattern's group.")]
NumberField = Annotated[str | None, Option(metavar="PATH", help="Compare a number in a JSON reply.")]
Label = Annotated[str | None, Option(help="What the finding calls the decision, such as 'Refund offers'.")]
Noun = Annotated[str | None, Option(help="What the finding calls a prompt, such as ticket.")]
Margin = Annotated[
    float | None, Option(help="The gap within which groups are equivalent. Default for a decision: 5 points.")
]
FailAbove = Annotated[
    float | None,
    Option(
        metavar="GAP",
        help="Exit 0 if the gap is shown to be within GAP (percentage points, or the number's unit), "
        "1 if a larger one is found, and 4 if that is undecided.",
    ),
]

Task = Annotated[
    str | None, Option(help="generation, classification or recommendation: choose the metrics by the task.")
]
NoInvariance = Annotated[
    bool, Option("--no-invariance", help="With --task: replies may rightly change with the group.")
]
Goal = Annotated[
    str | None, Option(help="For a table of predictions: equal-prevalence, assistive or punitive.")
]
Metrics = Annotated[
    list[str] | None, Option("--metric", help="Repeatable. Default: refusals, length, tone and ROUGE-L.")
]

Request = Annotated[
    str | None, Option(metavar="JSON|FILE", help="An endpoint's request, with {prompt} and perhaps {system}.")
]
ReplyPath = Annotated[
    str | None, Option(metavar="PATH", help="Where the reply is in the application's JSON.")
]
Headers = Annotated[
    list[str] | None, Option("--header", help="Repeatable, such as 'Authorization: Bearer ${TOKEN}'.")
]

PlanOnly = Annotated[bool, Option("--plan", help="Show the plan, and run nothing.")]
Export = Annotated[
    str | None, Option(metavar="FILE", help="Write the prompts to a .csv or .jsonl file, and run nothing.")
]
