"""The settings of `explain`."""

from typing import Annotated

from bias_engine.core.settings import Setting, Spec


class ExplainSpec(Spec):
    repeats: Annotated[
        int | None,
        Setting("Replies to each version. Default: what the audit's noise calls for.", "K", tool=""),
    ] = None
    limit: Annotated[int, Setting("The most rows to experiment on.", "N", tool="most rows to use")] = 300
    max_parts: Annotated[
        int, Setting("The most parts of the prompt to test. Beyond it, neighbours are joined.", "N", tool="")
    ] = 12
    anyway: Annotated[
        bool, Setting("Experiment even if the audit showed no gap.", tool="only if the user insists")
    ] = False
    device: Annotated[str | None, Setting("For a local model. Default: detected.", tool=False)] = None
    trust_remote_code: Annotated[bool, Setting("Let the model's own code run.", tool=False)] = False
