"""The Python API: a `Project`, and all that an analyst can do with one."""
