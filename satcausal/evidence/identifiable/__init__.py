"""Scores of models that identify the DAG itself, not only its equivalence class."""
