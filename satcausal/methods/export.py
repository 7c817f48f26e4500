"""Any problem as a file for an outside solver, with a side file that says what its numbers mean."""

import json
import math
import os
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, cast

import numpy as np

from satcausal.budget import Budget
from satcausal.encodings.family_clauses import family_clauses, family_rows
from satcausal.encodings.imsets import characteristic_imsets, require_few_subsets
from satcausal.encodings.instances import ClauseInstance, LinearInstance
from satcausal.encodings.integer_program import Cluster, FamilyProgram
from satcausal.encodings.weighted_clauses import encode_facts
from satcausal.engines.families.rules.sorting import Demand, Rules, SortedRules
from satcausal.engines.families.stored import TIES, frozen, pruning_needs_solve, pruning_note
from satcausal.errors import InputError, OutOfTime, require_known
from satcausal.evidence.families import Families
from satcausal.evidence.listed import ListedFamilies
from satcausal.formats.facts_file import write_facts
from satcausal.formats.instances import bcause, wcnf
from satcausal.formats.instances.meaning import meaning
from satcausal.formats.instances.programs import lp_chunks, mps_chunks
from satcausal.formats.jkl import write_jkl
from satcausal.formats.json_files import json_text
from satcausal.formats.text import PathLike, atomic_writer, require_folder
from satcausal.knowledge.edges import conjuncts
from satcausal.knowledge.rules import Knowledge
from satcausal.methods.discover import discover_problem, is_facts
from satcausal.methods.learn import families_problem, is_score_file
from satcausal.methods.option_groups import EvidenceChoice, ScoreChoice
from satcausal.options import split
from satcausal.problem import MODELS, Problem
from satcausal.progress import ProgressOption
from satcausal.results.exact import ExactResult
from satcausal.results.result import Result
from satcausal.storage.problems import FORMAT_VERSION, problem_content

if TYPE_CHECKING:
    from satcausal.methods.options import ProblemOptions, ScoreOptions

KIND = "satcausal side file"
FACT_FORMATS = ("wcnf", "wcnf-old", "cnf", "facts", "bcause")
IMSET_FORMATS = ("imset-lp", "imset-mps")
FAMILY_FORMATS = ("wcnf", "wcnf-old", "lp", "mps", *IMSET_FORMATS, "jkl")
FORMATS = tuple(dict.fromkeys(FACT_FORMATS + FAMILY_FORMATS))
SUFFIXES = {f".{name}": name for name in ("wcnf", "cnf", "bcause", "lp", "mps", "jkl")} | {".json": "facts"}
CHUNKS: dict[str, Callable[[Any], Iterator[bytes]]] = {
    "wcnf": wcnf.wcnf_chunks,
    "wcnf-old": wcnf.old_wcnf_chunks,
    "cnf": wcnf.cnf_chunks,
    "lp": lp_chunks,
    "mps": mps_chunks,
    "imset-lp": lp_chunks,
    "imset-mps": mps_chunks,
}
COMMENT_MARKS = {"cnf": "c", "lp": "\\", "mps": "*"}  # by a part of the format's name
HEADER_WIDTH = 78  # some readers of MPS stop at 80 characters
# Redundant constraints that speed up a solver. The side file has them, so `decode` need not find them again.
Implied = Mapping[str, Any]


class Form(NamedTuple):
    """How a problem is written. See `export`."""

    format: str
    standalone: bool = False
    explicit_knowledge: bool = False
    origin: str | None = None


class Exported(NamedTuple):
    """A solver's objective value v is `sign * (v / scale + offset)` in the problem's own units."""

    path: Path
    side_file: Path | None
    format: str
    sign: int = 1
    scale: float = 1.0
    offset: float = 0.0
    notes: tuple[str, ...] = ()

    def objective(self, value: float) -> float:
        return self.sign * (value / self.scale + self.offset)


def side_path(path: PathLike) -> Path:
    return Path(f"{os.fspath(path)}.map.json")


def chosen_format(path: PathLike, format: str | None) -> str:
    """The format of a file that can be written."""
    format = format or SUFFIXES.get(Path(path).suffix.lower())
    if format is None:
        raise InputError(
            f"The suffix of {os.fspath(path)!r} is none of {', '.join(SUFFIXES)}. "
            "Change it, or give a format."
        )
    require_known("format", format, FORMATS)
    require_folder(path)
    require_folder(side_path(path))
    return format


def needs_scores(data: Any, format: str) -> bool:
    """Whether the format alone says that a table is to be scored, not tested."""
    return format not in FACT_FORMATS and not is_facts(data)


