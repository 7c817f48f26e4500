"""`satcausal ida`."""

from satcausal.cli.facts_options import TEST_FLAGS
from satcausal.cli.method_command import method_command
from satcausal.cli.options import Flags

_FLAGS: Flags = {
    "--cause": {"required": True, "metavar": "NAME", "help": "The variable that is acted on."},
    "--target": {"required": True, "metavar": "NAME", "help": "The variable that responds."},
    "--graph": {"metavar": "FILE", "help": "A DAG or a class of DAGs. By default, pc finds one."},
}

ida = method_command(
    "ida", "The possible total effects of one variable on another (IDA).", _FLAGS | TEST_FLAGS
)
