"""Measuring the filter on sorted mail: each message is scored and then learned, in memory, from an empty model."""
