"""A window that prints its input, with a fault behind some of its keys."""

import os
import subprocess
import sys
import time

import pygame

pygame.display.init()
screen = pygame.display.set_mode((400, 300) if len(sys.argv) == 1 else (2000, 300))
pygame.display.set_caption("Fenêtre")
colour, typed = "navy", ""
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
            case "f2":
                os.abort()
            case "f3":
                time.sleep(600)
