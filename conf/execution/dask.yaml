# A Dask cluster: the one at execution.address, or else one started here
engine: dask
