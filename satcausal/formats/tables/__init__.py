"""Read and write tables in files. All reading goes through `loading`."""
