"""Units of the clock, which counts microseconds since 1970 as the store's timestamps do."""

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
