"""The engine that proves a DAG best, by branch and cut or by the subset search."""
