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
@click.option("--reading", is_flag=True, help="Print how the table was read, in place of the result.")
@options.from_option
def show(
    source: str,
    output: dict[str, Any],
    margins: str | None,
    history: str | None,
    reading: bool,
    source_format: str | None,
) -> None:
    """Print, draw or report on a saved result. A graph file can be printed and drawn."""
    from satcausal.methods.load import load
    from satcausal.storage.reading import is_saved_result

    charts = {kind: path for kind, path in (("ancestors", margins), ("history", history)) if path}
    if not is_saved_result(source):
        if charts or reading or output.keys() - {"json", "plot"}:
            raise InputError(f"{source!r} is not a saved result, so only --plot and --json apply.")
        _show_graph(source, source_format, **output)
        return
    result = load(source)
    for kind, path in charts.items():
        result.plot(path, kind=kind)
    if not reading:
        options.show(result, **output)
    elif result.reading is None:
        raise InputError(f"{source!r} was not made from a table, so it has no reading.")
    else:
        as_json = output.pop("json", False)
        options.write_files(result, **output)
        if as_json:
            options.print_json(result.reading.to_dict())
        else:
            click.echo(result.reading)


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
