"""One description of the dashboards, and its translation for Grafana and for each store."""
