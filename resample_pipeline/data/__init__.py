"""Files and frames, the roles of their columns, and the design matrices made of them."""
