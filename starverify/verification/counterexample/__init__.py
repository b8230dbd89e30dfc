"""From a search's candidate point to a confirmed counterexample."""
