"""The sections of the report on symptom states, each a function from the analysis to a block."""

from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.report.states.course import prevalence, transitions
from symptomkit.report.states.participants import attendance, patient, patient_files, trends
from symptomkit.report.states.selection import models, profiles

ANALYSIS = StatesAnalysis
PREVIEW = {"Transitions": transitions, "Profiles": profiles, "Models": models}

__all__ = [
    "ANALYSIS",
    "PREVIEW",
    "attendance",
    "models",
    "patient",
    "patient_files",
    "prevalence",
    "profiles",
    "transitions",
    "trends",
]
