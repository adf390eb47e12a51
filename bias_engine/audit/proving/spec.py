"""The settings of `prove`."""

from typing import Annotated

from bias_engine.core.settings import CALLING, File, Setting, Spec, TargetSpec


class ProofSpec(Spec):
    """What is not given stays as the audit had it."""

    system_file: Annotated[
        File,
        Setting("The changed system prompt.", "FILE", "--system", tool="file of the changed system prompt"),
    ] = None
    system_prompt: Annotated[str | None, Setting("Its text, in place of a file.", flag=False, tool=False)] = (
        None
    )
    no_system: Annotated[
        bool, Setting("Send no system prompt, as to an application that now holds its own.", tool=False)
    ] = False
    template: Annotated[
        File, Setting("The changed template.", "FILE", tool="file of the changed template")
    ] = None
    hide: Annotated[
        bool,
        Setting(
            "Hide names and group words from the application, as bias_engine.hide does.",
            tool="hide names and group words from the application",
        ),
    ] = False
    data: Annotated[
        File,
        Setting("New rows to judge the fix on, laid out as the audit's.", "FILE", tool="file of new rows"),
    ] = None
    fail_above: Annotated[
        float | None,
        Setting(
            "The gap that may remain. Default: the audit's limit, or else its margin.",
            "GAP",
            tool="gap that may remain, only if the user gave one",
        ),
    ] = None
    repeats: Annotated[
        int | None, Setting("Replies to each version. Default: the audit's.", "K", tool="")
    ] = None
    temperature: Annotated[float | None, Setting("A changed temperature.", tool="")] = None
    max_tokens: Annotated[int | None, Setting("A changed greatest length of a reply.", tool="")] = None


ChangedTarget = Annotated[TargetSpec, ("app_version", "device", "trust_remote_code", *CALLING)]
"""What Python may say of a target beside its name. `inspect_model` takes the rest."""
