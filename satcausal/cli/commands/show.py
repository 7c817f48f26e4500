"""`satcausal show`."""

from typing import Any

import click

from satcausal.cli import options
from satcausal.errors import InputError


@click.command()
@click.argument("source", metavar="FILE")
@options.output_options
@click.option("--margins", **options.PICTURE_FILE, help="Draw a heat map of the ancestral margins.")
@click.option("--history", **options.PICTURE_FILE, help="Draw the bound against time.")
@options.from_option
def show(
    source: str, output: dict[str, Any], margins: str | None, history: str | None, source_format: str | None
) -> None:
    """Print, draw or report on a saved result. A graph file can be printed and drawn."""
    from satcausal.methods.load import load
    from satcausal.storage.reading import is_saved_result

    charts = {kind: path for kind, path in (("ancestors", margins), ("history", history)) if path}
    if not is_saved_result(source):
        if charts or output.keys() - {"json", "plot"}:
            raise InputError(f"{source!r} is not a saved result, so only --plot and --json apply.")
        _show_graph(source, source_format, **output)
        return
    result = load(source)
    for kind, path in charts.items():
        result.plot(path, kind=kind)
    options.show(result, **output)


def _show_graph(source: str, format: str | None, json: bool = False, plot: str | None = None) -> None:
    from satcausal.storage.graph_files import read_graph

    graph = read_graph(source, format)
    if plot:
        from satcausal.report.drawing import plot_graph

        plot_graph(graph, plot)
    if json:
        options.print_json(graph.to_dict())
    else:
        click.echo(graph)
