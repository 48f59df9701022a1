"""The one result as its readers meet it: in the `terminal`, a `notebook`, the `report` and `folders` of files.

Those are put together from its `text`, its `tables`, the table for a `paper`, and its `plots`.
"""
