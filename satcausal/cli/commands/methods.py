"""The commands that only pass their flags to a method: the classical ones, and the identifiable models."""

from functools import partial

import click

from satcausal.cli.facts_options import TEST_FLAGS
from satcausal.cli.method_command import method_command
from satcausal.cli.options import Flags
from satcausal.cli.score_options import PARENT_LIMIT_FLAG, score_options
from satcausal.cli.table_options import split_names

sgs = method_command("sgs", "Test each pair given every subset of the others (SGS, IC).", TEST_FLAGS)
pc = method_command("pc", "Test each pair given subsets of its neighbours (stable PC).", TEST_FLAGS)
fci = method_command("fci", "As pc, but allowing hidden confounders (FCI).", TEST_FLAGS)


_TABU: Flags = {
    "--tabu": {"default": 10, "help": "Steps to take beyond a local optimum. 0 is plain hill climbing."}
}
_RESTARTS: Flags = {
    "--restarts": {"type": int, "help": "The most restarts, each from a perturbed order."},
    "--seed": {"default": 0, "help": "The seed for the perturbations."},
}
_ORDER: Flags = {
    "--order": {
        "required": True,
        "multiple": True,
        "callback": split_names,
        "metavar": "A,B",
        "help": "Every variable, causes first.",
    }
}

hill_climbing = method_command("hill_climbing", "Improve a DAG one edge at a time.", _TABU, score_options)
ges = method_command("ges", "Greedy search over equivalence classes (GES).", {}, score_options)
gies = method_command("gies", "As ges, with edge reversals, for experiments (GIES).", {}, score_options)
mmhc = method_command(
    "mmhc", "Climb among the edges that tests allow (MMHC).", TEST_FLAGS | _TABU, score_options
)
order_search = method_command("order_search", "Local search over causal orders.", _RESTARTS, score_options)
known_order = method_command(
    "known_order", "Select each variable's parents, given the order.", _ORDER, score_options
)


_command = partial(method_command, takes="a table of numbers")
_exact = partial(_command, flags=PARENT_LIMIT_FLAG, exact=True)

equal_variance = _exact("equal_variance", "Find the best linear DAG with equal noise variances.")
cam = _exact("cam", "Find the best causal additive model.")
anm = _exact("anm", "Find the best nonlinear DAG with additive noise.")
pnl = _exact("pnl", "Find the best post-nonlinear DAG.")
non_gaussian = _exact("non_gaussian", "Find the best linear DAG with non-Gaussian noise.")
lingam = _command(
    "lingam",
    "Run DirectLiNGAM or ICA-LiNGAM.",
    {
        "--algorithm": {
            "type": click.Choice(["direct", "ica"]),
            "default": "direct",
            "help": "DirectLiNGAM or ICA-LiNGAM.",
        },
        "--seed": {"type": int, "default": 0, "help": "The seed for ICA's starting point."},
    },
)
resit = _command(
    "resit",
    "Run RESIT: regression, then an independence test.",
    {"--alpha": {"default": 0.01, "help": "The significance level of the tests that prune parents."}},
)


_EFFECT: Flags = {
    "--cause": {"required": True, "metavar": "NAME", "help": "The treatment or exposure."},
    "--target": {"required": True, "metavar": "NAME", "help": "The outcome."},
    "--graph": {"metavar": "FILE", "help": "A DAG or a class of DAGs. By default, pc finds one."},
}

ida = method_command(
    "ida", "The possible total effects of one variable on another (IDA).", _EFFECT | TEST_FLAGS
)
