"""The recipes in contrib/stores and the dashboards, against real stores on loopback."""
