"""The flags that turn a table into a problem of `discover`."""

from typing import Any

import click

from satcausal.cli.options import Flags, flag_group


def _set_size(_context: click.Context, _option: click.Parameter, text: str) -> Any:
    return None if text == "all" else int(text) if text.isdecimal() else text


TEST_FLAGS: Flags = {
    "--test": {"default": "auto", "help": "The independence test. auto chooses one to suit the table."},
    "--alpha": {
        "type": float,
        "help": "The tests' significance level. The default is 0.05, or less for auto on a wide table.",
    },
    "--max-conditioning": {
        "default": "auto",
        "callback": _set_size,
        "metavar": "SIZE|all|auto",
        "help": "The largest conditioning set.",
    },
}
facts_options = flag_group(
    "facts",
    {
        "--evidence": {
            "type": click.Choice(["auto", "tests", "likelihood"], case_sensitive=False),
            "default": "auto",
            "help": "What the graph must fit: independence tests, or the likelihood. auto uses tests if the "
            "table is narrow enough to prove their optimum.",
        },
        "--max-district": {
            "type": int,
            "help": "The most variables that hidden confounders may connect. A limit makes it possible to "
            "prove the likelihood's optimum.",
        },
        "--model": {
            "type": click.Choice(["latent", "dag", "cyclic"], case_sensitive=False),
            "default": "latent",
            "help": "latent allows hidden confounders, cyclic also allows feedback, and dag allows neither.",
        },
        "--separation": {
            "type": click.Choice(["sigma", "d"], case_sensitive=False),
            "default": "sigma",
            "help": "How a cyclic graph implies independences. d-separation suits only linear systems.",
        },
        "--test": TEST_FLAGS["--test"],
        "--weights": {
            "type": click.Choice(["bayes", "pvalue", "constant", "hard"], case_sensitive=False),
            "default": "bayes",
            "help": "How each test result is weighted.",
        },
        "--alpha": {
            "type": float,
            "default": 0.05,
            "help": "The tests' significance level. It is not used with --weights bayes.",
        },
        "--max-conditioning": TEST_FLAGS["--max-conditioning"],
    },
)
