"""Rows as series in time: their calendars, their lags, and the steps that a forecast takes."""
