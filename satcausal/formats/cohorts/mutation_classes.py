"""Which classes of mutation change a protein, in the words of MAF, Sequence Ontology and ANNOVAR."""

import re

from satcausal.formats.cohorts.part import plain


def _terms(text: str) -> frozenset[str]:
    return frozenset(map(_term, text.split()))


def _term(text: str) -> str:
    """Programs differ in their punctuation, and in a last word such as "variant"."""
    return re.sub(r"_(variant|mutation|snv|snp)$|[\W_]", "", plain(text))


_CODING = _terms("""
    Missense Nonsense Nonstop Splice_Site Translation_Start_Site Frame_Shift_Del Frame_Shift_Ins In_Frame_Del
    In_Frame_Ins Start_Codon Start_Codon_Del Start_Codon_Ins Stop_Codon_Del Stop_Codon_Ins Splice_Site_Del
    Splice_Site_Ins Frameshift_INDEL Inframe_INDEL Frame_Shift_Del_Ins Read_through Indel Inframe Truncating
    Splice Essential_Splice Fusion ITD Multi_Hit

    stop_gained stop_lost start_lost initiator_codon frameshift splice_acceptor splice_donor protein_altering
    inframe_insertion inframe_deletion disruptive_inframe_insertion disruptive_inframe_deletion
    conservative_inframe_insertion conservative_inframe_deletion conservative_missense rare_amino_acid
    coding_sequence transcript_ablation exon_loss gene_fusion bidirectional_gene_fusion

    nonsynonymous non_synonymous_coding stopgain stoploss startloss splicing frameshift_insertion
    frameshift_deletion frameshift_substitution frameshift_block_substitution nonframeshift_insertion
    nonframeshift_deletion nonframeshift_substitution nonframeshift_block_substitution
""")
_SILENT = _terms("""
    Silent Intron IGR RNA lincRNA 3'UTR 5'UTR 3'Flank 5'Flank Targeted_Region Splice_Region
    De_novo_Start_InFrame De_novo_Start_OutOfFrame Five_Prime_UTR Three_Prime_UTR Five_Prime_Flank
    Three_Prime_Flank Promoter Noncoding

    synonymous synonymous_coding stop_retained start_retained incomplete_terminal_codon NMD_transcript
    3_prime_UTR 5_prime_UTR 5_prime_UTR_premature_start_codon_gain upstream_gene downstream_gene intragenic
    intergenic intergenic_region regulatory_region TF_binding_site mature_miRNA non_coding_transcript
    non_coding_transcript_exon non_coding_exon nc_transcript splice_donor_5th_base splice_donor_region
    splice_polypyrimidine_tract

    intronic UTR3 UTR5 upstream downstream ncRNA ncRNA_exonic ncRNA_intronic ncRNA_splicing ncRNA_UTR3
    ncRNA_UTR5
""")


def changes_protein(kind: str) -> bool | None:
    """Whether a class of mutation changes the protein, or None if unknown.

    Of several, the most severe decides.
    """
    terms = set(map(_term, re.split(r"[,;&|+]", kind)))
    return True if terms & _CODING else False if terms <= _SILENT else None
