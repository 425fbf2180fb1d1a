"""How figures are shown to people: in a terminal and on a page."""
