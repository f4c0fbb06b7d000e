"""The program behind benchmarks/run. kernel_rows.py and process_rows.py list what is measured."""
