"""Measures Tailrace beside its peers, in one sitting. `docs/performance.md` has the method."""
