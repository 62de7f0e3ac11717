"""Pictures and pages that show a selection."""
