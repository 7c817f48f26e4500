"""`satcausal compile`."""

import click

from satcausal.errors import InputError


@click.command("compile")
def compile_ahead() -> None:
    """Compile every method now, so that no first use has to wait.

    It takes a few minutes. Run it when you build an image, or once for a cluster. The code is kept beside the
    package, or in the folder that NUMBA_CACHE_DIR names, and serves one kind of processor.
    """
    from satcausal.compiled.decorators import SAVE_ERRORS, can_cache
    from satcausal.studies.precompile import exercises, precompile

    if not can_cache():
        raise InputError("No folder can keep the compiled code. Set NUMBA_CACHE_DIR to one that is writable.")
    with click.progressbar(
        list(exercises()), label="Compiling", item_show_func=lambda each: each and each[0]
    ) as bar:
        precompile(bar)
    if SAVE_ERRORS:
        raise InputError(
            f"The compiled code could not be kept: {'; '.join(sorted(SAVE_ERRORS))}. "
            "Make room, or set NUMBA_CACHE_DIR to another folder."
        )
    click.echo("Every method is compiled.")
