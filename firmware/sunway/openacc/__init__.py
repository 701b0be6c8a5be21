"""Translates C with OpenACC* directives into Athread C. `translation.translate` is the way in."""
