"""This package has all that CodeKeeper does. An operation takes an Actor, and returns records or raises Refusal."""
