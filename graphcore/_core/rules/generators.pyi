"""Shape rules: sequences, random numbers and samplers."""
