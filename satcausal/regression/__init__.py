"""Steps that every regression shares, on plain arrays with a row for each sample."""
