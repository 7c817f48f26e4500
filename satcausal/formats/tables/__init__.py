"""Tables in files. `loading` is the one door."""
