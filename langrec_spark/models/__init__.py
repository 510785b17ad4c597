"""The models, as stages from DataFrame to DataFrame. They do no I/O and run on Spark Connect."""
