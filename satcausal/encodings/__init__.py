"""Problems as weighted clauses and as integer programs."""
