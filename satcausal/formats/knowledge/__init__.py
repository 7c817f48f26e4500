"""Background knowledge in files. `loading` is the one door."""
