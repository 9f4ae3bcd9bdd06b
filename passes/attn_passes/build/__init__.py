"""Builders for xDSL IR: an ambient insertion point, and values with operators."""
