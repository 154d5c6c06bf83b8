"""ResearchHarness's API, on top of `Agent`."""
