"""CodeKeeper beside its peers. Every figure is a ratio within one run; docs/benchmarks.md has the method."""
