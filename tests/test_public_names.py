"""What editors and `help` show of the public names."""

import doctest
import inspect
import re
import subprocess
import sys

import pytest

import satcausal as sc
from satcausal.data.options import TableOptions
from satcausal.methods.options import ExactOptions, IdentifiableOptions, PcOptions
from satcausal.methods.sbcn import SbcnOptions
from satcausal.options import option_names
from satcausal.report.drawing import Drawing, DrawingOptions
from satcausal.studies.frequencies import CLASSICAL, ClassicalOptions

name_by_name = pytest.mark.parametrize("name", sc.__all__)


@name_by_name
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(sc, name)), {}, name, None, None)
    report = []
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, out=report.append)
    assert outcome.attempted and not outcome.failed, "".join(report)


@pytest.mark.parametrize("name", [name for name in sc.__all__ if name.islower()])
def test_a_function_describes_its_parameters_and_result(name):
    function = getattr(sc, name)
    sections = re.findall(r"^(\w+)\n-+$", inspect.getdoc(function), re.MULTILINE)
    assert sections[:2] == ["Parameters", "Returns"]
    assert "__signature__" not in vars(function)  # a type checker cannot see such a signature


def test_importing_the_package_loads_no_method():
    program = (
        "import sys, satcausal; sys.exit(any(name in sys.modules for name in ('numpy', 'satcausal.graphs')))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("group", "functions"),
    [
        (ExactOptions, [sc.learn, sc.discover]),
        (IdentifiableOptions, [sc.learn]),
        (PcOptions, [sc.pc]),
        (SbcnOptions, [sc.sbcn]),
        (DrawingOptions, [Drawing]),
    ],
)
def test_a_group_holds_only_options_of_the_functions_that_it_goes_to(group, functions):
    taken = {name for function in functions for name in option_names(function)}
    assert group.__annotations__.keys() <= taken | TableOptions.__annotations__.keys()


def test_the_groups_leave_out_no_option():
    exact = {*option_names(sc.learn), *option_names(sc.discover)}
    assert exact - ExactOptions.__annotations__.keys() == {"data", "seed"}
    assert set(option_names(Drawing)) - DrawingOptions.__annotations__.keys() == {"graph", "title"}


def test_a_misspelt_option_that_would_be_passed_on_is_refused():
    with pytest.raises(sc.InputError, match=r"Unknown option 'max_parent'.*'max_parents'"):
        sc.cam(sc.example(), max_parent=2)
    with pytest.raises(sc.InputError, match=r"Unknown option 'caption'.*'captions'"):
        sc.plot_graph(sc.Graph("ab"), caption={})


def test_edge_frequencies_names_the_options_of_its_methods():
    taken = {name for method in CLASSICAL for name in option_names(getattr(sc, method))}
    assert ClassicalOptions.__annotations__.keys() == taken - {
        "data",
        "seed",
        "hidden",
    }  # that is for oracles
    with pytest.raises(sc.InputError, match=r"Unknown option 'alpa'.*'alpha'"):
        sc.edge_frequencies(sc.example(), "pc", alpa=0.1)
    with pytest.raises(sc.InputError, match="'tabu'"):
        sc.edge_frequencies(sc.example(), "pc", tabu=3)
