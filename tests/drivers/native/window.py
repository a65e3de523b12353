"""A window that prints its input, with a fault behind some of its keys."""

import os
import subprocess
import sys
import time

import pygame
from pygame._sdl2 import Window

pygame.display.init()
screen = pygame.display.set_mode((int(sys.argv[1]) if sys.argv[1:] else 400, 300))
pygame.display.set_caption("Fenêtre")
window, colour, typed = Window.from_display_module(), "navy", ""
while True:
    screen.fill(colour)
    pygame.display.flip()
    event = pygame.event.wait()
    if event.type == pygame.TEXTINPUT:
        typed += event.text
    elif event.type == pygame.MOUSEBUTTONUP:
        colour = "red"
        print("button", event.button, "at", *event.pos)
    elif event.type == pygame.KEYDOWN:
        match pygame.key.name(event.key):
            case "return":
                print("typed", typed)
            case "f1":
                print("ERROR: no such level", file=sys.stderr)
            case "f4":
                subprocess.run(["xdg-open", "http://127.0.0.1:9/credits?from=game"])
            case "f11":
                window.set_fullscreen(desktop=True)
            case "f12":
                window.set_windowed()
            case "f2":
                os.abort()
            case "f3":
                time.sleep(600)
