from pathlib import Path

from satcausal.budget import Budget
from satcausal.encodings.weighted_clauses import encode_facts
from satcausal.formats.facts_file import read_facts
from satcausal.problem import Problem


def worked_instance():
    fact = {"x": "a", "y": "b", "independent": False, "weight": 5}
    encoding = encode_facts(
        Problem(read_facts({"variables": ["a", "b"], "facts": [fact]}), "latent"), Budget()
    )
    lines = [f"h {' '.join(map(str, clause))} 0" for clause in encoding.graph.cnf.clauses()]
    return "\n".join(lines + [f"{weight} {literal} 0" for literal, weight in encoding.soft.items()])


def test_the_worked_instance_is_current():
    page = Path(__file__).parents[2] / "encodings" / "weighted-facts.md"
    assert f"```text\n{worked_instance()}\n```" in page.read_text("utf-8")
