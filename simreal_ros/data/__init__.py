"""Recordings of any robot as time series, and the bags and tables that they are read from."""
