"""What CodeKeeper does, a module to a noun. An operation takes an Actor, and returns records or raises Refusal."""
