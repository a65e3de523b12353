"""The bundled game and its simulated provider."""
