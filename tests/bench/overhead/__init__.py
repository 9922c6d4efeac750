"""The overhead benchmark: what launchtrace costs beside no tracer, the cheapest, and nsys."""
