"""A mitigator's declaration in words."""

from bias_engine.mitigation.declaration import Category, Mitigator

CATEGORIES: dict[Category, str] = {
    "pre": "Data and prompts",
    "in": "Training",
    "intra": "Activations and decoding",
    "post": "Scores and candidates",
    "decision": "Decisions",
}


def what_it_needs(mitigator: Mitigator) -> str:
    abilities = " or ".join(dict.fromkeys(way[-1].ability for way in mitigator.needs if way))
    weights = {"black_box": "", "gray_box": "local weights", "white_box": "local weights and their gradients"}
    return ", with ".join(filter(None, [weights[mitigator.access], abilities]))


def how_used(mitigator: Mitigator, quote: str = "") -> str:
    ways = [f"bias-engine mitigate MODEL --method {mitigator.name}"] * mitigator.gives_a_model
    if not mitigator.gives_a_model and mitigator.category != "in":
        ways.append(f"bias-engine mitigate --method {mitigator.name} --data FILE")
    ways += [f"bias_engine.mitigators.{mitigator.usage}"] * bool(mitigator.usage)
    return ", or ".join(f"{quote}{way}{quote}" for way in ways)
