"""What a playtest may spend and what it found."""
