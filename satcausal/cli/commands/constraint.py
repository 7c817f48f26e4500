"""`satcausal sgs`, `pc` and `fci`."""

from satcausal.cli.facts_options import TEST_FLAGS
from satcausal.cli.method_command import method_command

sgs = method_command("sgs", "Test each pair given every subset of the others (SGS, IC).", TEST_FLAGS)
pc = method_command("pc", "Test each pair given subsets of its neighbours (stable PC).", TEST_FLAGS)
fci = method_command("fci", "As pc, but allowing hidden confounders (FCI).", TEST_FLAGS)
