"""The sections that the notebooks show, and the way from the notebooks to HTML, PDF and a workbook."""
