"""From a file or a frame to a Table: formats, layouts, and how cells become numbers, levels and times."""
