"""What else held-out rows say of the selected model: what it leans on, where it fails, and whether more would help."""
