"""cBioPortal says which samples, and which of their genes, were sequenced."""

import numpy as np
import pandas as pd
import pytest

import satcausal as sc

HEADER = "Hugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification\n"


def maf(pairs):
    return HEADER + "".join(f"{gene}\t{sample}\tMissense_Mutation\n" for gene, sample in pairs)


@pytest.mark.parametrize("count", [10, 20_000])
def test_the_sequenced_samples_are_the_cohort(count, tmp_path):
    path, samples = tmp_path / "data_mutations.txt", [f"sample-{at}" for at in range(count)]
    pairs = [("TP53", samples[0]), ("TP53", samples[1]), ("KRAS", samples[1])]
    path.write_text(f"#version 2.4\n#sequenced_samples: {' '.join(samples)}\n{maf(pairs)}")
    assert sc.load_events(path).frequencies == {"TP53": 2 / count, "KRAS": 1 / count}
    assert len(sc.load_events([path, path]).samples) == count
    assert sc.load_events(path, samples=[*samples[:4], "unsequenced"]).frequencies["TP53"] == 0.5


def study(folder, narrow):
    """Independent genes in 1,000 samples. The first `narrow` were not sequenced for A and B."""
    mutated = np.random.default_rng(0).random((1000, 4)) < [0.5, 0.35, 0.4, 0.3]
    mutated[:narrow, :2] = False
    samples = [f"S{at:04}" for at in range(1000)]
    pairs = [("ABCD"[gene], samples[row]) for row, gene in np.argwhere(mutated)]
    (folder / "data_mutations.txt").write_text(f"#sequenced_samples: {' '.join(samples)}\n{maf(pairs)}")
    rows = "".join(f"{name}\t{'NARROW' if at < narrow else 'WIDE'}\tNA\n" for at, name in enumerate(samples))
    (folder / "data_gene_panel_matrix.txt").write_text(f"SAMPLE_ID\tmutations\tcna\n{rows}")
    for name, genes in {"NARROW": "CD", "WIDE": "ABCD"}.items():
        text = f"stable_id: {name}\ndescription: A panel\ngene_list:\t" + "\t".join(genes)
        (folder / f"data_gene_panel_{name}.txt").write_text(text)
    return folder / "data_mutations.txt"


@pytest.mark.parametrize(("narrow", "genes", "samples"), [(80, "ABCD", 920), (700, "CD", 1000)])
def test_a_gene_that_was_not_sequenced_is_not_unmutated(narrow, genes, samples, tmp_path):
    path = study(tmp_path, narrow)
    events = sc.load_events(path)
    assert (set(events.names), len(events.samples), len(events.burden)) == (set(genes), samples, samples)
    named = sc.load_events(path, columns=["A", "B"])
    assert len(named.samples) == 1000 - narrow and abs(named.frequencies["A"] - 0.5) < 0.06
    assert not sc.sbcn(path, columns=["A", "B", "C"], score="bic").graph.edges


def test_panels_may_be_inputs_and_must_be_known(tmp_path):
    path = study(tmp_path, 80)
    (tmp_path / "elsewhere").mkdir()
    moved = [file.rename(tmp_path / "elsewhere" / file.name) for file in tmp_path.glob("*_[NW]*.txt")]
    with pytest.raises(sc.InputError, match="the genes of 'NARROW' and 'WIDE' are unknown"):
        sc.load_events(path)
    assert len(sc.load_events(path, samples=[f"S{at:04}" for at in range(500, 1000)]).samples) == 500
    matrix = (tmp_path / "data_gene_panel_matrix.txt").rename(tmp_path / "elsewhere" / "panels.tsv")
    assert len(sc.load_events([path, matrix, *moved]).samples) == 920


def test_the_panel_matrix_is_read_by_its_titles(tmp_path):
    path, matrix = study(tmp_path, 80), tmp_path / "data_gene_panel_matrix.txt"
    reordered = pd.read_csv(matrix, sep="\t").iloc[:, ::-1]
    reordered.to_csv(matrix, sep="\t", index=False)
    assert len(sc.load_events(path).samples) == 920
    reordered.rename(columns={"SAMPLE_ID": "tumour"}).to_csv(matrix, sep="\t", index=False)
    with pytest.raises(sc.InputError, match="has no column SAMPLE_ID"):
        sc.load_events(path)
