"""The Python readers: programs that take the arguments that plan.py describes."""
