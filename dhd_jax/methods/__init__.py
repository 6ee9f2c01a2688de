"""The ways to train a detector. Each module here is one, under its own name, and has `method(config) -> Method`."""

import pkgutil

METHODS = [module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg]
