"""Any data frame in, plain columns out: in memory, or by the partitions of a Dask frame."""
