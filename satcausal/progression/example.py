"""A simulated cohort of tumours, written in the file formats of a real one.

Its rates are spurious, and are chosen so that each feature of the model shows in 400 samples.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from satcausal.errors import InputError
from satcausal.formats.text import PathLike, atomic_writer
from satcausal.seeds import generator

SAMPLES, PASSENGER_GENES = 400, 300
BASAL_SHARE = 0.4
READ_DEPTH = 120  # the mean number of reads at a site, as in a typical exome
# The usual allele frequency of each gene's mutations. Earlier ones are in more of a tumour's cells.
FRACTIONS = {"START": 0.45, "GROW": 0.33, "SPREAD": 0.2, "EARLY": 0.42, "LATE": 0.22}
OTHER_FRACTION = 0.3


def _genotypes(basal: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Simulate the mutations.

    Each gene also gains passengers at a rate proportional to the sample's burden.
    """

    def chance(probability: float | np.ndarray) -> np.ndarray:
        return rng.random(SAMPLES) < probability

    burden = np.where(chance(0.15), 12, 1) * rng.lognormal(0, 0.3, SAMPLES)
    genes = {"START": chance(0.7), "EARLY": chance(0.35), "LEFT": chance(0.4)}
    genes["GROW"] = genes["START"] & chance(0.65)
    genes["SPREAD"] = genes["GROW"] & chance(0.55)
    genes["LATE"] = chance(np.where(genes["EARLY"], 0.75, 0.1))
    genes["RIGHT"] = ~genes["LEFT"] & chance(0.5)
    genes |= {name: chance(np.where(basal, 0.6, 0.05)) for name in ("MARK1", "MARK2")}
    genes = {name: has | chance(-np.expm1(-0.01 * burden)) for name, has in genes.items()}
    genes |= {f"LONG{number}": chance(-np.expm1(-0.1 * burden)) for number in (1, 2, 3)}
    genes |= {f"P{number:03}": chance(-np.expm1(-0.015 * burden)) for number in range(PASSENGER_GENES)}
    return pd.DataFrame(genes)


def example_tumours(folder: PathLike = ".", seed: int = 0) -> tuple[Path, Path]:
    """Write a made-up cohort of 400 tumours as `cohort.maf` and `clinical.tsv`.

    START leads to GROW and then SPREAD, and EARLY to LATE, which is about as frequent. LEFT and RIGHT exclude
    each other. MARK1 and MARK2 only share a subtype, and the LONG and P genes only a high mutation burden.

    Parameters
    ----------
    folder
        An existing folder. Files of those names in it are not replaced unless they are the same.
    seed
        The seed of the simulation.

    Returns
    -------
    tuple of Path
        The MAF and the clinical table.

    Examples
    --------
    >>> import satcausal as sc
    >>> maf, clinical = sc.example_tumours()
    >>> sc.load_events(maf, samples=clinical, top=2).names
    ('START', 'GROW')
    """
    rng = generator(seed)
    names = np.array([f"T{number:03}" for number in range(1, SAMPLES + 1)])
    basal = rng.random(SAMPLES) < BASAL_SHARE
    genotypes = _genotypes(basal, rng)
    sample, gene = np.nonzero(genotypes.to_numpy())
    depth = rng.poisson(READ_DEPTH, len(gene))
    altered = rng.binomial(depth, [FRACTIONS.get(name, OTHER_FRACTION) for name in genotypes.columns[gene]])
    maf = {
        "Hugo_Symbol": genotypes.columns[gene],
        "Variant_Classification": "Missense_Mutation",
        "Tumor_Sample_Barcode": names[sample],
        "t_ref_count": depth - altered,
        "t_alt_count": altered,
    }
    clinical = {"Tumor_Sample_Barcode": names, "subtype": np.where(basal, "basal", "luminal")}
    paths = Path(folder, "cohort.maf"), Path(folder, "clinical.tsv")
    texts = [
        pd.DataFrame(each).to_csv(sep="\t", index=False, lineterminator="\n") for each in (maf, clinical)
    ]
    for path, text in zip(paths, texts, strict=True):
        if path.is_file() and path.read_bytes().split() != text.encode().split():
            raise InputError(f"{str(path)!r} already holds other data. Give another folder.")
    for path, text in zip(paths, texts, strict=True):
        with atomic_writer(path) as stream:
            stream.write(text)
    return paths
