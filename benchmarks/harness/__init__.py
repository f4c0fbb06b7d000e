"""The program behind benchmarks/run. Start at catalog.py, which lists what is measured."""