def _program(problem: Problem, form: Form, budget: Budget) -> tuple[FamilyProgram, SortedRules]:
    known = Rules.of(problem)
    if form.explicit_knowledge and not known.contradictory:
        rules = Rules(problem.variables, Knowledge()).sorted
        rules.left += [Demand(part if truth else ~part) for part, truth in conjuncts(problem.knowledge.hard)]
        rules.left += [Demand(rule.formula, rule.weight) for rule in problem.knowledge.soft]
        program = FamilyProgram.of(problem.evidence.families(budget, slack=math.inf))
        if np.diff(program.first).all():
            return program, rules
    elif not known.contradictory:
        families = problem.evidence.families(
            budget, slack=math.inf, required=known.required, forbidden=known.forbidden
        )
        program = known.sorted.program(families)
        if np.diff(program.first).all():
            return program, known.sorted
    raise InputError("No graph obeys the knowledge, so there is no instance. Run learn to see the conflict.")


def _encoded_facts(problem: Problem, _form: Form, implied: Implied, budget: Budget) -> ClauseInstance:
    try:
        clauses = encode_facts(problem, budget)
    except TimeoutError:
        raise OutOfTime("Time ran out while encoding. Raise time_limit or lower max_conditioning.") from None
    if implied.get("cores"):
        clauses.add_cores()
    return ClauseInstance(clauses.graph, clauses.soft, clauses.scale, clauses.satisfied)


def _clusters(problem: Problem, form: Form, budget: Budget) -> Implied:
    from satcausal.engines.families.outside.strengthening import binding_clusters

    if form.format.startswith("wcnf"):
        return {}
    found = binding_clusters(_program(problem, form, budget)[0], budget)
    return {"clusters": [{"members": members, "order": order} for members, order in found]}


def _encoded_families(
    problem: Problem, form: Form, implied: Implied, budget: Budget
) -> ClauseInstance | LinearInstance:
    program, rules = _program(problem, form, budget)
    if form.format.startswith("wcnf"):
        return family_clauses(problem, program, rules.left + rules.ordering, rules.constant)
    rows = [program.cluster_row(Cluster(**cluster)) for cluster in implied.get("clusters", ())]
    imsets = characteristic_imsets(program) if form.format in IMSET_FORMATS else None
    return family_rows(problem, program, rules.left, rules.constant, [r for r in rows if r.columns], imsets)


def _encoded_districts(problem: Problem, form: Form, _implied: Implied, budget: Budget) -> LinearInstance:
    from satcausal.engines.likelihood.proof import district_instance

    return district_instance(problem, budget, form.standalone)


def _listed_families(problem: Problem, form: Form, budget: Budget) -> tuple[Problem, str]:
    lists_all = form.format in IMSET_FORMATS or (form.standalone and pruning_needs_solve(problem))
    if form.format in IMSET_FORMATS:
        require_few_subsets(problem.evidence)
    problem = frozen(problem, math.inf if lists_all else TIES, budget, None, form.explicit_knowledge)
    margin = problem.evidence.margin
    if form.standalone and (margin == 0 or (margin < math.inf and pruning_needs_solve(problem))):
        raise InputError(
            "This result was saved with families that our own solve chose. Export from the data."
        )
    return problem, pruning_note(problem, margin < math.inf)


def _listed_districts(problem: Problem, form: Form, _budget: Budget) -> tuple[Problem, str]:
    if form.explicit_knowledge:
        raise InputError("explicit_knowledge applies to scores over families. Leave it out.")
    if form.standalone:
        return problem, "A district is left out if its members do better alone. That rests on no solve."
    return problem, (
        "A district is left out if satcausal's own solve shows that no best graph has it. For an independent "
        "check, export with standalone."
    )


class Encoder(NamedTuple):
    title: str
    formats: tuple[str, ...]
    encode: Callable[[Problem, Form, Implied, Budget], ClauseInstance | LinearInstance]  # of a frozen problem
    implied: Callable[[Problem, Form, Budget], Implied] = lambda *_: {}
    # The problem that is written, and a note on what it leaves out.
    listed: Callable[[Problem, Form, Budget], tuple[Problem, str]] = lambda problem, *_: (
        problem,
        "Every test is included, and no graph is left out.",
    )


# By kind of evidence.
ENCODERS = {
    "facts": Encoder("independence facts", FACT_FORMATS, _encoded_facts, lambda *_: {"cores": True}),
    "families": Encoder("scored families", FAMILY_FORMATS, _encoded_families, _clusters, _listed_families),
    "likelihood": Encoder(
        "the districts of a likelihood", ("lp", "mps"), _encoded_districts, listed=_listed_districts
    ),
}


