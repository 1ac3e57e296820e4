"""The spec language, its variations and the sandbox that runs it."""
