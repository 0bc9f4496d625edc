"""Shape rules, one module for each family of ops. Importing a family registers its rules."""
