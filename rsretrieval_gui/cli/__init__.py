"""The command line: a thin layer over the engine, which each command imports when it runs."""
