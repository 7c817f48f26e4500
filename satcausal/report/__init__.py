"""Pictures and the HTML report. These modules load matplotlib, so import them late."""
