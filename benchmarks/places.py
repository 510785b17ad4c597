"""Where the benchmarks find things."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("LANGREC_DATA", ROOT.parent / "shared" / "data"))
PAPER_CONFIG = ROOT / "conf" / "paper.toml"
