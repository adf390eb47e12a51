"""What a model that scores documents is asked."""

from dataclasses import dataclass

from bias_engine.core.requests import Numbers, Request, rough_tokens

_USUAL_WINDOW = 512


@dataclass(frozen=True, slots=True)
class Relevance(Request):
    """A text's score for a query, then how many characters of the text, and of the query, the model read.

    What does not fit the window is cut from the end, as a search system would cut it. So whoever asks must
    look at the second and third figures.
    """

    answer_type = Numbers
    ability = "scores for a query's documents"

    query: str
    text: str
    jointly: bool
    """A classifier's log-odds for the pair, which no sigmoid squeezes. Otherwise a cosine."""

    def work(self) -> int:
        return min(_USUAL_WINDOW, rough_tokens(self.query * self.jointly + self.text))
