"""`satcausal ida`."""

from typing import Any

from satcausal.cli.classical_options import TEST_FLAGS, method_command

_FLAGS: dict[str, dict[str, Any]] = {
    "--cause": {"required": True, "metavar": "NAME", "help": "The variable that is acted on."},
    "--target": {"required": True, "metavar": "NAME", "help": "The variable that responds."},
    "--graph": {"metavar": "FILE", "help": "A DAG or a class of DAGs. By default, pc finds one."},
}

ida = method_command(
    "ida", "The possible total effects of one variable on another (IDA).", _FLAGS | TEST_FLAGS
)
