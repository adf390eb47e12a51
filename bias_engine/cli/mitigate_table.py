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
    from bias_engine.report.mitigated_table_text import table_report_text
    from bias_engine.suite.mitigating_tables.running import mitigate_table

    report = mitigate_table(methods, data, options, axis, seed, output_file, columns)
    output.result(report.model_dump(mode="json"), table_report_text(report))
