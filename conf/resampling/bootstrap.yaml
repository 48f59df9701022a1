# Standard errors by redrawing the data; keys: draws, kind, length, stratify
name: bootstrap
