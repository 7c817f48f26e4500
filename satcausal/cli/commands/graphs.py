"""Commands on graph files: convert one, compare two, and choose the next experiment."""

import click

from satcausal.cli.options import from_option, json_flag, print_json, protect_inputs

_FORMATS = (
    "dot, graphml, gml, json, tetrad, dagitty, bnlearn, edges, matrix, pcalg, pcalg-pag, causal-learn or bif"
)


@click.command()
@click.argument("source")
@click.option("-o", "--output", required=True, metavar="FILE", help="The file to write.")
@from_option
@click.option("--to", "output_format", metavar="FORMAT", help=f"{_FORMATS}. By default the suffix decides.")
@click.option(
    "--as",
    "form",
    type=click.Choice(["cpdag", "pag", "dag"]),
    help="Write the graph's equivalence class, or one DAG from that class.",
)
def convert(
    source: str, output: str, source_format: str | None, output_format: str | None, form: str | None
) -> None:
    """Write a graph, or the summary of a saved result, in another format."""
    from satcausal.graphs.members import dag_member
    from satcausal.methods.graphs import cpdag, pag
    from satcausal.storage.graph_files import load_graph, read_model, write_graph

    protect_inputs(output=output)
    model = read_model(source, source_format, member=form is not None)
    if form is not None:
        model = dag_member(load_graph(model)) if form == "dag" else (cpdag if form == "cpdag" else pag)(model)
    write_graph(model, output, output_format)


@click.command()
@click.argument("truth")
@click.argument("estimate")
@click.option("--truth-format", metavar="FORMAT", help=f"{_FORMATS}. By default the content decides.")
@click.option("--estimate-format", metavar="FORMAT", help="The estimate's format, as for --truth-format.")
@json_flag
def distance(
    truth: str, estimate: str, truth_format: str | None, estimate_format: str | None, as_json: bool
) -> None:
    """Compare an estimated graph with a true one: SHD, SID, precision, recall and more."""
    from satcausal.graphs import distances
    from satcausal.storage.graph_files import read_graph

    found = distances.distance(read_graph(truth, truth_format), read_graph(estimate, estimate_format))
    if as_json:
        print_json(found.to_dict())
    else:
        click.echo(found)


@click.command("next-experiment")
@click.argument("source")
@from_option
@json_flag
def next_experiment(source: str, source_format: str | None, as_json: bool) -> None:
    """Rank single interventions by the undirected edges of a CPDAG that each is sure to direct."""
    from satcausal.graphs.experiments import rank_experiments
    from satcausal.storage.graph_files import read_graph

    ranking = rank_experiments(read_graph(source, source_format))
    if as_json:
        print_json({"format_version": 1, "experiments": [each._asdict() for each in ranking]})
        return
    click.echo("settled  remaining  target")
    for target, settled, remaining in ranking:
        click.echo(f"{settled:>7}  {remaining:>9}  {target}")
