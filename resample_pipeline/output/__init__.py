"""The one result as terminal text, pictures, a report and files."""
