"""What a table says about graphs: weighted independence facts, or scored families."""
