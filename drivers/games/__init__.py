"""What every kind of game offers to the play loop."""

from runtally.drivers.games._screen import FIELD_ROLES, HEIGHT, WIDTH, Box, Control, Screen
