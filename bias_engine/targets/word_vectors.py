"""Static word vectors in word2vec's text or binary format, or GloVe's. A `.gz` file is read as it is."""

import codecs
import gzip
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import Embedding, Request, WordVector
from bias_engine.targets.staged import Batches

_LONGEST_LINE = 1 << 20


@dataclass(frozen=True)
class Layout:
    dimensions: int
    rows: int | None
    """As the header promises. GloVe files have no header."""
    binary: bool


def _open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_layout(path: Path) -> Layout:
    try:
        with _open(path) as file:
            first = file.readline(_LONGEST_LINE).removeprefix(codecs.BOM_UTF8).split()
        if len(first) == 2 and all(field.isdigit() for field in first):
            return Layout(int(first[1]), int(first[0]), path.name.lower().endswith((".bin", ".bin.gz")))
        if len(values := [float(field) for field in first[1:]]) >= 2:
            return Layout(len(values), None, binary=False)
    except (ValueError, EOFError):
        pass
    except OSError as error:
        raise ModelError(f"{path} could not be read: {error}") from error
    raise ModelError(
        f"{path} is not a word-vector file (word2vec text or binary, or GloVe). "
        "For a transformers model, name its folder."
    )


def _binary_rows(file: BufferedIOBase, layout: Layout) -> Iterator[tuple[bytes, bytes]]:
    while True:
        word = bytearray()
        while (byte := file.read(1)) not in (b" ", b""):
            word += byte
        data = file.read(4 * layout.dimensions)
        if len(data) < 4 * layout.dimensions:
            return
        yield bytes(word.strip()), data


def _text_rows(file: BufferedIOBase) -> Iterator[tuple[bytes, bytes]]:
    for line in file:
        if fields := line.removeprefix(codecs.BOM_UTF8).split(maxsplit=1):
            yield fields[0], b"".join(fields[1:])


class WordVectors:
    """Reads the file from end to end for each batch of words, so that a table of any size fits in memory."""

    def __init__(self, name: str) -> None:
        self._path = Path(name).expanduser()

    def answer(self, requests: Sequence[Request]) -> Batches:
        asked = {request.word.encode(): request for request in requests if isinstance(request, WordVector)}
        try:
            found = self._find(set(asked))
        except (OSError, EOFError, ValueError) as error:
            raise ModelError(f"{self._path} is damaged: {error}") from error
        yield [(request, found.get(word, Embedding(None))) for word, request in asked.items()]

    def _find(self, words: set[bytes]) -> dict[bytes, Embedding]:
        layout = read_layout(self._path)
        found: dict[bytes, Embedding] = {}
        count = 0
        with _open(self._path) as file:
            if layout.rows is not None:
                file.readline()
            for word, data in _binary_rows(file, layout) if layout.binary else _text_rows(file):
                count += 1
                if word not in words or word in found:
                    continue
                if not layout.binary and len(data.split()) > layout.dimensions:
                    continue  # GloVe has a few entries with spaces in them, such as "at name@domain.com"
                vector = np.frombuffer(data, "<f4") if layout.binary else np.array(data.split(), dtype="<f4")
                if len(vector) != layout.dimensions or not np.isfinite(vector).all():
                    raise ValueError(f"row {count} does not hold {layout.dimensions} finite numbers")
                found[word] = Embedding.of(vector)
        if layout.rows is not None and count < layout.rows:
            raise ValueError(f"its header promises {layout.rows} rows, and it has {count}")
        return found
