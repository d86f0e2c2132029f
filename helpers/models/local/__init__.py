"""The model that needs no key: installing it, running its server on this computer, and talking to it."""
