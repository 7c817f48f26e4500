from satcausal.cli.main import main

main(prog_name="satcausal")
