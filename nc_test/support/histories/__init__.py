"""The parts of peers/test_histories.py."""
