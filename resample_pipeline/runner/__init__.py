"""Jobs, and the blocks of work that compute them."""