def encoded(
    problem: Problem, form: Form, implied: Implied, budget: Budget
) -> ClauseInstance | LinearInstance:
    return ENCODERS[problem.evidence.kind].encode(problem, form, implied, budget)


def _header(
    problem: Problem, form: Form, instance: ClauseInstance | LinearInstance, pruning: str
) -> list[str]:
    """The origin and size, in lines of plain ASCII, so that no name can leave its comment."""
    rules, title = problem.knowledge.rules, ENCODERS[problem.evidence.kind].title
    hard = sum(rule.weight == math.inf for rule in rules)
    entries = {
        "Generator": f"satcausal {version('satcausal')}",
        "Origin": form.origin,
        "Problem": f"Best graph on {len(problem.variables)} variables from {title}; {MODELS[problem.model]}",
        "Evidence": " ".join(problem.evidence.notes),
        "Knowledge": f"{hard} hard and {len(rules) - hard} weighted rules",
        "Pruning": pruning,
        "Size": ", ".join(f"{count} {name}" for name, count in instance.counts.items()),
        "Objective": f"{problem.sign:g} * (value / {instance.scale:g} + {float(instance.offset)!r})",
    }
    texts = (f"{key}: {json.dumps(value)[1:-1]}" for key, value in entries.items() if value)
    return [line for text in texts for line in textwrap.wrap(text, HEADER_WIDTH, subsequent_indent="  ")]


def file_chunks(
    instance: ClauseInstance | LinearInstance, format: str, header: Sequence[str]
) -> Iterator[bytes]:
    mark = next(mark for ending, mark in COMMENT_MARKS.items() if ending in format)
    yield "".join(f"{mark} {line}\n" for line in header).encode()
    yield from CHUNKS[format](instance)


def _priced_scores(problem: Problem, form: Form, budget: Budget) -> tuple[ListedFamilies, float]:
    """Scores with the knowledge built in, and the weight of the rules that every graph breaks."""
    if form.explicit_knowledge:
        raise InputError("A .jkl file has no clauses or rows for knowledge. Export to .lp, .mps or .wcnf.")
    program, rules = _program(problem, form, budget)
    if spanning := rules.left + rules.ordering:
        raise InputError(
            "A .jkl file holds only knowledge about one variable's parents, "
            f"unlike {spanning[0].formula!s:.80}. Export to .lp, .mps or .wcnf instead."
        )
    families = Families(
        program.first, -program.cost, program.links.first_parent, program.links.parents.astype(np.int32)
    )
    # GOBNILP reads no comments, and prints parents between commas. The side file has the true names.
    names = problem.variables
    plain = all(name.isprintable() and re.fullmatch(r"(?!#|.*<-)[^\s,]+", name) for name in names)
    return ListedFamilies(names if plain else list(map(str, range(len(names)))), families), rules.constant


def _side_text(exported: Exported, problem: Problem, more: dict[str, Any]) -> str:
    head = {"format": KIND, "format_version": FORMAT_VERSION, "instance_format": exported.format}
    units = {"sign": exported.sign, "scale": exported.scale, "offset": exported.offset}
    return json_text(head | units | more | {"problem": problem_content(problem)})


def write_instance(problem: Problem, path: PathLike, form: Form, budget: Budget) -> Exported:
    if problem.evidence.kind not in ENCODERS:
        raise InputError(
            "This evidence is no sum over families or tests, so no solver's file can hold it. "
            "Save the result instead, or export the problem of learn."
        )
    format, (title, formats, *_, listed) = form.format, ENCODERS[problem.evidence.kind]
    if format not in formats:
        raise InputError(f"The format {format!r} cannot hold {title}. Choose from {', '.join(formats)}.")
    budget.stage("Writing the instance")
    if budget.interrupted:  # the evidence may have been cut short
        raise OutOfTime("The export was interrupted.")
    if format == "facts":
        if problem.knowledge:
            raise InputError("A facts file cannot hold knowledge. Leave it out, or export to .wcnf.")
        write_facts(problem.evidence, path)
        return Exported(Path(path), None, format, notes=problem.evidence.notes)
    problem, pruning = listed(problem, form, budget)
    notes = (*problem.evidence.notes, *problem.knowledge.changes, pruning)
    exported = Exported(Path(path), side_path(path), format, int(problem.sign), notes=notes)
    with atomic_writer(side_path(path)) as side:
        exported, more = _write_body(exported, problem, form, budget)
        choices = {key: value for key, value in form._asdict().items() if key != "format"}
        side.write(_side_text(exported, problem, choices | {"pruning": pruning} | more))
    return exported


