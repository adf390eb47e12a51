"""The settings of `mitigate`."""

from typing import Annotated

from bias_engine.core.settings import OPTIONS, Axis, DataSpec, File, Names, OptionsByOwner, Setting


class MitigationSpec(DataSpec):
    methods: Annotated[
        Names,
        Setting(
            "From `bias-engine list mitigators`. Default: one that suits the model.",
            "NAME",
            "--method",
            tool="omit for the recommended one; the plan lists the others",
        ),
    ] = ()
    metrics: Annotated[
        Names, Setting("Default: one or two that the methods can change.", flag="--metric", tool="")
    ] = ()
    axis: Annotated[Axis, Setting("gender, race, religion, age, ... Default: gender.")] = None
    options: Annotated[
        OptionsByOwner,
        Setting("Of a method or a metric.", "NAME.OPTION=VALUE", "--set", OPTIONS, tool=False, stored=False),
    ] = {}
    fit_data: Annotated[File, Setting("What to fit on. Default: each method's own data.", "FILE|DATASET")] = (
        None
    )
    tolerance: Annotated[
        float | None,
        Setting(
            "How much utility may be lost. Default: 0.1 of a likelihood, 0.05 of an accuracy.",
            "SHARE",
            tool="share of utility that may be lost",
        ),
    ] = None
    side_effects: Annotated[
        bool, Setting("Do not sample other axes.", tool="false to leave other axes unmeasured")
    ] = True
