"""The program behind benchmarks/run. The files *_rows.py list what is measured."""
