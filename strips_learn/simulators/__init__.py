"""The black-box protocol, exploration and adapters."""
