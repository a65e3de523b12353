"""Self-contained HTML pages. They make no request, and their templates escape by default."""
