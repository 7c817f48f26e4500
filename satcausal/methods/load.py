"""A saved result, ready to be shown and questioned again."""

from satcausal.formats.json_files import json_content
from satcausal.formats.text import PathLike
from satcausal.progress import ProgressOption
from satcausal.progression.views.view import ProgressionView
from satcausal.reasoning.standing import Standing
from satcausal.results.exact import ExactResult
from satcausal.results.result import Result
from satcausal.storage.problems import FORMAT_VERSION
from satcausal.storage.reading import saved_fields, saved_summary
from satcausal.storage.saving import KIND


class _SavedProgression(ProgressionView, ExactResult):
    """A progression model without its cohort."""


def load(path: PathLike, *, progress: ProgressOption = None) -> Result:
    """Read what `result.save` wrote. The file is plain data: nothing in it is run.

    Parameters
    ----------
    path
        A saved result.
    progress
        As for `learn`, for further questions.

    Returns
    -------
    Result
        Of the class that was saved.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> sc.learn(data).save("result.json")
    >>> print(sc.load("result.json").status)
    optimal
    """
    with json_content(path, KIND, FORMAT_VERSION) as content:
        fields = saved_fields(content)
        kind: type[Result] = ExactResult if "reasoner" in fields else Result
        if fields["method"] == "sbcn":
            kind = _SavedProgression if "reasoner" in fields else ProgressionView
        result = kind(**fields, progress=progress)
        vars(result)["summary"] = saved_summary(content)
        if "supported_causes" in content:
            vars(result)["standing"] = Standing.from_dict(content, result.summary)
        if "reading" in content or result.types:  # facts and scores need not load what reads a table
            from satcausal.storage.readings import saved_reading

            vars(result)["reading"] = saved_reading(content)
        if "profile" in content:
            from satcausal.records.profile import Profile

            vars(result)["profile"] = Profile.from_dict(content["profile"])
        if isinstance(result, ProgressionView):
            result.check_details()
        return result
