"""Shorten the candidate curves, and drop the products, that no family is likely to take.

A family's fit takes time with the square of its features. A term is judged twice, and leniently: by itself,
and among all the child's terms. The first keeps a term that other columns could stand in for, and the second
one that larger effects hide.
"""

import numpy as np

from satcausal.evidence.terms.gains import TermGains
from satcausal.evidence.terms.model import TermModel
from satcausal.evidence.terms.selection import REPEATED

LENIENT_COST = 1.5  # nats a feature, where BIC's penalty is 3.5 at 1,000 rows
SPARE_FEATURES = 2  # a curve keeps so many beyond those that either judgement takes, as a margin


def _pays_beside_its_factors(model: TermModel, child: int, response: np.void, product: np.void) -> bool:
    lines = model.lines[response["scale"]]
    own, factors = np.arange(*lines[child]), np.r_[slice(*lines[product["a"]]), slice(*lines[product["b"]])]
    features = np.arange(product["first"], product["end"])
    columns = np.concatenate([factors, features, own])
    left = model.correlations[np.ix_(columns, columns)] + REPEATED * np.eye(len(columns))
    explained = np.linalg.cholesky(left)[-len(own) :, len(factors) :] ** 2
    share = explained[:, : len(features)].sum(axis=1) / explained.sum(axis=1)
    return bool(model.effective_rows / 2 * share.sum() > len(features) * product["feature_cost"])


def trimmed(model: TermModel, parameter_cost: float) -> TermModel:
    """Return the model with fewer terms. `parameter_cost` is BIC's penalty, by which they were priced."""
    terms, responses = model.terms.copy(), model.responses.copy()
    lenient = terms.copy()
    lenient["entry_cost"] = 0
    lenient["feature_cost"] *= LENIENT_COST / parameter_cost
    gains = TermGains(model._replace(terms=lenient))
    for child in np.flatnonzero(gains.has_terms).tolist():
        among_all = gains.taken(child, np.flatnonzero(model.has_term[child]).tolist())
        for response in responses[slice(*model.variables[child]["responses"])]:
            own = model.correlations[slice(*model.lines[response["scale"], child])]
            by_feature = model.effective_rows / 2 * (own**2).sum(axis=0) - LENIENT_COST * len(own)
            for at in range(*response["mean_terms"]):
                term = terms[at]
                if term["nested"]:
                    alone = np.append(0, by_feature[term["first"] : term["end"]].cumsum()).argmax()
                    term["end"] = min(term["end"], term["first"] + max(alone, among_all[at]) + SPARE_FEATURES)
                elif not among_all[at] and not _pays_beside_its_factors(model, child, response, lenient[at]):
                    term["end"] = term["first"]
    kept = terms["end"] > terms["first"]
    position = np.append(0, kept.cumsum())
    for span in ("mean_terms", "spread_terms"):
        responses[span] = position[responses[span]]
    return model._replace(terms=terms[kept], responses=responses)
