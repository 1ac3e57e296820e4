"""The backend contract, and an adapter for each runtime."""
