"""One module for each command: options in, a library call, a display out.

Commands import the library inside their function, so that each loads only what it uses.
"""
