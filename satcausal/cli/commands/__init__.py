"""One module per group of commands. Each imports its method late, so that --help is instant."""