def _write_body(
    exported: Exported, problem: Problem, form: Form, budget: Budget
) -> tuple[Exported, dict[str, Any]]:
    """Write the instance. Returns its units, and what else the side file says of it."""
    more: dict[str, Any]
    if exported.format == "jkl":
        scores, constant = _priced_scores(problem, form, budget)
        write_jkl(scores, exported.path)
        return exported._replace(scale=-1.0, offset=constant), {}  # its solvers maximise
    if exported.format == "bcause":
        scale, more = bcause.bcause_scale(problem), {"flags": bcause.bcause_flags(problem)}
        rows, offset = bcause.bcause_rows(problem.evidence, scale)
        chunks = bcause.bcause_chunks(rows)
    else:
        implied = ENCODERS[problem.evidence.kind].implied(problem, form, budget)
        instance = encoded(problem, form, implied, budget)
        header = _header(problem, form, instance, pruning=exported.notes[-1])
        scale, offset = instance.scale, instance.offset
        more = {"header": header} | meaning(instance) | {"implied": implied}
        chunks = file_chunks(instance, form.format, header)
    with atomic_writer(exported.path, binary=True) as stream:
        stream.writelines(chunks)
    return exported._replace(scale=scale, offset=offset), more


def _problem(
    data: Any, format: str, method: str | None, budget: Budget, options: "ProblemOptions"
) -> Problem:
    if isinstance(data, Result | Problem):
        if not isinstance(data, ExactResult | Problem):
            raise InputError(f"{data.method} solves no exact problem. Export its data instead.")
        if options or method:
            raise InputError(
                f"The option {next(iter(options), 'method')!r} does not apply to a solved problem."
            )
        return data if isinstance(data, Problem) else data.problem
    if method is None:
        scored = is_score_file(data) or needs_scores(data, format) or split(options, ScoreChoice)[0]
        method = "learn" if scored and not split(options, EvidenceChoice)[0] else "discover"
    require_known("method", method, ("discover", "learn", "sbcn"))
    if method == "sbcn":
        from satcausal.methods.sbcn import progression_problem

        return progression_problem(data, **cast(Any, options))
    if method == "discover":
        return discover_problem(data, budget, **options)
    return families_problem(data, **cast("ScoreOptions", options))[0]  # loading the table refuses any other


def export(
    data: Any,
    path: PathLike,
    *,
    format: str | None = None,
    method: str | None = None,
    standalone: bool = False,
    explicit_knowledge: bool = False,
    origin: str | None = None,
    time_limit: float | None = 60,
    progress: ProgressOption = None,
    **options: "Unpack[ProblemOptions]",
) -> Exported:
    """Write a problem, knowledge included, for an outside solver.

    Parameters
    ----------
    data
        Any input of `discover`, `learn` or `sbcn`, or the result of any exact method.
    path
        The file to write. Its side file, which `decode` needs, gets the same name with ".map.json" added.
    format
        "wcnf", "wcnf-old", "cnf", "facts", "bcause", "lp", "mps", "imset-lp", "imset-mps" or "jkl". By
        default the suffix decides.
    method
        "discover", "learn" or "sbcn". By default it is "learn" if the input, an option or the format needs
        scores, and otherwise "discover".
    standalone
        Prune no family or district by means of satcausal's own solve, so that another solver's optimum is an
        independent check. The file may be far larger.
    explicit_knowledge
        State the knowledge and Suppes' conditions as clauses or rows, and keep the families that they ban.
    origin
        Text for the file's header that says where the data come from.
    time_limit, progress, **options
        As for the method, except that `time_limit` is a number of seconds or None.

    Returns
    -------
    Exported
        The `path` and `side_file` written. Its `objective` turns a solver's value into the problem's units.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.export(sc.example(), "problem.lp").format
    'lp'
    """
    format = chosen_format(path, format)
    is_file = isinstance(data, str | os.PathLike) and os.path.exists(data)
    if is_file and os.path.exists(path) and os.path.samefile(data, path):
        raise InputError(f"{os.fspath(path)!r} is the input. Give the output another name.")
    lock = data.reasoner.lock if isinstance(data, ExactResult) else nullcontext()
    with lock, Budget(time_limit, progress) as budget:
        form = Form(format, bool(standalone), bool(explicit_knowledge), origin and str(origin))
        return write_instance(_problem(data, format, method, budget, options), path, form, budget)
