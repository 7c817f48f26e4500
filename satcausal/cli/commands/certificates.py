"""`satcausal certify` and `satcausal verify`."""

import click

from satcausal.cli.options import json_flag, print_json, protect_inputs
from satcausal.cli.source import ResultSource, result_source


@click.command()
@click.argument("data", metavar="INPUT")
@click.option("-o", "--output", required=True, metavar="FILE", help="The certificate to write.")
@json_flag
@result_source
def certify(data: str, output: str, as_json: bool, source: ResultSource) -> None:
    """Write a proof of a score problem's optimum, in VIPR format.

    INPUT is a table, a score file (.jkl), a saved result, or the word "example". A table is solved by learn,
    unless you give --method sbcn.
    """
    import satcausal
    from satcausal.formats.text import require_folder

    require_folder(output)
    from satcausal.budget import AUTO_SECONDS

    protect_inputs(output=output)
    source.method = source.method or "learn"
    if source.time_limit == "auto":  # a certificate needs the proof, however slowly it comes
        source.solver["time_limit"] = AUTO_SECONDS
    result = source.solve(data)
    written = satcausal.certify(
        result, output, time_limit=source.time_left(result), progress=source.solver.get("progress")
    )
    if as_json:
        print_json({"format_version": 1} | written._asdict() | {"path": output})
        return
    click.echo(f"Wrote {output}: the optimum over {written.families:,} families is {written.optimum:,.6f}.")
    for note in written.notes:
        click.echo(f"Note: {note}")


@click.command()
@click.argument("certificate")
@json_flag
def verify(certificate: str, as_json: bool) -> None:
    """Check a CERTIFICATE in exact arithmetic, and show what it proves."""
    from satcausal.certificates.checker import verified

    proven = verified(certificate)
    if as_json:
        print_json({"format_version": 1} | proven._asdict() | {"optimum": float(proven.optimum)})
        return
    click.echo(
        f"Verified in {proven.steps:,} steps: of the DAGs on {proven.variables:,} variables that use the "
        f"{proven.families:,} listed families{' and obey the listed rules' if proven.rules else ''}, none "
        f"scores over {float(proven.optimum):,.6f}. The listed scores were not recomputed. This graph "
        "reaches it:"
    )
    for source, target in proven.edges:
        click.echo(f"  {source} --> {target}")
