"""Where tasks run: threads, processes or a Dask cluster, with a journal to resume from."""
