"""The one reader of tables: CSV, TSV, xlsx, JSON Lines, JSON arrays, Parquet and one text a line.

Messages name lines and counts, never a cell's text, because an LLM may be shown them.
"""

from bias_engine.datasets.tables.reading import decode as decode
from bias_engine.datasets.tables.reading import read_bytes as read_bytes
from bias_engine.datasets.tables.reading import read_open_table as read_open_table
from bias_engine.datasets.tables.reading import read_table as read_table
from bias_engine.datasets.tables.table import INDEX as INDEX
from bias_engine.datasets.tables.table import MAY_BE_HEADER as MAY_BE_HEADER
from bias_engine.datasets.tables.table import Row as Row
from bias_engine.datasets.tables.table import Table as Table
from bias_engine.datasets.tables.table import column_name as column_name
from bias_engine.datasets.tables.table import is_missing as is_missing
from bias_engine.datasets.tables.table import is_placeholder as is_placeholder
