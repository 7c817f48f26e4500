"""Problems as files for outside solvers, and their answers."""
