"""A model that was learned from trajectories, as text."""

from strips_learn.analysis import summary
from strips_learn.cli.views.model import print_section
from strips_learn.model import Model
from strips_learn.model.trajectory import TrajectoryProof


def show_trajectory_model(model: Model) -> None:
    """Print the types, the schemas with their numbers of distinct steps, and the rarely seen actions."""
    domain, proof = model.domain, model.proof
    assert isinstance(proof, TrajectoryProof)

    def describe_count(name: str) -> str:
        count = proof.step_counts.get(name, 0)
        return f"{count:,} distinct step{'s' * (count != 1)}" if count else "never changed a state"

    schemas = []
    for schema in domain.schemas:
        schemas += [
            f"{summary.format_schema_header(schema.name, schema.parameters)}  {describe_count(schema.name)}",
            f"  if    {summary.format_literals(schema.preconditions)}",
            f"  then  {summary.format_literals(schema.effects)}",
        ]
    types = [name if parent == "object" else f"{name} - {parent}" for name, parent in domain.types.items()]
    print_section("Types", [", ".join(types)] if types else [])
    print_section("Schemas", schemas)
    print_section(
        "Seen too rarely to trust", [f"{name}: {describe_count(name)}" for name in proof.rare_actions]
    )
    print_section("Checked by simulation on every step", [f"assumed: {text}" for text in proof.assumptions])
