"""Rules, and parts of rules, that several families share."""
