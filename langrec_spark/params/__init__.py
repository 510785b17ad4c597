"""Every setting, declared once: it is a flag, a TOML key and a Python field. Nothing here imports Spark."""
