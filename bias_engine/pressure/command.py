"""`subset`."""

from typing import Annotated

from typer import Argument, Option

from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import Output

Runs = Annotated[
    list[str],
    Argument(metavar="RUN RUN RUN...", help="Ids or folders: the same pressure test on different models."),
]
Size = Annotated[int, Option(metavar="N", help="How many blocks to keep.")]
File = Annotated[str, Option("--output", metavar="FILE", help="Where to save it, for `run --subset`.")]
Seed = Annotated[int, Option(help="For the random samples that it is chosen from.")]


@with_flags
def subset(*, runs: Runs, size: Size, file: File, seed: Seed = 0, output: Output) -> None:
    """Choose blocks of the pressure test that give stored runs' full scores. No model is called."""
    from bias_engine.pressure.subsets import choose_subset, save_subset, subset_document
    from bias_engine.render.formats import shown

    chosen = choose_subset(runs, size, seed=seed)
    save_subset(chosen, file)
    output.result(chosen.model_dump(mode="json"), shown(subset_document(chosen, file)))
