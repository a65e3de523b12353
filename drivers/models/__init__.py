"""Model calls over HTTP: what is sent, what comes back, and the dispatch that records both."""
