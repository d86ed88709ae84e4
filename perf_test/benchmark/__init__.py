"""ncref beside its peers. scripts/benchmark runs it; docs/performance.md gives the method."""
