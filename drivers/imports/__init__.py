"""Turning logs that other programs wrote into streams. `runtally import` is the interface."""
