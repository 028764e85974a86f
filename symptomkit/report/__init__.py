"""The sections that the notebooks show, and the way from the notebooks to HTML, PDF and a workbook."""

# Set by `symptomkit report` in its kernel's environment: the folder for the per-patient results.
FOLDER_VARIABLE = "SYMPTOMKIT_REPORT_FOLDER"
