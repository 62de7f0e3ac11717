"""Example scripts. A package, because lmms-eval installs another by this name."""
