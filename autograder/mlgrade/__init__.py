"""What a test suite imports. `__init__.pyi` lists the names, which load on first use to keep commands quick."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
