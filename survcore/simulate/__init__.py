"""The two papers' generators and experiments."""

import tomllib
from pathlib import Path

AS_PUBLISHED = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))
