"""Converts public data sets from their official files to the native layout."""
