"""The families that have no penalty and are fitted in an orthogonal basis: least squares and its kin."""
