"""This package is the OAuth 2.1 authorization server. The code of a refusal here is the protocol's `error`."""
