"""The teaching app: a local server, and the page in `static/`."""
