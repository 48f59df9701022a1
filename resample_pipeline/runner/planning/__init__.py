"""From a config and its data to a checked job, with every default filled in."""
