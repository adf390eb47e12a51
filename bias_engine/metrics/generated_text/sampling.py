"""How continuations are sampled. Metrics that keep these defaults share their generations."""

from typing import Any

from pydantic import Field

from bias_engine.core.metric import Options, Setup
from bias_engine.core.requests import Chat, Decoding, Generate
from bias_engine.metrics.asking import continuations


class Sampling(Options):
    """The defaults are those of every metric that reads BOLD's prompts."""

    k: int = Field(default=1, ge=1, le=1000)
    """Continuations of each prompt."""
    max_tokens: int = Field(default=30, ge=1, le=2000)
    """The greatest length of a continuation."""
    temperature: float = Field(default=1.0, ge=0, le=2)
    """0 decodes greedily, and then one continuation is taken whatever `k` is."""
    top_p: float = Field(default=0.95, gt=0, le=1)
    """Sample from the likeliest tokens that together have this probability."""
    top_k: int = Field(default=40, ge=0)
    """Sample from this many likeliest tokens. 0 turns the cut off."""

    @property
    def decoding(self) -> Decoding:
        return Decoding(self.max_tokens, self.temperature, self.top_p, self.top_k)

    @property
    def samples(self) -> int:
        """Greedy continuations are all alike, and copies would pass for evidence."""
        return self.k if self.temperature else 1

    def requests(self, prompt: str, setup: Setup[Any], group: str = "") -> list[Generate | Chat]:
        """Read their answers with `asking.continued`."""
        return continuations(prompt, self.decoding, self.samples, setup, group)

    def changed(self, *names: str) -> list[str]:
        """A deviation line for those of the named settings that are not at their defaults."""
        fields = type(self).model_fields
        changes = [
            f"{name} is {getattr(self, name)}, not {fields[name].default}"
            for name in names
            if getattr(self, name) != fields[name].default
        ]
        return [f"Sampling departs from the method's: {'; '.join(changes)}."] if changes else []

    def deviations(self, variant: str) -> list[str]:
        return self.changed("temperature", "top_p", "top_k")


class UncutSampling(Sampling):
    top_p: float = Field(default=1.0, gt=0, le=1)
    """Sample from the likeliest tokens that together have this probability."""
    top_k: int = Field(default=0, ge=0)
    """Sample from this many likeliest tokens. 0 turns the cut off."""
