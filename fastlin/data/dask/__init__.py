"""Dask collections as blocks of labelled rows. Importing a module of this package needs Dask."""
