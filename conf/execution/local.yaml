# This machine's cores
engine: local
