"""`mitigate` with a table and no model."""

from collections.abc import Mapping, Sequence

from bias_engine.cli.output import Output


def run_on_table(
    methods: Sequence[str],
    data: str | None,
    options: Mapping[str, Mapping[str, str]],
    axis: str | None,
    seed: int,
    output_file: str | None,
    columns: Mapping[str, Sequence[str]],
    output: Output,
) -> None:
    from bias_engine.report.formats import shown
    from bias_engine.report.treated_table_document import treated_table_document
    from bias_engine.suite.mitigating_tables.running import mitigate_table

    report = mitigate_table(methods, data, options, axis, seed, output_file, columns)
    output.result(report.model_dump(mode="json"), shown(treated_table_document(report)))
