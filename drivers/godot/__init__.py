"""Godot projects, played on a desktop display."""

from runtally.drivers.godot._driver import GodotDriver
