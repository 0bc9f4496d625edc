"""Holds an attr's value against its declaration."""
