"""Builds, packages and installs perfjoule as its users do."""
