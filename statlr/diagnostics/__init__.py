"""Checks of a fit's assumptions: residuals, influence and goodness of fit."""
