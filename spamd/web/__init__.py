"""The web door: the dashboard and its JSON, `/metrics`, `/healthz` and `/readyz`. It changes nothing."""
