"""Takes a pickled list of tensorstore specs on stdin, and gives their values the same way."""

import pickle
import sys

import tensorstore

specs = pickle.load(sys.stdin.buffer)
values = [tensorstore.open(spec, read=True).result().read().result() for spec in specs]
pickle.dump(values, sys.stdout.buffer)
