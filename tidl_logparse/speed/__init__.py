"""Why a network is slow, and what to change. May import `precision`, `run` and all below them."""
