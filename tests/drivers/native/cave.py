"""A game of typed lines, with a fault behind most of its words."""

import getpass
import os
import socket
import sys
import time

print("A cave. Go (north) or (dig)?")
while True:
    match input("> ").split():
        case ["dig"]:
            print({}["gold"])
        case ["fall"]:
            os.abort()
        case ["spin"]:
            while True:
                pass
        case ["sleep"]:
            time.sleep(600)
        case ["leave"]:
            sys.exit(print("Goodbye"))
        case ["lose"]:
            sys.exit("You lost")
        case ["password"]:
            print(len(getpass.getpass()), "letters")
        case ["settings"]:
            print(*(name for name, value in os.environ.items() if "hush" in value), "hushed")
        case ["call", port]:
            print("refused" if socket.socket().connect_ex(("127.0.0.1", int(port))) else "answered")
        case words:
            print("You cannot", *words)
