"""The bundled game and its simulated provider."""

from runtally.drivers.demo._demo import copy_game, demo_plan
from runtally.drivers.demo._provider import simulated_bill, simulated_provider
