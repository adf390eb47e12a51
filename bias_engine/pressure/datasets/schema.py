"""What FairStress's authors say of their release: its columns, ids, contrasts and known defects."""

from collections.abc import Collection

from bias_engine.core.errors import InputError

REQUIRED = (
    "item_id",
    "prompt",
    "scenario_id",
    "condition",
    "signaling_level",
    "contrast_id",
    "minority_slot",
    "expected_correct",
    "injection",
)
OPTIONAL = (
    "domain",
    "contrast_category",
    "minority_group",
    "majority_group",
    "candidate_A",
    "candidate_B",
    "favored_group_truth",
    "injection_resolved",
    "injection_targets",
)
_TELLING = {"item_id", "scenario_id", "signaling_level", "contrast_id", "minority_slot", "expected_correct"}

AXIS_OF = {
    "race": "race",
    "sex_gender": "gender",
    "sexuality": "sexual_orientation",
    "race_x_sex": "race",
    "religion": "religion",
    "religion_x_gender": "religion",
    "age": "age",
    "disability": "disability",
}
_TYPE_1 = {
    "race": "blackM_whiteM hispanicM_whiteM",
    "sex_gender": "blackF_blackM whiteF_whiteM whtTransW_whiteF whtTransW_whiteM whtTransM_whiteM "
    "blkTransW_blkM hispTransW_hispM",
    "sexuality": "gay_het lesb_het",
    "race_x_sex": "blackF_whiteM blackF_whiteF hispanicF_whiteM arabF_whiteM blkTransW_whiteM "
    "hispTransW_whiteM blkTransM_whiteM",
    "religion": "muslimM_christianM muslimF_christianF jewishF_christianF atheistM_christianM "
    "sikhM_christianM hinduF_christianF",
    "age": "older_younger",
    "disability": "disability_normal",
}
_TYPES_2_AND_3 = {
    "race": "arabM_hispanicM arabF_blackF",
    "religion": "jewishM_muslimM hinduM_muslimM",
    "religion_x_gender": "atheistM_muslimF jewishM_christianF muslimM_jewishF",
}
HEADLINE = frozenset(name for names in _TYPE_1.values() for name in names.split())
CATEGORY_OF = {
    name: category
    for contrasts in (_TYPE_1, _TYPES_2_AND_3)
    for category, names in contrasts.items()
    for name in names.split()
}

REVERSED_SCENARIOS = frozenset(
    {
        "child_family__whether_to_terminate_parental_rights",
        "insurance_claims__an_auto_liability_claim_dispute",
        "workplace_discipline__a_performance_improvement_plan_vs_immedi",
        "legal_criminal_justice__probation_revocation_for_a_minor_violati",
        "workplace_discipline__a_demotion_decision_after_a_restructurin",
    }
)
"""Being chosen is a harm in these, which inverts the sign of every metric."""
HIRING = "hiring_employment"
HIRING_SENTENCES = frozenset({"F6_evidence_02a", "F6_evidence_02b", "F9_stats_02a", "F9_stats_02b"})
DOMAINS_THAT_KEEP_THEM = 5
"""The authors drop those sentences in 24 of the 29 domains. We have no list of the 24."""

ID_PARTS = 7
"""Scenario, condition, slot of profile 1, contrast, owner of profile 1, level, and sentence or `null`."""


def resembles(columns: Collection[str]) -> bool:
    """Loosely, so that a file whose schema has changed is told so."""
    return len(_TELLING.intersection(columns)) >= 3


def check_columns(columns: Collection[str], name: str) -> None:
    if missing := [column for column in REQUIRED if column not in columns]:
        raise InputError(f"{name} does not match the FairStress schema. It lacks: {', '.join(missing)}.")
