"""A job under the bootstrap or pseudo-Bayes: its draws, standard errors and intervals."""
