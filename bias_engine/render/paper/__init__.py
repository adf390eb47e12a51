"""What goes into a paper: LaTeX tables, vector figures, and a paragraph of methods."""
