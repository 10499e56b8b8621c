"""Links between Markdown pages: finding them, following them, and mending them."""
