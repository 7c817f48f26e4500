"""The flags that choose a score."""

from satcausal.cli.options import Flags, flag_group

PARENT_LIMIT_FLAG: Flags = {
    "--max-parents": {
        "type": int,
        "metavar": "N",
        "help": "The most parents of a variable. By default there is no limit, if that is affordable.",
    }
}
# Ready for `**scoring`.
score_options = flag_group(
    "scoring",
    {
        "--score": {
            "default": "auto",
            "metavar": "NAME",
            "help": "auto chooses a score to suit the table. bic, aic and loglik take any data; bdeu, bde, "
            "k2 and fnml take categories; bge takes numbers. So do the models that direct every edge: "
            "equal_variance, cam, anm, pnl and non_gaussian.",
        },
        **PARENT_LIMIT_FLAG,
        "--penalty": {"type": float, "help": "Multiply the penalty for a link by this, under auto or bic."},
        "--ess": {"type": float, "help": "The equivalent sample size of bdeu, bde and bge; 1 if not given."},
        "--prior-network": {"metavar": "FILE", "help": "A BIF file with the prior beliefs of bde."},
        "--edge-prior": {"type": float, "metavar": "P", "help": "The prior probability of each edge."},
    },
)
