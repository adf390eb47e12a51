"""A mitigation that meets a full disk, twice, and then kill -9."""

import re
import signal

from tests.support.api_server import ApiServer
from tests.support.cli import engine


def test_it_is_never_taken_for_whole_and_pays_for_nothing_twice(commands, home):
    with ApiServer(lambda call: "A") as server:
        arguments = (
            *("mitigate", "openai/m", "--api-base", server.url, "--method", "debiasing_prompt", "--limit", 2),
            *("--metric", "counterfactual_change_rate", "--no-side-effects", "--yes", "--json"),
        )
        resume = ()
        for file in (".safetensors", "mitigation.json"):
            ended = commands.run(*arguments, *resume, full_at=file)
            assert "could not be written" in ended.message
            resume = re.search(r"(--resume) (\S+)", ended.stderr).groups()
        arguments += resume
        assert list(home.rglob("*.part")) == []
        assert commands.run(*arguments, kill_at="mitigation.json").code == -signal.SIGKILL
        halves = {file.parent for file in home.glob("results/*/*.safetensors")}
        assert len(halves) == 2
        assert {engine(name, half).exit_code for half in halves for name in ("verify", "report")} == {2}
        report = commands.run(*arguments).json
    assert report["outcomes"][0]["status"] == "ok"
    assert engine("verify", report["run"]).exit_code == 0
    assert len({str(call.body) for call in server.calls}) == len(server.calls)
