"""The largest inputs that are accepted. Anything past them is refused before it costs time or memory."""

MAX_COLUMNS = 5_000
MAX_VARIABLES = 1_000
MAX_SERIES_LENGTH = 100_000
MAX_PREDICTIONS = 10_000_000  # that a schedule gives
MAX_LEVELS = 100_000
MAX_UNPACKED_BYTES = 8 * 2**30  # for a file that is read whole
MAX_PACKING_RATIO = 200  # exports shrink 5 to 50 times; this applies past SMALL_UNPACKED_BYTES
SMALL_UNPACKED_BYTES = 2**27
MAX_SHEET_CELLS = 100_000_000
MAX_STUDY_BYTES = 2**20
MAX_COX_TERMS = 5_000
