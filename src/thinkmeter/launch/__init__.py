"""`thinkmeter run`: each Python process of a program meters itself, and relays what it sees to the launcher."""
