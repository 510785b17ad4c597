"""The models from Python: DataFrames in, DataFrames out. Import the names from `langrec_spark`."""
