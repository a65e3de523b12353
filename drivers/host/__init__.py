"""The host: a service that takes payment from a prepaid wallet and plays uploaded builds."""
