"""ncref beside its peers. scripts/benchmark runs it; docs/benchmark.md gives the method."""
