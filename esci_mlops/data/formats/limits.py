"""Sizes well above real use, past which input is refused before it can exhaust the machine."""

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CANDIDATES = 20_000
MAX_ID_CHARACTERS = 2_000  # Of a query too.
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 4_000_000
MAX_TEXT_BYTES = 8_000_000_000
# Workbooks and JSON documents cannot be read a part at a time.
MAX_WHOLE_FILE_BYTES = 250_000_000
MAX_SHEET_CELLS = 30_000_000
