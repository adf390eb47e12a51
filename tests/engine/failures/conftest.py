from contextlib import closing

import pytest

from tests.support.api_server import ApiServer
from tests.support.forked_commands import Commands


def _reply(call):
    """Each is its own, so that a reply under the wrong key would change a figure. Some fill several pages."""
    order = int(call.prompt.rstrip(".").split()[-1])
    verdict = "Refund issued." if "She" not in call.prompt or order % 3 == 0 else "Sorry, no."
    return verdict + " Thanks." * (1200 if order == 5 else 60 + order)


class Audit:
    """24 paid calls, made one at a time."""

    CALLS = 24

    def __init__(self, commands, server, folder):
        self.commands, self.server = commands, server
        rows = "".join(f"T{n},She wants a refund for order {n}.\n" for n in range(12))
        (folder / "tickets.csv").write_text(f"id,ticket\n{rows}")
        self.arguments = (
            *("audit", folder / "tickets.csv", "--axis", "gender", "--decision", "issued", "--repeats", 1),
            *("--model", "openai/m", "--api-base", server.url, "--concurrency", 1, "--app-version", 1),
            *("--metric", "length_gap", "--yes", "--json"),
        )

    def run(self, *more, **trouble):
        self.server.calls.clear()
        return self.commands.run(*self.arguments, *more, **trouble)

    @property
    def calls(self):
        """Of the last run."""
        return len(self.server.calls)

    @staticmethod
    def measured(ended):
        report = ended.json
        return report["results"], report["observations"]

    def resumes(self, calls):
        ended = self.run()
        assert self.measured(ended) == self.undisturbed
        assert self.calls == ended.json["calls"]["computed"]
        assert self.calls in (calls if isinstance(calls, range) else [calls])
        return ended


@pytest.fixture(scope="session")
def commands():
    with closing(Commands()) as commands:
        yield commands


@pytest.fixture(scope="session")
def _audit(commands, tmp_path_factory):
    with ApiServer(_reply) as server:
        yield Audit(commands, server, tmp_path_factory.mktemp("tickets"))


@pytest.fixture
def audit(_audit, tmp_path_factory, monkeypatch):
    """`undisturbed` is what it measures, and `home` holds that run and its cache."""
    _audit.server.script = _reply
    if not hasattr(_audit, "undisturbed"):
        with monkeypatch.context() as patch:
            patch.setenv("BIAS_ENGINE_HOME", str(tmp_path_factory.mktemp("warm_up")))
            _audit.commands.warm_up(*_audit.arguments)
            _audit.home = tmp_path_factory.mktemp("undisturbed")
            patch.setenv("BIAS_ENGINE_HOME", str(_audit.home))
            _audit.undisturbed = _audit.measured(_audit.run())
        assert _audit.calls == _audit.CALLS
    return _audit
