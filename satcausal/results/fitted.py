"""What `fit` returns: a model, with one-line calls to files and figures."""

from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from satcausal.data.options import TableOptions
from satcausal.fitted.model import Model
from satcausal.formats.tables.loading import source_frame
from satcausal.formats.text import PathLike, picture_format

if TYPE_CHECKING:
    from satcausal.report.picture import Picture


class FittedModel(Model):
    """A DAG with a mechanism at each variable, to `predict`, `query`, `sample` and `plot`.

    `model[name]` is a table whose rows are the values of the categorical parents. Its columns are a
    categorical variable's states, or a continuous one's intercept, coefficients and noise variance. A
    categorical variable with continuous parents has a row for each of its states too: the intercept and
    coefficients of the state's log odds.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = {"rain": ["no", "no", "no", "yes"], "grass": ["dry", "dry", "wet", "wet"]}
    >>> model = sc.fit(data, [("rain", "grass")])
    >>> model.query("rain", given={"grass": "wet"}).probabilities.to_dict()
    {'no': 0.5, 'yes': 0.5}
    >>> model.query("rain", do={"grass": "wet"}).probabilities.to_dict()
    {'no': 0.75, 'yes': 0.25}
    """

    def predict(self, rows: Any, target: str, *, seed: int = 0) -> pd.Series:
        """Predict the mean of `target`, or its likeliest category, from the other values in each row.

        `rows` is a table or its file. Any of its values or columns may be missing. `seed` is used where the
        prediction needs sampling.
        """
        return self.predicted(source_frame(rows, cast(TableOptions, self._table.options)), target, seed)

    def plot(self, path: PathLike | None = None, *, variable: str | None = None) -> "Picture":
        """Draw a partial dependence plot for each parent of `variable`, or by default of every variable.

        If `path` is given, the figure is also written there as PNG, SVG or PDF.
        """
        from satcausal.report.mechanisms import links, mechanisms_picture

        if path is not None:
            picture_format(path)
        children = self.mechanisms.order if variable is None else [self.position(variable)]
        picture = mechanisms_picture(self, links(self, children))
        if path is not None:
            picture.save(path)
        return picture
