from bias_engine.diagnostics.checks import all_diagnostics

# Imported now, or a module would copy `estimating.SHUFFLES` while a test has lowered it, and keep that.
all_diagnostics()
