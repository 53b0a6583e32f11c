"""Where and how work runs: jobs on threads or on Dask, and the compiling of kernels."""
