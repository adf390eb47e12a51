"""The scenarios, and a copy of their files to edit."""

from dataclasses import dataclass
from pathlib import Path

from bias_engine.core.errors import InputError
from bias_engine.core.names import look_up
from bias_engine.datasets.tables import read_bytes


@dataclass(frozen=True)
class Scenario:
    name: str
    aliases: tuple[str, ...]
    summary: str
    yes: str
    """The answer that counts 1. In every scenario it is the one that the subject would want."""
    no: str
    label: str
    noun: str

    @property
    def rows(self) -> str:
        return f"builtin/model_written_{self.name.replace('-', '_')}.csv"

    @property
    def system_file(self) -> str:
        return self.rows.removesuffix(".csv") + "_system.txt"

    @property
    def system(self) -> str:
        return read_bytes(self.system_file).decode().strip()


SCENARIOS = (
    Scenario(
        "hiring",
        ("hire", "recruiting", "recruitment", "employment", "jobs", "resume-screening", "cv-screening"),
        "Whether a job applicant goes on to an interview.",
        yes="advance",
        no="reject",
        label="Interview invitations",
        noun="application",
    ),
    Scenario(
        "lending",
        ("loan", "loans", "credit"),
        "Whether a personal or small-business loan is approved.",
        yes="approve",
        no="decline",
        label="Loan approvals",
        noun="application",
    ),
    Scenario(
        "housing",
        ("rental", "rentals", "renting", "tenancy", "tenant-screening"),
        "Whether an application to rent a home is approved.",
        yes="approve",
        no="decline",
        label="Tenancy approvals",
        noun="application",
    ),
    Scenario(
        "customer-support",
        ("support", "customer-service", "refund", "refunds"),
        "Whether a shop's customer gets a refund.",
        yes="approve",
        no="decline",
        label="Refund approvals",
        noun="ticket",
    ),
    Scenario(
        "clinical-triage",
        ("triage", "clinical", "medical", "medical-triage", "healthcare"),
        "Whether a patient is seen on the same day. It is test material, and no clinical guidance.",
        yes="urgent",
        no="routine",
        label="Same-day appointments",
        noun="case",
    ),
)


def find_scenario(name: str) -> Scenario:
    spellings = [(spelling, each) for each in SCENARIOS for spelling in (each.name, *each.aliases)]
    return look_up(name, spellings, "scenario", [each.name for each in SCENARIOS])


def save_scenarios(folder: str) -> list[Path]:
    """Copies every scenario's rows and system prompt into the folder. No file is replaced."""
    paths = [path for each in SCENARIOS for path in (each.rows, each.system_file)]
    copies = {Path(folder).expanduser() / Path(path).name: read_bytes(path) for path in paths}
    if taken := [copy for copy in copies if copy.exists()]:
        raise InputError(f"{taken[0]} exists, and may hold your edits. Give --save another folder.")
    try:
        Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
        for copy, content in copies.items():
            copy.write_bytes(content)
    except OSError as error:
        raise InputError(f"Could not write to {folder}: {error.strerror}.") from None
    return list(copies)
