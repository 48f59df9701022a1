"""What a user can do, from start to finish. The command line and the Python interface both call these."""
