"""This package ranks by meaning. `encoder` and `vectors` need the extra `meaning`, and no server imports them."""
