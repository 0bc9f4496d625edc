"""The attr table."""
