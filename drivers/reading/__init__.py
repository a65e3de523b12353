"""Finding a journal's streams and folding them. Nothing here loads a browser or HTTP code."""
