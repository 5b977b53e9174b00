import sys
from pathlib import Path

# `python -m` puts the current folder first, where a user's own `training` would hide ours.
if not sys.flags.safe_path and Path(sys.path[0]) == Path.cwd():
    sys.path.append(sys.path.pop(0))

from sweeper.cli import main

sys.exit(main())
