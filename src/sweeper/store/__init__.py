"""The run root on disk: the record of every run."""
